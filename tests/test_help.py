"""The command line shows a newcomer the way: grouped options, and the command that comes next."""

import subprocess
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from rbfgen.cli import main
from rbfgen.cli.option_groups import UNGROUPED, GroupedCommand
from tests.support import rbfgen_cli

each_command = pytest.mark.parametrize("name", ["train", "export"])


@each_command
def test_every_option_is_in_a_group(name):
    text = rbfgen_cli(name, "--help").stdout
    assert "Main options:" in text
    assert not text.partition(UNGROUPED)[2], "add these to rbfgen/cli/option_groups.py"


@each_command
def test_the_groups_name_only_options_that_exist(name):
    command = main.get_command(None, name)
    flags = {flag for option in command.params for flag in option.opts} | {"--help"}
    assert set(" ".join(command.groups.values()).split()) <= flags


def test_recordings_with_no_window_get_a_hint(tmp_path):
    for level, name in enumerate(["low.csv", "high.csv"]):
        (tmp_path / name).write_text("x\n" + "".join(f"{level + n / 99}\n" for n in range(30)))
    command = "train", tmp_path, "--label-from-name", "--centers", 1, "-o", tmp_path / "m.json"
    assert "give --window N" in rbfgen_cli(*command).stderr


def test_an_option_in_no_group_still_shows():
    options = [click.Option([flag]) for flag in ("--stray", "--second", "--first")]
    command = GroupedCommand(name="try", params=options, groups={"Job": "--first --second --help"})
    words = CliRunner().invoke(command, ["--help"]).stdout.split()
    shown = [word for word in words if word.startswith("--") or word.endswith(":")]
    assert shown == ["Usage:", "Job:", "--first", "--second", "--help", "options:", "--stray"]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("it's $HOME; `x`.json", [], "in float32, for the target cortex-m."),
        ("-m.json", ["--target", "avr", "--precision", "q31"], "in q31, for the target avr."),
        ("m.json", ["--target", "cortex-m0"], "in q15, for the target cortex-m0."),
    ],
)
def test_the_next_command_can_be_pasted(model, options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("x,y\n" + "".join(f"{x},{x * x / 7}\n" for x in range(20)))
    trained = rbfgen_cli("train", "data.csv", "--centers", 2, f"--output={model}", *options)
    line = trained.stdout.splitlines()[-1]
    as_a_shell_reads_it = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line}"], text=True)
    program, *arguments = as_a_shell_reads_it.splitlines()
    assert program == "rbfgen" and rbfgen_cli(*arguments).exit_code == 0
    (header,) = tmp_path.glob("*.h")
    assert words in " ".join(header.read_text().replace(" * ", " ").split())
