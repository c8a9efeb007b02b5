import re
import subprocess
from dataclasses import replace

import numpy as np

from tests.support import need, rbfgen_cli

KINDS = ("cmake", "arduino", "platformio", "zephyr", "esp-idf")
ODD_NAMES = ('a"b\\ ${HOME};%s', "*/ $<1:x> @y@ #é??/", "[[ ]] $(z) `w`\\")


def export(model, *arguments, target="host"):
    return rbfgen_cli("export", model, "--target", target, *arguments)


def exported(model, *arguments, target="host"):
    result = export(model, *arguments, target=target)
    assert result.exit_code == 0, result.stderr
    return result


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def attempt(*command, **options):
    need(str(command[0]))
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def retrained(network):
    return replace(network, weights=network.weights * 0.9)


def renamed(network, inputs=(), outputs=()):
    def named(columns, names):
        return [replace(c, name=name) for c, name in zip(columns, names, strict=False)] or columns

    return replace(
        network, inputs=named(network.inputs, inputs), outputs=named(network.outputs, outputs)
    )


def check_example(example, printed, program):
    """What an example printed is what the model gives for the inputs in its source."""
    network = program.network
    row = np.array([re.findall(r"input\[\w+\] = (\S+?)f?;", example.read_text())], float)
    if program.integer_port:
        row /= program.input_scales
    names, _, values = zip(*(line.rpartition(" = ") for line in printed), strict=True)
    if network.classes:
        assert values == (str(network.predict(row)[0]),)
    else:
        assert list(names) == network.output_names
        errors = np.abs(np.array(values, float) - network.scores(row)[0])
        assert (errors < [1e-3 * column.span for column in network.outputs]).all()
