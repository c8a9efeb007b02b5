"""Write simulated recordings of a fan's vibration to the folder fan/, three for each condition."""

from pathlib import Path

import numpy as np

RATE, N_SAMPLES = 1000, 2500
rng = np.random.default_rng(0)
time = np.arange(N_SAMPLES) / RATE
Path("fan").mkdir(exist_ok=True)
for condition in ("healthy", "unbalanced", "rubbing"):
    for run in (1, 2, 3):
        turns = 2 * np.pi * rng.uniform(38, 44) * time
        wobble = 90 if condition == "unbalanced" else 30
        rub = 25 * (condition == "rubbing") * np.sin(7 * turns) * (1 + np.cos(turns))
        radial = wobble * np.sin(turns) + rub + rng.normal(0, 15, N_SAMPLES)
        axial = 1000 + 10 * np.sin(2 * turns) + rng.normal(0, 15, N_SAMPLES)
        np.savetxt(
            f"fan/{condition}.{run}.csv",
            np.column_stack([radial, axial]),
            fmt="%.0f",
            delimiter=",",
            header="radial (mg),axial (mg)",
            comments="",
        )
