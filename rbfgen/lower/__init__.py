"""From a Network to a Program: every number that the chip will hold is decided here."""

from rbfgen.lower.accuracy import Accuracy, measure_accuracy
from rbfgen.lower.choices import Choices
from rbfgen.lower.formats import FORMATS
from rbfgen.lower.interface import INVALID_INPUT, OK, OUT_OF_RANGE, Ranges, Result, accepted_ranges
from rbfgen.lower.number_format import NumberFormat, Request
from rbfgen.lower.ports import Port
from rbfgen.lower.probes import probe_rows
from rbfgen.lower.program import Program
from rbfgen.lower.table_form.lowering import lower_table

__all__ = [
    "FORMATS",
    "INVALID_INPUT",
    "OK",
    "OUT_OF_RANGE",
    "Accuracy",
    "Choices",
    "NumberFormat",
    "Port",
    "Program",
    "Ranges",
    "Request",
    "Result",
    "accepted_ranges",
    "lower_table",
    "measure_accuracy",
    "probe_rows",
]
