"""What a plant's model costs on the chip, and what rounding there does to its free run."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.emit.generate import generate_anyway
from rbfgen.errors import CheckFailed, InputError
from rbfgen.run import Cost, Firmware
from rbfgen.run.cost import static_cost
from rbfgen.train.budget import Budget
from rbfgen.train.plant.descent import RUN_FLOOR
from rbfgen.train.plant.model import Model, run_free
from rbfgen.train.plant.search import PlantSearch, PlantTrial
from rbfgen.train.search import progress
from rbfgen.train.summary import BudgetCost

_NOTICEABLE = 0.2  # of the squared error, so a tenth more error


class StepBudget(Budget):
    """The firmware calls `step`, which moves the history on before it predicts."""

    def measure(self, generated: Generated) -> Cost:
        function = f"{generated.name}_step{generated.program.main_port.suffix}"
        return static_cost(Firmware(generated.files, self.options.target), function)


@dataclass(frozen=True, eq=False)
class Finalist:
    """A trial that is fitted to the whole log, and exported."""

    trial: PlantTrial
    model: Model
    rounding_loss: float  # what the number format adds to the trial's; infinite if it cannot export
    cost: BudgetCost | None = None
    note: str | None = None


def exported(search: PlantSearch, trial: PlantTrial, budget: Budget | None) -> Finalist:
    """In the precision that was asked for. With none, q15 is tried, as it is the coarsest."""
    log, settings, model = search.log, search.settings, search.finish(trial)
    options = ExportOptions(settings.target or "cortex-m", settings.precision or "q15")
    options = budget.options if budget else options
    try:
        generated = generate(model.network(log), options)
    except (CheckFailed, InputError) as error:
        refusal = f"This network does not export in {options.precision}: {error}"
        return Finalist(trial, model, np.inf, note=refusal)
    cost = budget.cost(generated) if budget else None
    if search.one_step:
        return Finalist(trial, model, 0.0, cost)

    program, runs = generated.program, search.full_log
    on_chip = run_free(lambda rows: program.run_float(rows).outputs, log.examples.X, log, runs)[1]
    squares = np.square(log.standardised(on_chip) - search.free_run(model, runs)).mean(axis=0)
    note = None
    if squares.mean() > _NOTICEABLE * trial.loss + RUN_FLOOR:
        sizes = zip(log.examples.outputs, np.sqrt(squares) * log.output_spread, strict=True)
        listed = ", ".join(f"{size:.2g} in {column.name!r}" for column, size in sizes)
        note = (
            f"In {generated.precision}, rounding builds up over a free run, and adds an RMS error "
            f"of {listed}. If that matters, export in q31, or log at a lower rate."
        )
    return Finalist(trial, model, float(squares.mean()), cost, note)


def largest_within(budget: Budget, search: PlantSearch, fitting: int, wanted: int) -> int:
    """The most centres, from `fitting` to `wanted`, with which a stand-in meets the budget."""
    log, rng = search.log, np.random.default_rng(0)

    def is_too_large(size: int) -> bool:
        progress.info("measuring %d centres on %s", size, budget.options.target)
        model = search.linear.models[0].with_centers(log.X[rng.integers(len(log.X), size=size)])
        model = replace(model, weights=rng.normal(0, 0.1, model.weights.shape))
        return budget.share(budget.cost(generate_anyway(model.network(log), budget.options))) > 1

    if not is_too_large(wanted):
        return wanted
    return fitting + bisect_left(range(fitting + 1, wanted), True, key=is_too_large)
