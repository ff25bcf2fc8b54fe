"""Imports go one way; docs/architecture.md draws the layers."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]

# A part may import the parts of earlier layers.
LAYERS = [
    "errors losses causes cgi",
    "system settings",
    "graphs metrics labels",
    "nn migrations",
    "records",
    "review data",
    "methods ensemble",
    "training",
    "members",
    "model",
    "explain",
    "experiments",
    "reporting",
    "estimators",
    "timing",
    "commands",
    "cli __init__",
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer.split()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way():
    paths, faults = list((ROOT / "gpcd").rglob("*.py")), []
    for path in paths:
        part = path.relative_to(ROOT / "gpcd").parts[0].removesuffix(".py")
        for name in imports(path):
            top, _, rest = name.partition(".")
            other = rest.partition(".")[0]
            upwards = top == "gpcd" and other != part and RANK[other] >= RANK[part]
            hydra = top in ("hydra", "omegaconf") and RANK[part] < RANK["commands"]
            if upwards or hydra:
                faults.append(f"{path.relative_to(ROOT)} imports {name}")
    assert len(paths) > 50
    assert faults == []


def test_imports_form_no_circle_within_a_part():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "gpcd").rglob("*.py")
    }
    graph = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imports(path)}
        for module, path in paths.items()
        if module != "gpcd"
    }
    assert len(list(TopologicalSorter(graph).static_order())) > len(paths)


def test_cgi_imports_nothing_from_gpcd():
    names = [name for path in (ROOT / "cgi").rglob("*.py") for name in imports(path)]
    assert "torch" in names
    assert [name for name in names if name.split(".")[0] == "gpcd"] == []


def test_the_losses_load_torch_alone():
    code = (
        "import sys, torch; before = set(sys.modules); import gpcd.losses;"
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(*loaded - sys.stdlib_module_names)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["gpcd"]
