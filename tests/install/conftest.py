import shutil

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def copy_source():
    """Copies the project as it is on disk, committed or not."""
    litter = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", ".hypothesis", "__pycache__", "build", "dist"
    )
    return lambda folder: shutil.copytree(ROOT, folder / "source", ignore=litter)
