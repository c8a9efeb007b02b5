"""--form table beside the smallest evenly spaced linear table that meets the same error.

python benchmarks/curves.py [DATA]

DATA holds index.json, with each curve's `max_error`, and a NAME.csv of a whole-number input and
its exact output. Three more curves come from their equations here.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from rbfgen import RBFRegressor
from rbfgen.arrays import Floats, Ints
from rbfgen.emit import ExportOptions, generate
from rbfgen.run import Firmware

TARGETS = ("cortex-m0plus", "cortex-m4f", "avr")
RIVAL = Path(__file__).parent / "peers" / "even_table.c"


class Job(NamedTuple):
    name: str
    x: Floats  # the rows to train on
    y: Floats
    max_error: float

    @property
    def every_input(self) -> Ints:
        return np.arange(int(self.x[0]), int(self.x[-1]) + 1)

    def truth(self, x: Ints) -> Floats:
        """The rows are so dense and exact that a spline through them serves."""
        return np.asarray(CubicSpline(self.x, self.y)(x))


def given_jobs(folder: Path) -> Iterator[Job]:
    for name, entry in json.loads((folder / "index.json").read_text(encoding="utf-8")).items():
        x, y = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1, encoding="utf-8").T
        yield Job(name, x, y, entry["max_error"])


def own_jobs() -> Iterator[Job]:
    pascals = np.arange(30_000.0, 110_001, 40)
    yield Job("altitude", pascals, 44_330 * (1 - (pascals / 101_325) ** 0.1903), 0.25)
    level = np.arange(0.0, 4096, 3)  # in a lying cylinder of 1,000 litres, short of empty and full
    angle = 2 * np.arccos(0.96 * (1 - level / 2047.5))
    yield Job("tank", level, 1000 * (angle - np.sin(angle)) / (2 * np.pi), 0.1)
    light = np.arange(0.0, 4096, 3)
    yield Job("gamma", light, 255 * ((light + 40) / 4135) ** (1 / 2.2), 0.25)


def even_table(job: Job) -> tuple[dict[str, str], float, float]:
    """Its sources, and the gain and offset from its output to the user's units.

    The step is the largest power of two that will do. Each entry is moved by half of the sag of
    the chords beside it, which halves the error, and has 16 bits unless 32 give a smaller table.
    """
    x = job.every_input
    truth, above, found = job.truth(x), x - x[0], []
    for step_bits in range(15):
        cell, within = np.divmod(above, 1 << step_bits)
        nodes = x[0] + (np.arange(cell[-1] + 2) << step_bits)
        values = job.truth(nodes)
        sags = job.truth(nodes[:-1] + (1 << step_bits) / 2) - (values[:-1] + values[1:]) / 2
        values += np.convolve(np.pad(sags, 1, mode="edge"), [0.25, 0.25], "valid")
        for entry_bytes, levels in ((2, 2**16 - 1), (4, 2 ** (31 - step_bits) - 1)):
            unit = np.ptp(values) / levels
            entries = np.rint((values - values.min()) / unit)
            lines = entries[cell] + np.diff(entries)[cell] * within / (1 << step_bits)
            if np.abs(lines * unit + values.min() - truth).max() <= job.max_error:
                header = (
                    f"#define LOW INT32_C({x[0]})\n#define SPAN UINT32_C({above[-1]})\n"
                    f"#define STEP_BITS {step_bits}\ntypedef uint{8 * entry_bytes}_t entry_t;\n"
                    "static const entry_t table[] IN_FLASH = {"
                    f"{', '.join(f'{entry:.0f}u' for entry in entries)}}};\n"
                )
                scaling = unit / (1 << step_bits), float(values.min())
                found.append((len(entries) * entry_bytes, header, *scaling))
    _, header, gain, offset = min(found)
    return {"even_table.h": header, RIVAL.name: RIVAL.read_text(encoding="utf-8")}, gain, offset


def worst_error(
    job: Job, sources: dict[str, str], function: str, gain: float, offset: float
) -> float:
    x = job.every_input
    outputs = Firmware(sources).call(function, x[:, None], 1).outputs[:, 0]
    return float(np.abs(outputs * gain + offset - job.truth(x)).max())


def cost(sources: dict[str, str], target: str, function: str) -> tuple[int, int]:
    firmware = Firmware(sources, target)
    return firmware.image(function).flash, firmware.worst_case(function).cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    print("| Curve | Core | Table | Error | Bytes | Cycles |", end=" ")
    print("Even table's error | Its bytes | Its cycles |")
    print("|---" * 9 + "|")
    ratios = []
    folder = parser.parse_args().data
    for job in (*(given_jobs(folder) if folder else ()), *own_jobs()):
        regressor = RBFRegressor(max_error=job.max_error, target=TARGETS[0], precision="q15")
        network = regressor.fit(job.x[:, None], job.y).network_
        rival, gain, offset = even_table(job)
        its_error = worst_error(job, rival, "even_table", gain, offset)
        for target in TARGETS:
            ours = generate(network, ExportOptions.of(network, target=target))
            step = 1 / float(ours.program.output_scales[0])
            error = worst_error(job, ours.files, "model_predict_fixed", step, 0.0)
            flash, cycles = cost(ours.files, target, "model_predict_fixed")
            its_flash, its_cycles = cost(rival, target, "even_table")
            shape = ours.program.body.description.rpartition(" of ")[2]
            cells = job.name, target, shape, f"{error:.3g}", flash, cycles, f"{its_error:.3g}"
            print("|", " | ".join(map(str, (*cells, its_flash, its_cycles))), "|", flush=True)
            if target == TARGETS[0]:
                ratios.append(flash / its_flash)
    for which, part in (("DATA's", ratios[:-3]), ("the other three", ratios[-3:])):
        if part:
            print(f"M0+ flash over the even table's, {which}: {np.exp(np.mean(np.log(part))):.2f}")


if __name__ == "__main__":
    main()
