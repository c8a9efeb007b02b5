"""Simulated plants. Each takes the drive's steps, from -1 to 1, and returns its outputs."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def second_order(u):
    """Linear, and lightly damped."""
    return lfilter([0, 0.02, 0.02], [1, -1.86, 0.9], u)


def delay(u):
    """Four samples late, through a valve that opens with the square of its drive."""
    return lfilter([0, 0, 0, 0, 0.1], [1, -0.9], (u + 1) ** 2)


def saturation(u):
    """A tank that drains by the root of its level, and overflows at 1."""
    level = np.full(len(u), 0.5)
    for t in range(1, len(u)):
        flow = 0.06 * (u[t - 1] + 1.2) - 0.085 * np.sqrt(level[t - 1])
        level[t] = np.clip(level[t - 1] + flow, 0, 1)
    return level


def integrator(u):
    return lfilter([0, 0.05], [1, -1], u)


def two_outputs(u):
    """A mass on a spring that stiffens: position and speed."""
    state = np.zeros((len(u), 2))
    for t in range(1, len(u)):
        x, v = state[t - 1]
        v += 0.2 * (u[t - 1] - 0.6 * v - 0.4 * x - x**3)
        state[t] = x + 0.2 * v, v
    return state


def dead_zone(u):
    return lfilter([0, 0.2], [1, -0.8], u - np.clip(u, -0.4, 0.4))


def slow_heater(u):
    """Sampled far faster than it moves, and cooled by radiation too."""
    heat = np.full(len(u), 0.6)
    for t in range(1, len(u)):
        heat[t] = heat[t - 1] + 0.004 * (u[t - 1] + 1 - heat[t - 1] - heat[t - 1] ** 4)
    return heat


def record(plant, rows, seed=0, noise=0.01, hold=20):
    """A log with the columns u, y0 and so on. The noise is a share of each output's deviation."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, rows), rng.integers(hold // 4, 2 * hold, rows))[:rows]
    u -= u.mean()  # so that an integrator comes back
    y = plant(u).reshape(rows, -1)
    # A reading at full scale is exact.
    y = y + noise * y.std(axis=0) * rng.normal(size=y.shape) * (y < y.max(axis=0))
    y = np.minimum(y, 1) if plant is saturation else y
    return pd.DataFrame({"u": u, **{f"y{index}": values for index, values in enumerate(y.T)}})
