"""Programs rely on these names, so removing one is a break and adding one is a promise."""

import ast
import importlib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
PUBLIC = {path.stem: path.read_text() for path in (ROOT / "tests" / "public").glob("*.txt")}


def test_the_public_names_are_these():
    found = {}
    for path in [*(ROOT / "gpcd").rglob("*.py"), *(ROOT / "cgi").glob("*.py")]:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                parts = path.relative_to(ROOT).with_suffix("").parts
                name = ".".join(["gpcd", *(p for p in parts if p not in ("gpcd", "__init__"))])
                module = importlib.import_module(name)
                found[name] = {key for key in module.__all__ if hasattr(module, key)}
    assert found == {module: set(names.split()) for module, names in PUBLIC.items()}


def test_configs_name_only_public_targets():
    """Stored runs and models hold these paths, so they can never move."""
    configs = [yaml.safe_load(path.read_bytes()) for path in (ROOT / "configs").rglob("*.yaml")]
    targets = {config["_target_"] for config in configs if "_target_" in config}
    public = {f"{module}.{name}" for module, names in PUBLIC.items() for name in names.split()}
    assert len(targets) > 40
    assert {target for target in targets if target.startswith("gpcd.")} - public == set()
