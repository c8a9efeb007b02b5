"""Training with --lags: a model of a plant, fitted and validated on runs of its own outputs."""

from rbfgen.train.plant.training import train_plant

__all__ = ["train_plant"]
