"""Write simulated recordings of a fan's vibration.

The folder fan/ gets three for each condition. In new.csv, the conditions follow one another.
"""

from pathlib import Path

import numpy as np

RATE = 1000  # samples a second
CONDITIONS = ("healthy", "unbalanced", "rubbing")
rng = np.random.default_rng(0)


def vibration(condition: str, n_samples: int) -> np.ndarray:
    turns = 2 * np.pi * rng.uniform(38, 44) * (np.arange(n_samples) / RATE)
    wobble = 90 if condition == "unbalanced" else 30
    rub = 25 * (condition == "rubbing") * np.sin(7 * turns) * (1 + np.cos(turns))
    radial = wobble * np.sin(turns) + rub + rng.normal(0, 15, n_samples)
    axial = 1000 + 10 * np.sin(2 * turns) + rng.normal(0, 15, n_samples)
    return np.column_stack([radial, axial])


def write(path: str, samples: np.ndarray) -> None:
    header = "radial (mg),axial (mg)"
    np.savetxt(path, samples, fmt="%.0f", delimiter=",", header=header, comments="")


Path("fan").mkdir(exist_ok=True)
for condition in CONDITIONS:
    for run in (1, 2, 3):
        write(f"fan/{condition}.{run}.csv", vibration(condition, 2500))
write("new.csv", np.vstack([vibration(condition, 512) for condition in CONDITIONS]))
