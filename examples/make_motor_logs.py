"""Write two logs of a simulated motor, with a row for each minute.

In normal.csv it is healthy. In later.csv its cooling starts to clog after ten hours: it runs
hotter than its load explains, though no hotter than a healthy motor does at full load.
"""

import numpy as np

rng = np.random.default_rng(0)


def write_log(path: str, load: np.ndarray, clogging: np.ndarray | float) -> None:
    speed = 1500 - 60 * load + rng.normal(0, 2, load.size)
    current = 2 + 6 * load + rng.normal(0, 0.08, load.size)
    temperature = 35 + 40 * load * (1 + clogging) + rng.normal(0, 0.7, load.size)
    np.savetxt(
        path,
        np.column_stack([speed, current, temperature]),
        fmt=["%.0f", "%.2f", "%.1f"],
        delimiter=",",
        header="speed (rpm),current (A),temperature (degC)",
        comments="",
    )


minute = np.arange(3000)
write_log("normal.csv", 0.6 + 0.3 * np.sin(minute / 37) + 0.1 * np.sin(minute / 11), 0)
minute = np.arange(930)
write_log("later.csv", 0.55 + 0.15 * np.sin(minute / 37), np.maximum(minute - 600, 0) / 800)
