"""Train radial-basis-function networks and emit dependency-free C for microcontrollers."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that exporting a model never pays for scikit-learn.
_HOMES = {
    "CheckFailed": "rbfgen.errors",
    "InputError": "rbfgen.errors",
    "Learner": "rbfgen.model.learning",
    "LearningRule": "rbfgen.model.learning",
    "Network": "rbfgen.model",
    "RBFAnomalyDetector": "rbfgen.train",
    "RBFClassifier": "rbfgen.train",
    "RBFRegressor": "rbfgen.train",
    "TrainingWarning": "rbfgen.errors",
    "approximate": "rbfgen.train",
    "compile": "rbfgen.run",
    "export": "rbfgen.emit",
    "from_estimator": "rbfgen.importers",
    "load": "rbfgen.model",
    "pack": "rbfgen.emit.pack",
    "readback": "rbfgen.emit.readback",
    "reduce": "rbfgen.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rbfgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
