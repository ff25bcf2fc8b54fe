"""One graph in GraphML, GML or a plain list of edges, as tables of edges and nodes."""

import io
import re
from typing import Any

from gpcd.data.reading.folders import File, Frame
from gpcd.errors import UserError
from gpcd.system.limits import MAX_JSON_BYTES

SUFFIXES = (".graphml", ".gml", ".edgelist", ".edges")


def is_network(file: File) -> bool:
    """By its name; or an `edges.txt` whose first row is no header, and has spaces or tabs."""
    if not re.fullmatch(r"edges\.txt(\.gz)?", file.name.lower()):
        return file.suffix in SUFFIXES
    first = next((line for line in file.text() if line.strip() and line[0] not in "#%"), "")
    words = first.casefold().split()
    named = {"source", "src", "from", "target", "dst", "to", "graph"}.intersection(words)
    return len(words) > 1 and not named and not re.search("[,;|]", first.partition("{")[0])


def network_tables(file: File) -> dict[str, File]:
    """`edges`, and `nodes` if the format lists them."""
    import pandas as pd

    try:
        graph = _parsed(file)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # NetworkX lets its parsers' errors through
        raise UserError(f"NetworkX cannot read {file}: {error!r:.200}. Export it again.") from None
    edges = [{**about, "source": u, "target": v} for u, v, about in graph.edges(data=True)]
    tables = {"edges": pd.DataFrame(edges, columns=None if edges else ["source", "target"])}
    if file.suffix in SUFFIXES[:2]:
        tables["nodes"] = pd.DataFrame([{**a, "node": n} for n, a in graph.nodes(data=True)])
    return {stem: Frame(file.path, f"{stem}.csv", frame) for stem, frame in tables.items()}


def _parsed(file: File) -> Any:
    import networkx as nx

    if file.suffix not in SUFFIXES[:2]:
        lines = [line for line in file.text() if line.strip() and line[0] not in "#%"]
        if short := [line.strip() for line in lines if len(line.split()) < 2]:
            raise UserError(
                f"{file} has the line {short[0][:60]!r}. Each needs two ids, and a space."
            )
        data: Any = "{" in "".join(lines[:1]) or [("weight", str)]
        return nx.parse_edgelist(lines, None, create_using=nx.MultiDiGraph, data=data)
    if len(content := file.read(MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES:
        raise UserError(f"{file} is past the limit of {MAX_JSON_BYTES:,} bytes. Export CSV.")
    if file.suffix == ".graphml":
        return nx.read_graphml(io.BytesIO(content))
    graph = nx.parse_gml(file.text().read(), label="id")
    names = nx.get_node_attributes(graph, "label")
    if len(set(names.values())) < len(graph):  # then they are classes, and not names
        return graph
    for node in graph:
        del graph.nodes[node]["label"]
    return nx.relabel_nodes(graph, names)
