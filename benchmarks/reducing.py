"""The tuned SVM of each set, imported and reduced, beside the export of the whole SVM."""

import argparse
from statistics import geometric_mean

from public_sets import M4F, PublicSet, argument_parser, print_rows, read_sets, shape
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import rbfgen
from rbfgen.emit import ExportOptions
from rbfgen.emit.generate import generate_anyway
from rbfgen.model import Network
from rbfgen.run import measure_cost

# C, and gamma times the number of inputs, for each output: from a grid search on the training rows.
TUNED = {
    "power_plant": [(10, 1)],
    "concrete": [(100, 0.3)],
    "airfoil": [(100, 1)],
    "energy": [(100, 1), (100, 3)],
    "banknote": [(10, 0.3)],
    "segment": [(100, 0.3)],
    "pendigits": [(10, 1)],
}
HEADER = ("Set", "SVM centres", "SVM error", "Reduced", "Error", "Cycles", "Fewer by")


def imported_svm(data: PublicSet) -> Network:
    parameters = [{"C": C, "gamma": gamma / data.X.shape[1]} for C, gamma in TUNED[data.name]]

    def fitted(values: dict[str, float], column: int | None = None) -> object:
        model = make_pipeline(StandardScaler(), (SVC if data.classify else SVR)(**values))
        if not data.classify:
            model = TransformedTargetRegressor(model, transformer=StandardScaler())
        return model.fit(data.X, data.y if column is None else data.y[:, column])

    if len(parameters) == 1:
        source = fitted(parameters[0])
    else:  # each output was tuned alone
        source = MultiOutputRegressor(SVR()).fit(data.X, data.y)
        source.estimators_ = [fitted(values, column) for column, values in enumerate(parameters)]
    network: Network = rbfgen.from_estimator(source, data.X)
    return network


def measure(data: PublicSet, options: argparse.Namespace, gains: list[float]) -> list[object]:
    large = imported_svm(data)
    small = rbfgen.reduce(
        large, data.X, None if options.inputs_only else data.y, random_state=options.seed
    )
    error, cost = data.in_c(small, M4F, options.precision)
    whole = generate_anyway(large, ExportOptions(M4F, "float32"))
    whole_cost = measure_cost(whole, rows=data.X[:2], max_traced=0)
    assert cost.mean and whole_cost.mean
    gains.append(whole_cost.mean / cost.mean)
    return [
        data.name,
        f"{large.n_centers:,}",
        f"{data.error(large.predict(data.test_X)):.4f}",
        shape(small),
        f"{error:.4f}",
        f"{cost.mean:,.0f}",
        f"{gains[-1]:.0f}×",
    ]


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--inputs-only", action="store_true", help="hide the true outputs")
    parser.add_argument("--precision", default="float32")
    options = parser.parse_args()
    gains: list[float] = []
    print_rows(HEADER, (measure(data, options, gains) for data in read_sets(options)))
    print(f"{geometric_mean(gains):.0f}× fewer cycles in the geometric mean. Cycles are modelled.")
