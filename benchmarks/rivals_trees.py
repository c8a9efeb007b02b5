"""The rival trees: one tree or a boosted ensemble, as a table of nodes or as `if` statements."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from public_sets import PublicSet
from rivals_contest import INPUT_LIMIT, Code, Limits, Recipe, c_array, n_sums
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rbfgen.arrays import Array, Floats


class Node(NamedTuple):
    """Nodes stand in preorder, so that the branch for `input <= value` follows its parent."""

    value: float  # a threshold, or a leaf's answer
    feature: int = 0
    skip: int = 0  # to the other branch; 0 for a leaf


Tree = list[Node]


class Encoding(NamedTuple):
    """Estimated costs, a little hopeful. What is built is measured."""

    name: str
    step_cycles: float
    tree_cycles: float
    node_bytes: float


TABLE, BRANCHES = Encoding("table", 15, 18, 4), Encoding("ifs", 7, 4, 7)


def _joined(feature: int, threshold: float, left: Tree, right: Tree) -> Tree:
    if len(left) == 1 and left == right:
        return left
    return [Node(np.floor(threshold), feature, len(left) + 1), *left, *right]


def _depth(tree: Tree, at: int = 0) -> int:
    skip = tree[at].skip
    return skip and 1 + max(_depth(tree, at + 1), _depth(tree, at + skip))


@dataclass
class Ensemble:
    """Tree i adds to sum i mod `n_sums`. A lone classification tree's leaves hold classes."""

    trees: list[Tree]
    n_sums: int
    classify: bool
    gives_class: bool = False

    def first(self, rounds: int) -> "Ensemble":
        return Ensemble(self.trees[: rounds * self.n_sums], self.n_sums, self.classify)

    def predict(self, X: Floats) -> Array:
        sums = np.zeros((len(X), self.n_sums))
        for index, tree in enumerate(self.trees):
            values, features, skips = map(np.array, zip(*tree, strict=True))
            at = np.zeros(len(X), int)
            while skips[at].any():
                goes_left = X[np.arange(len(X)), features[at]] <= values[at]
                at += np.where(goes_left, skips[at] > 0, skips[at])
            sums[:, index % self.n_sums] += values[at]
        if self.classify and not self.gives_class:
            return np.asarray(sums.argmax(axis=1) if self.n_sums > 1 else sums[:, 0] > 0)
        return sums.squeeze(axis=1) if self.n_sums == 1 else sums

    @property
    def used(self) -> list[int]:
        return sorted({node.feature for tree in self.trees for node in tree if node.skip}) or [0]

    def may_fit(self, encoding: Encoding, limits: Limits) -> bool:
        steps, nodes = sum(map(_depth, self.trees)), sum(map(len, self.trees))
        cycles = 30 + 12 * len(self.used) + 10 * self.n_sums
        cycles += int(encoding.step_cycles * 0.85 * steps + encoding.tree_cycles * len(self.trees))
        return cycles <= limits.cycles and 100 + encoding.node_bytes * nodes <= limits.flash

    def code(self, encoding: Encoding) -> Code:
        largest = max(abs(node.value) for tree in self.trees for node in tree if not node.skip)
        # An `if` can add a leaf of 8 bits in one instruction.
        unit = 1 if self.gives_class else (32767 if encoding is TABLE else 255) / largest
        trees = [
            [n._replace(value=round(n.value * (1 if n.skip else unit))) for n in tree]
            for tree in self.trees
        ]
        tables, body = (self._as_table if encoding is TABLE else self._as_branches)(trees)
        if self.gives_class or not self.classify:
            head = "return output[0];" if self.gives_class else "return 0;"
        elif self.n_sums == 1:
            head = "return output[0] > 0;"
        else:
            head = f"""int best = 0;
                for (int k = 1; k < {self.n_sums}; k++) if (output[k] > output[best]) best = k;
                return best;"""
        source = f"""#include <stdint.h>
            {c_array("uint8_t", "used", self.used)}
            {tables}
            int rival(const int32_t *input, int32_t *output) {{
                for (unsigned i = 0; i < sizeof used; i++)
                    if ((uint32_t)(input[used[i]] + {INPUT_LIMIT}) > 2u * {INPUT_LIMIT}) return -2;
                {body}
                {head}
            }}\n"""
        leaves = sum(len(tree) + 1 for tree in trees) // 2
        name = f"{len(trees)} tree{'s' * (len(trees) > 1)} of {leaves} leaves, {encoding.name}"
        return Code(name, {"trees.c": source}, unit)

    def _as_table(self, trees: list[Tree]) -> tuple[str, str]:
        ordered = [tree for column in range(self.n_sums) for tree in trees[column :: self.n_sums]]
        nodes = [node for tree in ordered for node in tree]
        fits_bytes = max(node.skip for node in nodes) < 256
        fields = "uint8_t feature, skip" if fits_bytes else "uint16_t feature : 6, skip : 10"
        tables = f"typedef struct {{ int16_t value; {fields}; }} node;\n"
        tables += c_array("node", "nodes", [f"{{{v}, {f}, {s}}}" for v, f, s in nodes])
        tables += c_array("uint16_t", "sizes", [len(tree) for tree in ordered])
        body = f"""const node *root = nodes;
            const uint16_t *size = sizes;
            for (int k = 0; k < {self.n_sums}; k++) {{
                int32_t sum = 0;
                for (int t = 0; t < {len(trees) // self.n_sums}; t++) {{
                    const node *at = root;
                    while (at->skip) at += input[at->feature] <= at->value ? 1 : at->skip;
                    sum += at->value;
                    root += *size++;
                }}
                output[k] = sum;
            }}"""
        return tables, body

    def _as_branches(self, trees: list[Tree]) -> tuple[str, str]:
        def statement(tree: Tree, at: int) -> str:
            value, feature, skip = tree[at]
            if not skip:
                return f"sum += {value};"
            left, right = statement(tree, at + 1), statement(tree, at + skip)
            return f"if (input[{feature}] <= {value}) {{ {left} }} else {{ {right} }}"

        # The empty asm stops the compiler from merging trees, which would multiply their code.
        body = "int32_t sum;\n"
        for column in range(self.n_sums):
            body += "sum = 0;\n"
            for tree in trees[column :: self.n_sums]:
                body += statement(tree, 0) + ' __asm__ volatile("" : "+l"(sum));\n'
            body += f"output[{column}] = sum;\n"
        return "", body


