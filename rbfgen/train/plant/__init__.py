"""Training with --lags: a model of a plant, fitted and validated on runs of its own outputs.

training.py is the way in. log.py cuts the rows into runs, search.py tries models (model.py) of
growing size, descent.py fits each and stability.py keeps it stable. chip.py measures its C.
imitation.py serves `reduce`.
"""

from rbfgen.train.plant.training import train_plant

__all__ = ["train_plant"]
