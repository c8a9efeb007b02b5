"""Training: from a table, or from a larger network, to a Network.

`fit.train` takes Examples and Settings, chooses a trainer, and returns a Trained. Start there.

    Ways in:          estimators, detector, python_names, online (partial_fit), reduction
    What is given:    examples, settings
    Standardising:    problem, dataset, decades (logarithms)
    A search:         search, trials, scaled_network, inputs, exportable
      classic:        classic_search, placement, least_squares
      refined:        refined_search, sizing, growth, objective, optimiser
      sparse:         sparse_*, learned_curves, marquardt
    Budgets:          prices (estimated), budget (measured)
    Other trainers:   exact/ (curves and maps), plant/ (--lags), golden (--from),
                      windowed and feature_* (--window), anomaly and anomaly_features
    The result:       trained, summary, rare_faults (--false-alarms)
"""

from rbfgen.train.detector import RBFAnomalyDetector
from rbfgen.train.estimators import RBFClassifier, RBFRegressor
from rbfgen.train.exact.approximate import approximate
from rbfgen.train.examples import Examples
from rbfgen.train.fit import train
from rbfgen.train.golden import refit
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
