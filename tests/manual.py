"""Do what a page of the manual says, in the current folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, rbfgen_cli


def examples(page, languages="sh|python"):
    found = re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    # The MATLAB recipe needs a file of its own, which the importers' tests make.
    return [(language, code) for language, code in found if "newrb" not in code]


def run_commands(code):
    """Returns what the last command printed."""
    for line in code.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line.partition(" > ")[0], comments=True)
        if program == "python":
            command = [sys.executable, ROOT / words[0], *words[1:]]
            printed = subprocess.check_output(command, text=True)
        elif program == "rbfgen":
            result = rbfgen_cli(*words)
            assert result.exit_code == 0, f"{line}\n{result.stderr}"
            printed = result.stdout
        else:
            assert program in ("gcc", "./main")
            strict = " -std=c99 -Wall -Wextra -Werror" if program == "gcc" else ""
            printed = subprocess.check_output(line + strict, shell=True, text=True)
    return printed


def follow(guide):
    """A guide's C is its main.c, and its text is what the command before that prints."""
    for language, code in examples(guide, "sh|python|c|text"):
        if language == "sh":
            printed = run_commands(code)
        elif language == "python":
            exec(code, {})
        elif language == "c":
            Path("main.c").write_text(code)
        else:
            assert printed == code, f"{guide.name} shows\n{code}but the program printed\n{printed}"
