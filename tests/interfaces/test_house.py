"""Promises about the project itself: stored formats, the docs' example, and the import order."""

import ast
import re
import shutil

import pytest

import osship
from osship.training.runs import Run
from tests.helpers import ROOT, noise

MAY_NOT_IMPORT = {
    "translators": ("osship",),
    "osship/data": tuple(
        f"osship.{name}" for name in ("training", "quality", "pairs", "detection", "report", "cli")
    ),
    **{f"osship/{name}": ("osship.cli",) for name in ("training", "quality", "pairs", "detection")},
}


@pytest.mark.parametrize("folder", MAY_NOT_IMPORT)
def test_imports_point_one_way(folder):
    nodes = [
        n for file in (ROOT / folder).rglob("*.py") for n in ast.walk(ast.parse(file.read_text()))
    ]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    ]
    assert modules and [name for name in modules if name.startswith(MAY_NOT_IMPORT[folder])] == []


def test_the_python_example_runs(optical, sar, capsys):
    shutil.copytree(optical, "optical"), shutil.copytree(sar, "sar")
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL
    )
    exec(example, {})
    assert "{'train': 6, 'val': 2, 'test': 2}" in capsys.readouterr().out


def test_files_of_format_1_still_open(tmp_path):
    shutil.copytree(ROOT / "tests/stored/format-1", tmp_path, dirs_exist_ok=True)
    assert (osship.inspect("manifest.yaml").images, osship.inspect("manifest.yaml").problems) == (
        6,
        [],
    )
    assert osship.audit("dataset").images == 3
    assert Run.open("run").state().steps == 2
    assert osship.load_translator("run")(noise(20, 30, 3)).shape == (20, 30)
    assert osship.train_translator(out="run", resume=True, steps=3, wandb="disabled").steps == 3
