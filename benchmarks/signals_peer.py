"""The peer on recordings: 17 features of each channel by CMSIS-DSP, into emlearn's forest."""

from dataclasses import dataclass

import emlearn
import numpy as np
from kernels_peers import HERE, cmsis_folder
from sklearn.ensemble import RandomForestClassifier

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.model.window import Framing
from rbfgen.run import Firmware
from rbfgen.targets import find_target

_N_FEATURES, _N_BANDS, _SEEDS = 17, 8, 5
_FLAGS = ("-O2", "-O3 -ffast-math -funroll-loops -DARM_MATH_LOOPUNROLL")
_BOTH = """BasicMathFunctions/arm_offset BasicMathFunctions/arm_sub BasicMathFunctions/arm_abs
    StatisticsFunctions/arm_mean StatisticsFunctions/arm_std StatisticsFunctions/arm_power
    StatisticsFunctions/arm_min_no_idx StatisticsFunctions/arm_max_no_idx
    TransformFunctions/arm_cfft TransformFunctions/arm_cfft_init"""
_OWN = {
    "q15": """BasicMathFunctions/arm_shift FastMathFunctions/arm_sqrt TransformFunctions/arm_rfft
        TransformFunctions/arm_rfft_init TransformFunctions/arm_cfft_radix4""",
    "f32": """StatisticsFunctions/arm_var TransformFunctions/arm_rfft_fast
        TransformFunctions/arm_rfft_fast_init TransformFunctions/arm_cfft_radix8""",
}
_UNTYPED = """CommonTables/arm_common_tables CommonTables/arm_const_structs
    TransformFunctions/arm_bitreversal TransformFunctions/arm_bitreversal2"""


@dataclass(frozen=True)
class Windows:
    samples: Floats  # (windows, length, channels)
    labels: Array


@dataclass(frozen=True)
class Footprint:
    flash: int
    ram: int  # static, and the stack
    cycles: float  # for each sample


class Peer:
    def __init__(self, framing: Framing, training: Windows) -> None:
        self.framing, self.n_channels = framing, training.samples.shape[2]
        # The training samples fill 14 bits and a sign, so that their differences fit q15.
        self.scales = (2**14 - 1) / np.abs(training.samples).max(axis=(0, 1))
        whole = Framing(framing.length, framing.length)
        self._extractor = self._build(whole, "host", "", "-O2 -DKEEP_FEATURES")
        features = self.features(training)
        self.forests = [
            RandomForestClassifier(30, max_depth=10, random_state=seed).fit(
                features, training.labels
            )
            for seed in range(_SEEDS)
        ]

    def _integers(self, windows: Floats) -> Ints:
        scaled = np.rint(windows * self.scales).clip(-(2**14), 2**14 - 1)
        return np.asarray(scaled.reshape(-1, self.n_channels).astype(np.int64))

    def features(self, windows: Windows) -> Array:
        """From the q15 code."""
        samples = self._integers(windows.samples)
        calls = self._extractor.call("push", samples, _N_FEATURES * self.n_channels)
        return np.asarray(calls.outputs[calls.returns == 0])

    def accuracy(self, test: Windows) -> float:
        features = self.features(test)
        return float(np.mean([forest.score(features, test.labels) for forest in self.forests]))

    def footprint(self, target: str, test: Windows) -> Footprint:
        """Each figure is the lesser of a small build and a fast one."""
        hop, length = self.framing.hop, self.framing.length
        samples = self._integers(test.samples[:2])[: length + hop]
        figures = []
        for method, flags in zip(("loadable", "inline"), _FLAGS, strict=True):
            forest = emlearn.convert(self.forests[0], method=method, dtype="int16_t")
            code = forest.save(name="forest", include_proba=False)
            firmware = self._build(self.framing, target, code, flags)
            calls, image = firmware.call("push", samples, timed=True), firmware.image("push")
            if (calls.returns >= 0).sum() != 2:
                raise RuntimeError("the peer did not classify both of its windows")
            figures.append((image.flash, image.ram + (calls.stack or 0), calls.costs[-hop:].mean()))
        flash, ram, cycles = np.min(figures, axis=0)
        return Footprint(int(flash), int(ram), float(cycles))

    def _build(self, framing: Framing, target: str, forest: str, flags: str) -> Firmware:
        kind = "f32" if target != "host" and find_target(target).has_fpu else "q15"
        size = 1 << (framing.length - 1).bit_length()
        start = {
            "f32": f"arm_rfft_fast_init_{size}_f32(&fft)",
            "q15": f"arm_rfft_init_{size}_q15(&fft, 0, 1)",
        }
        edges = np.linspace(0, size // 2, _N_BANDS + 1).astype(int).clip(1)
        setup = (
            f"#define WINDOW {framing.length}\n#define HOP {framing.hop}\n#define FFT_SIZE {size}\n"
            f"#define N_CHANNELS {self.n_channels}\n#define START_FFT {start[kind]}\n"
            f"static const unsigned edges[] = {{{', '.join(map(str, edges))}}};\n{forest}\n"
        )
        units = [f"{name}_{kind}" for name in (_BOTH + " " + _OWN[kind]).split()] + _UNTYPED.split()
        sources = {
            "setup.inc": setup,
            "call.c": (HERE / "peers" / "signals.c").read_text(encoding="utf-8"),
            "library.c": "".join(f'#include "{unit}.c"\n' for unit in units),
        }
        folders = [cmsis_folder() / name for name in ("Include", "PrivateInclude", "Source")]
        options = ["-D__GNUC_PYTHON__", *flags.split(), *["-DUSE_FLOAT"] * (kind == "f32")]
        options += [f"-I{folder}" for folder in (*folders, emlearn.includedir)]
        return Firmware(sources, target, cflags=options)
