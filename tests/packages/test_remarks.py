"""What export allows, but mentions."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rbfgen.emit import read_record
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.series import lagged_names
from tests.packages.helpers import export, exported, renamed, snapshot
from tests.support import random_network

OPTIONS = ("--precision", "q31", "--with", "batch,selftest", "--section", ".fast")


@pytest.mark.parametrize("more", [(), ("--new-interface",)])
def test_dropped_options_are_given_back_as_a_command(model, network, more):
    renamed(network, ["ADC (counts)", "x1", "x2"]).save(model)
    exported(model, *OPTIONS, "--range", "adc=-900:900.5", "--scale", "ADC=100")
    before = snapshot(Path())
    words = shlex.split(exported(model, *more).stderr.partition("again with: ")[2])
    assert ("ADC (counts)=-900:900.5" in words) == bool(more)  # or else it was kept
    assert "again with" not in exported(model, *words).stderr
    assert snapshot(Path()) == before


def test_what_is_kept_or_changed_or_gone_with_its_column_is_not_mentioned(model, network):
    exported(model, "--with", "batch,selftest", "--range", "x0=-900:900", "--range", "x1=-900:900")
    renamed(network, ["x0", "other", "x2"]).save(model)
    result = exported(model, "--with", "batch", "--range", "x0=-800:800", "--new-interface")
    assert result.stderr.endswith("again with: --with selftest\n")


def test_a_name_without_its_unit_must_fit_one_column(model, network):
    renamed(network, ["p (bar)", "p (psi)", "x2"]).save(model)
    assert "--range names 'p'" in export(model, "--range", "p=0:1").stderr


def test_a_name_without_its_unit_stands_for_all_of_its_lags(model):
    network = renamed(random_network(4, 5)[0], lagged_names(["u (V)", "y0"], 2))
    replace(network, lags=2).save(model)
    exported(model, "--range", "u=-900:900", "--range", "U (v)[-2]=-800:800")
    assert list(read_record(Path("pump.h")).options.ranges) == ["u (V)", "u (V)[-2]"]


def test_a_novelty_that_cannot_fire(model):
    network, X = random_network(1, 4)
    replace(network, novelty_layer=fit_novelty_layer(np.sort(X, axis=0)[::11])).save(model)
    assert exported(model, "--with", "novelty").stderr == ""
    narrow = ("--range", f"x0={X.min()}:{X.max()}")
    assert "No accepted input" in exported(model, "--with", "novelty", *narrow).stderr
