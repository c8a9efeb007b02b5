"""Run every function of an export, and gather what was found."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.emit import Generated
from rbfgen.lower import Port, Program, Result
from rbfgen.lower.anomaly import AnomalyProgram
from rbfgen.run import Cost, Firmware
from rbfgen.run.cost import function_cost, total_cost
from rbfgen.run.stream import stream_files
from rbfgen.run.toolchain import Flags, split_flags
from rbfgen.targets import Target, find_target
from rbfgen.verify.adapters import adapter_files, optional_features, packed_files
from rbfgen.verify.cases import Cases, choose_cases
from rbfgen.verify.compare import Expectation, expect
from rbfgen.verify.exported import Subject
from rbfgen.verify.features import feature_faults
from rbfgen.verify.novelty import expect_alarms, without_taught
from rbfgen.verify.sizes import Totals, other_costs, totals


@dataclass(frozen=True)
class Verdict:
    generated: Generated
    target: Target
    kernel: str | None  # which path the compiler took
    rows: int  # typical ones with accepted inputs, on which the errors were measured
    refused_rows: int  # typical ones that the C rightly refuses
    cases: int  # all rows that were run, edge cases included
    max_error: Floats  # against the float64 model: each output or score, in raw units
    changed_labels: float | None
    costs: tuple[Cost, ...]  # of predict and classify; none on the host, or after a failure
    main_cost: Cost | None  # what a budget counts; see measure_cost
    other_costs: tuple[Cost, ...]  # of the other functions, wherever there are costs
    totals: Totals | None
    failures: tuple[str, ...]
    features: tuple[str, ...]  # the optional functions that were checked

    @property
    def passed(self) -> bool:
        return not self.failures


@dataclass(frozen=True)
class _PortRun:
    """One port's functions on its rows."""

    names: list[str]
    expected: Expectation
    actual: Result
    typical: Array  # the rows to measure errors and costs on

    @property
    def max_error(self) -> Floats:
        outputs = self.actual.outputs / self.expected.port.output_scales
        errors = self.expected.program.head.errors(outputs, self.expected.scores)
        errors = np.where(np.isnan(errors), np.inf, errors)
        return np.asarray(errors[self.typical].max(axis=0, initial=0))

    @property
    def changed_labels(self) -> float:
        changed = np.asarray(self.actual.labels != self.expected.labels)[self.typical]
        return float(changed.sum() / max(1, len(changed)))


def verify(
    subject: Subject, target: str | None = None, *, cc: str | None = None, cflags: Flags = ()
) -> Verdict:
    """Raises CheckFailed if the C does not build or does not finish; see `failures` otherwise."""
    generated = subject.generated
    program, network = generated.program, generated.program.network
    flags = [*split_flags(cflags), *(["-iquote", str(subject.folder)] if subject.folder else [])]
    target = target or generated.options.target
    # A packed block changes only predict and classify, and nothing that the header states.
    is_own = subject.packed is None
    files = subject.files | (adapter_files(generated, find_target(target)) if is_own else {})
    if takes_block := "params" in generated.options.features:
        files |= packed_files(generated, subject.packed or generated.block)
    files |= stream_files(generated)
    prefix = generated.name if is_own else f"{generated.name}_packed"
    firmware = Firmware(files, target, cc=cc, cflags=flags)

    by_port = zip(program.ports, choose_cases(generated, firmware.target), strict=True)
    cases = [without_taught(generated.extras.novelty, *pair) for pair in by_port]
    runs = [
        _try(firmware, program, prefix, *pair) for pair in zip(program.ports, cases, strict=True)
    ]

    max_error = np.max([run.max_error for run in runs], axis=0)
    failures = subject.header_faults() if is_own else []
    check = f"{generated.name}_packed_check"
    if takes_block and firmware.call(check, cases[0].rows[:1]).returns[0]:
        failures.append(f"{generated.name}_check_params refuses a sound block.")
    failures += [fault for run in runs for fault in run.expected.faults(run.actual, *run.names)]
    if is_own:
        expectations = [run.expected for run in runs]
        failures += feature_faults(firmware, generated, expectations, runs[0].actual)
    # An export that met its tolerance only on data is not held to it on probe points.
    if not (failures or generated.refusal or network.anomaly):
        failures = _past_tolerance(generated, max_error)
    costs = [
        function_cost(firmware, name, program, run.expected.rows[run.typical])
        for run in reversed(runs)
        for name in run.names
        if firmware.unit and not failures and len(run.typical)
    ]
    main = [cost for cost in costs if cost.function in runs[-1].names]
    sized = bool(costs) and is_own
    return Verdict(
        generated,
        firmware.target,
        kernel=firmware.macro(f"{generated.name.upper()}_KERNEL"),
        rows=len(runs[0].typical),
        refused_rows=cases[0].n_typical - len(runs[0].typical),
        cases=sum(len(run.expected.rows) for run in runs),
        max_error=max_error,
        changed_labels=max(run.changed_labels for run in runs) if network.classes else None,
        costs=tuple(costs),
        main_cost=total_cost(firmware, generated, main) if main else None,
        other_costs=other_costs(firmware, generated, [c.function for c in costs]) if sized else (),
        totals=totals(firmware, generated) if sized else None,
        failures=tuple(failures),
        features=tuple(optional_features(generated)) if is_own else ("params",),
    )


def _try(firmware: Firmware, program: Program, prefix: str, port: Port, cases: Cases) -> _PortRun:
    network = program.network
    if isinstance(program, AnomalyProgram):
        expected = expect_alarms(program, port, cases.rows)
    else:
        expected = expect(program, port, cases.rows)
    names = [f"{prefix}_{verb}{port.suffix}" for verb in program.head.verbs]
    calls = firmware.call(names[0], cases.rows, network.n_outputs)
    labels = firmware.call(names[1], cases.rows).returns if names[1:] else None
    typical = np.flatnonzero(expected.accepted[: cases.n_typical])
    return _PortRun(names, expected, Result(calls.outputs, calls.returns, labels), typical)


def _past_tolerance(generated: Generated, max_error: Floats) -> list[str]:
    """Labels need no such check: generating counted the changes, and the C agrees with it."""
    tolerance, outputs = generated.options.tolerance, generated.program.network.outputs
    if (allowed := generated.program.body.allowed_errors) is not None:
        return [
            f"{column.name!r} is off by {error:.3g}, and --max-error leaves the table {limit:.3g}."
            for column, error, limit in zip(outputs, max_error, allowed, strict=True)
            if not error <= limit
        ]
    return [
        f"{column.name!r} is off by {error:.3g}, which is {100 * error / column.span:.3g}% of its "
        f"range, and the tolerance is {100 * tolerance:.3g}%."
        for column, error in zip(outputs, max_error, strict=False)
        if not error <= tolerance * column.span
    ]
