import os
import subprocess
import sys


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built(source, *what):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "../dist", *what, cwd=source)
    return next((source.parent / "dist").glob("*.whl"))


def wheel(source):
    return built(source, "--wheel")
