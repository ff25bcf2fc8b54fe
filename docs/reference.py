"""A MkDocs hook that generates the reference from `__all__`, docstrings and the YAML files."""

import ast
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
CONFIGS = """# Configs

A comment beside each key of a command says what it does. In a group's file, `_target_` names a
function or class, and the other keys are its arguments. These keys are no arguments:

| Key | Meaning |
|---|---|
| `name` | What folders and tables call this choice |
| `defaults` | The other groups that this choice brings along |
| `note` | A remark that tables add to a method's name |
| `search` | What [`gpcd tune`](../tuning.md#the-search-space) tries for a method |
| `features`, `random_width`, `standardise` | A data set's [node features](../data.md#features) |
| `nearest` | Each class's nearest classes, for `noise=competitive` |
| `class_shares` | The published class shares, for `knowledge=prior` |
| `suggested` | The `lr`, `epochs`, `committee` and `resolve_folds` that suit a data set |
| `sweep` | The runs of [an experiment](../sweeps.md#your-own-experiment) |"""


@cache
def exported() -> dict[str, list[str]]:
    """Each module's `__all__`."""
    found = {}
    for path in [*(ROOT / "gpcd").rglob("*.py"), ROOT / "cgi" / "__init__.py"]:
        parts = [p for p in path.relative_to(ROOT).with_suffix("").parts if p != "__init__"]
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                found[".".join(parts).replace("cgi", "gpcd.cgi")] = ast.literal_eval(node.value)
    return found


def documented() -> dict[str, set[str]]:
    """By module: the exported names, and the targets of configs, whose arguments are settings."""
    names = defaultdict(set, {module: set(own) for module, own in exported().items()})
    for path in (ROOT / "configs").rglob("*.yaml"):
        target = yaml.safe_load(path.read_bytes()).get("_target_", "")
        if target.startswith("gpcd."):
            module, _, name = target.rpartition(".")
            names[module].add(name)
    return dict(sorted(names.items()))


def on_config(config: Any) -> None:
    modules = [f"reference/{module}.md" for module in documented()]
    config.nav.insert(-1, {"Reference": ["reference/configs.md", *modules]})


def on_files(files: Files, config: Any) -> None:
    pages = {f"reference/{module}.md": _page(module, own) for module, own in documented().items()}
    pages["reference/configs.md"] = _configs()
    pages["changelog.md"] = (ROOT / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "](")
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def _page(module: str, names: set[str]) -> str:
    source = module.replace("gpcd.cgi", "cgi")
    return "\n\n".join([f"# {module}", *(f"::: {source}.{name}" for name in sorted(names))])


def _configs() -> str:
    parts, group = [CONFIGS], None
    folder = ROOT / "configs"
    for path in sorted(folder.rglob("*.yaml"), key=lambda path: (path.parent, path.name)):
        if path.parent != group:
            group = path.parent
            parts.append(f"## {'Commands' if group == folder else group.relative_to(folder)}")
        settings = path.read_text("utf-8").partition("\nhydra:\n  help:")[0]
        parts.append(f"### {path.stem}\n\n```yaml\n{settings.strip()}\n```")
        if (target := yaml.safe_load(path.read_bytes()).get("_target_", "")).startswith("gpcd."):
            parts.append(f"[`{target}`]({target.rpartition('.')[0]}.md) explains these keys.")
        elif target:
            parts.append(f"These keys are the arguments of `{target}`.")
    return "\n\n".join(parts)
