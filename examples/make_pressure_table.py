"""Write the calibration of a simulated pressure sensor to pressure.csv.

The bridge is a little nonlinear, and its gain and zero move with temperature. A rig has taken it
through eleven pressures at each of eight temperatures.
"""

import numpy as np

rng = np.random.default_rng(0)
pressures, temperatures = np.linspace(0, 500, 11), np.linspace(-20, 85, 8)  # kPa, °C
pressure, temperature = (axis.ravel() for axis in np.meshgrid(pressures, temperatures))
warming = (temperature - 25) / 100
gain = 100 * (1 - 0.18 * warming + 0.05 * warming**2)  # counts for each kPa
zero = 4000 + 900 * warming + 600 * warming**2
counts = zero + gain * pressure / (1 + pressure / 6000) + rng.normal(0, 2, pressure.size)
np.savetxt(
    "pressure.csv",
    np.column_stack([counts, temperature, pressure]),
    fmt="%.0f",
    delimiter=",",
    header="counts,temperature (degC),pressure (kPa)",
    comments="",
)
