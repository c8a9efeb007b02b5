"""Build the C, run it, and compare it with the model."""

from rbfgen.verify.exported import Subject, fresh_subject, packed_subject, subject_in
from rbfgen.verify.verdict import Verdict, verify

__all__ = ["Subject", "Verdict", "fresh_subject", "packed_subject", "subject_in", "verify"]
