"""The mathematics of a network, in float64, and the file that stores it."""

from rbfgen.model.bases import BASES, Basis
from rbfgen.model.classes import Classes, Label
from rbfgen.model.columns import Column, describe_columns
from rbfgen.model.layer import Layer
from rbfgen.model.network import Network, load
from rbfgen.model.provenance import TrainedFor, Validation

__all__ = [
    "BASES",
    "Basis",
    "Classes",
    "Column",
    "Label",
    "Layer",
    "Network",
    "TrainedFor",
    "Validation",
    "describe_columns",
    "load",
]
