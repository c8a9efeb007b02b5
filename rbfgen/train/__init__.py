"""Training: from a table, or from a larger network, to a Network."""

from rbfgen.train.detector import RBFAnomalyDetector
from rbfgen.train.estimators import RBFClassifier, RBFRegressor
from rbfgen.train.exact.approximate import approximate
from rbfgen.train.fit import train
from rbfgen.train.golden import refit
from rbfgen.train.problem import Examples
from rbfgen.train.reduction import agreement, fit_to_network, reduce
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Summary
from rbfgen.train.trained import Trained

__all__ = [
    "Examples",
    "RBFAnomalyDetector",
    "RBFClassifier",
    "RBFRegressor",
    "Settings",
    "Summary",
    "Trained",
    "agreement",
    "approximate",
    "fit_to_network",
    "reduce",
    "refit",
    "train",
]