def _one_tree_each(classify: bool, leaves: int, X: Floats, y: Array) -> Ensemble:
    """One for a classifier, or one for each output."""

    def nodes(tree: Any, at: int) -> Tree:
        if tree.children_left[at] < 0:
            return [Node(tree.value[at].argmax() if classify else tree.value[at].item())]
        left, right = nodes(tree, tree.children_left[at]), nodes(tree, tree.children_right[at])
        return _joined(tree.feature[at], tree.threshold[at], left, right)

    kind = (
        partial(DecisionTreeClassifier, criterion="entropy") if classify else DecisionTreeRegressor
    )
    fits = [kind(max_leaf_nodes=leaves, random_state=0).fit(X, c) for c in y.reshape(len(y), -1).T]
    return Ensemble([nodes(fit.tree_, 0) for fit in fits], len(fits), classify, classify)


def fit_lightgbm(classify: bool, X: Floats, y: Array, **options: Any) -> list[Any]:
    """One model for a classifier, or one for each output."""
    kind = lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor
    return [kind(verbose=-1, n_jobs=1, **options).fit(X, c) for c in y.reshape(len(y), -1).T]


def _boosted(
    data: PublicSet, leaves: int, rate: float, limits: Limits, X: Floats, y: Array
) -> Ensemble:
    """As many rounds as may fit."""

    def nodes(node: dict[str, Any]) -> Tree:
        if "leaf_value" in node:
            return [Node(node["leaf_value"])]
        branches = nodes(node["left_child"]), nodes(node["right_child"])
        return _joined(node["split_feature"], node["threshold"], *branches)

    count = n_sums(data)
    rounds = max(1, limits.flash // (4 * (2 * leaves - 1) * count))
    options = {"num_leaves": leaves, "learning_rate": rate, "min_child_samples": 5, "reg_lambda": 1}
    models = fit_lightgbm(data.classify, X, y, n_estimators=rounds, **options)
    dumps = [model.booster_.dump_model()["tree_info"] for model in models]
    trees = [nodes(tree["tree_structure"]) for each in zip(*dumps, strict=False) for tree in each]
    ensemble = Ensemble(trees, count, data.classify)
    while rounds > 1 and not any(ensemble.may_fit(each, limits) for each in (TABLE, BRANCHES)):
        ensemble = ensemble.first(rounds := _fewer(rounds))
    return ensemble


def _fewer(rounds: int) -> int:
    return rounds - max(1, rounds // 16)


def _encodings(limits: Limits, ensemble: Ensemble) -> Iterator[Code]:
    """In either encoding, then with fewer rounds."""
    rounds = len(ensemble.trees) // ensemble.n_sums
    while rounds:
        yield from (ensemble.code(e) for e in (TABLE, BRANCHES) if ensemble.may_fit(e, limits))
        ensemble = ensemble.first(rounds := _fewer(rounds))


def tree_recipes(data: PublicSet, limits: Limits) -> Iterator[Recipe]:
    write = partial(_encodings, limits)
    most = (limits.flash - 140) // 8 // (1 if data.classify else n_sums(data))
    for leaves in (8, 16, 32, most // 2, most):
        yield Recipe(partial(_one_tree_each, data.classify, leaves), write)
    for leaves in (2, 3, 4, 6, 8, 16, 32):
        if 4 * (2 * leaves - 1) * n_sums(data) < limits.flash:
            for rate in (0.15, 0.35, 0.7):
                yield Recipe(partial(_boosted, data, leaves, rate, limits), write)
