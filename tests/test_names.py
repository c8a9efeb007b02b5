"""The source has one concept for each name."""

import ast
from collections import defaultdict
from pathlib import Path

import rbfgen


def test_no_two_public_classes_share_a_name():
    files = defaultdict(list)
    for path in Path(rbfgen.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(str(path))
    assert "Network" in files
    assert not {name: paths for name, paths in files.items() if len(paths) > 1}
