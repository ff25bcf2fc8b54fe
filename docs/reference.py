"""A MkDocs hook that generates the reference from `__all__`, docstrings and the YAML files."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
LISTS = sorted((ROOT / "tests" / "public").glob("*.txt"), key=lambda path: path.stem)


def on_config(config: Any) -> None:
    modules = [f"reference/{path.stem}.md" for path in LISTS]
    config.nav.insert(-1, {"Reference": ["reference/configs.md", *modules]})


def on_files(files: Files, config: Any) -> None:
    pages = {f"reference/{path.stem}.md": _module(path) for path in LISTS}
    pages["reference/configs.md"] = _configs()
    pages["changelog.md"] = (ROOT / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "](")
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def _module(names: Path) -> str:
    """A test holds the lists of `tests/public/` equal to each module's `__all__`."""
    source = names.stem.replace("gpcd.cgi", "cgi")
    entries = [f"::: {source}.{name}" for name in sorted(names.read_text("utf-8").split())]
    return "\n\n".join([f"# {names.stem}", *entries])


def _configs() -> str:
    parts, group = ["# Configs"], None
    folder = ROOT / "configs"
    for path in sorted(folder.rglob("*.yaml"), key=lambda path: (path.parent, path.name)):
        if path.parent != group:
            group = path.parent
            parts.append(f"## {'Commands' if group == folder else group.relative_to(folder)}")
        settings = path.read_text("utf-8").partition("\nhydra:\n  help:")[0]
        parts.append(f"### {path.stem}\n\n```yaml\n{settings.strip()}\n```")
    return "\n\n".join(parts)
