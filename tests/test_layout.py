"""Imports run one way, late and type-checking ones too, and each class says what it is."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# In each folder, the parts in the order that data flows. A part imports only those before it.
ORDERS = {
    "": "shaders backends presets pipeline cli",
    "pipeline": "base graph plan language color images picture diffusion ops fills job scene "
    "execute run check farm renderer api live reference shell portable fit benchmark",
    "pipeline.images": "header stamp timecode xmp metadata settings conventions codecs "
    "movies svg read write",
    "shaders.compiler": "spelling records ir syntax lower",
}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for folder in ORDERS[""].split()
    for path in sorted((ROOT / folder).rglob("*.py"))
}


def imports(module):
    """The project's modules that it imports, anywhere in its text."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = [*module.split(".")[: -node.level], *filter(None, [node.module])]
            for alias in node.names:
                named = ".".join([*base, alias.name])
                choices = named, f"{named}.__init__", ".".join(base), ".".join([*base, "__init__"])
                yield next(choice for choice in choices if choice in TREES)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "tensor_render" not in ast.unparse(node), f"{module} must import relatively"


IMPORTS = {module: set(imports(module)) for module in TREES}


@pytest.mark.parametrize("folder", ORDERS)
def test_a_part_imports_only_those_before_it(folder):
    order, prefix = ["__init__", *ORDERS[folder].split()], f"{folder}." if folder else ""
    places = {
        module: order.index(module.removeprefix(prefix).partition(".")[0])
        for module in TREES
        if module.startswith(prefix)
    }
    backwards = [
        f"{module} imports {imported}"
        for module, place in places.items()
        for imported in IMPORTS[module]
        if places.get(imported, 0) > place
    ]
    assert not backwards and set(places.values()) >= set(range(1, len(order)))


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(TREES)


def test_planning_and_executing_know_no_format_and_no_kind_of_device():
    general = ("executor", "launcher", "workspace", "ring", "spill")
    modules = [m for m in TREES if m.startswith("pipeline.plan.")]
    modules += ["backends.device", *(f"pipeline.execute.{name}" for name in general)]
    for module in modules:
        for imported in IMPORTS[module]:
            assert not {"images", "cuda", "webgpu", "cpu"} & set(imported.split(".")), module


def test_each_class_has_a_docstring_and_each_public_name_one_meaning():
    homes, bare = defaultdict(list), []
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
                if not ast.get_docstring(node):
                    bare.append(f"{module}.{node.name}")
    shared = {name: found for name, found in homes.items() if len(found) > 1 and name[0] != "_"}
    assert not bare and not shared


def test_only_the_command_line_prints_or_exits():
    for module, tree in TREES.items():
        calls = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        assert module.startswith("cli.") or not calls & {"print", "exit", "sys.exit"}, module
