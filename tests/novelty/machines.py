"""Generated data of healthy and faulty machines."""

import warnings
from functools import cache

import numpy as np

import rbfgen
from rbfgen.errors import TrainingWarning

PUMP_COLUMNS = ["speed", "flow", "current", "temperature"]


def pump(n_rows, seed=0, warming=0.0):
    """A log in which the flow and the current follow the speed. `warming` is in degrees a row."""
    rng = np.random.default_rng(seed)
    speed = rng.normal(2000, 150, n_rows)
    noise = rng.normal(size=(n_rows, 3)) * [0.5, 0.02, 0.3]
    others = np.outer(speed, [0.04, 0.002, 0.004]) + noise + np.array([0, 0, 35])
    others[:, 2] += warming * np.arange(n_rows)
    return np.column_stack([speed, others])


def vibration(n_samples, seed=0, knocks=0.0):
    """Two tones in noise, in mg, and a bearing's knocks."""
    rng, time = np.random.default_rng(seed), np.arange(n_samples)
    tones = 60 * np.sin(0.13 * time) + 25 * np.sin(0.9 * time)
    ringing = np.exp(-(time % 53) / 6) * np.sin(2.2 * time)
    return np.rint(tones + rng.normal(0, 15, n_samples) + knocks * ringing)[:, None]


def gases(n_rows, seed=0):
    """Five classes on six sensors. Each is a ray, along which its concentration varies."""
    directions = np.random.default_rng(1).uniform(0.2, 1, (5, 6))
    rng, labels = np.random.default_rng(seed), np.arange(n_rows) % 5
    return rng.uniform(3, 4, (n_rows, 1)) * directions[labels] + rng.normal(
        0, 0.04, (n_rows, 6)
    ), labels


def quietly(estimator, *data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainingWarning)
        return estimator.fit(*data)


@cache
def pump_model():
    return quietly(rbfgen.RBFAnomalyDetector(), pump(1000)).network_


@cache
def gas_model():
    """It knows the first three gases."""
    X, labels = gases(500)
    return quietly(rbfgen.RBFClassifier(4, n_init=1), X[labels < 3], labels[labels < 3]).network_


def write_csv(path, names, rows):
    np.savetxt(path, rows, "%.8g", ",", header=",".join(names), comments="")
    return path
