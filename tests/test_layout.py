"""Imports run one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORDER = ["cli", "pipeline", "presets", "backends", "shaders"]


def imported_folders(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level > len(package):
            yield from [node.module.split(".")[0]] if node.module else (a.name for a in node.names)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "tensor_render" not in ast.unparse(node), f"{path} must import relatively"


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_imports_only_those_after_it(folder):
    imported = {name for path in (ROOT / folder).rglob("*.py") for name in imported_folders(path)}
    assert imported <= set(ORDER[ORDER.index(folder) :])
    assert imported or folder in ("presets", "shaders")


@pytest.mark.parametrize("folder", ORDER[1:])
def test_only_the_command_line_prints_or_exits(folder):
    for path in (ROOT / folder).rglob("*.py"):
        calls = (n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.Call))
        assert not {ast.unparse(call.func) for call in calls} & {"print", "exit", "sys.exit"}, path
