"""Finding out, on a few graphs, which inputs a user's encoder was written for."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import torch
from torch import Tensor

from gpcd.data.dataset import GraphDataset
from gpcd.data.features import Features
from gpcd.errors import UserError
from gpcd.graphs import GraphBatch, PackedGraphs
from gpcd.members.design import Design
from gpcd.nn.calling import Calling, attributes_of
from gpcd.nn.given import is_given
from gpcd.nn.network import encode
from gpcd.system.seeding import seeded

_KNOWN = ("gpcd.", "torch_geometric.nn.models.basic_gnn")  # whose encoders need no trial


def fit_features(
    design: Design, dataset: GraphDataset, train: Tensor, *settings: Any
) -> tuple[Features, PackedGraphs, Calling]:
    """`Features.fit` with these `settings`, and how the design's encoder takes the result.

    An encoder that the user has built, or that cannot read standardised features, or that names
    attributes of the graphs, gets the source's own features: as they are, or as whole numbers.
    """
    graphs, encoder = dataset.graphs, design.encoder_class
    features, ready = Features.fit(
        graphs, train, *settings, pool_edges=not design.reads_edge_features
    )
    built = is_given(design.encoder)
    if encoder.__module__.startswith(_KNOWN) and not built:
        return features, ready, Calling()
    columns, faults = _columns(encoder, dataset), list[str]()
    sample = torch.cat([train[:3], graphs.sizes.argmax()[None]])
    scaled = len(columns) == 1 and not (built and graphs.x.size(1))
    if scaled and (found := _tried(design, Calling(), ready.select(sample), faults)):
        return features, ready, found
    if graphs.x.size(1):
        features = Features.unchanged(graphs)
        ready = features.apply(graphs)
        for calling in _callings(columns, ready):
            if found := _tried(design, calling, ready.select(sample), faults):
                return features, ready, found
    told = "\n  ".join(dict.fromkeys(faults))
    raise UserError(
        f"The encoder {encoder.__name__} fails on these graphs, with scaled features and with "
        f"their own. It must return a matrix with a row for each node or graph. It said:\n  {told}"
    )


def _columns(encoder: Any, dataset: GraphDataset) -> dict[str, list[int]]:
    """The columns of each attribute that the encoder names, and as `x` the others."""
    names, columns = _column_names(dataset.reader), {}
    for attribute, needed in attributes_of(encoder.forward).items():
        pattern = re.compile(rf"{attribute}(_?\d+)?", re.IGNORECASE)
        if own := [index for index, name in enumerate(names) if pattern.fullmatch(name)]:
            columns[attribute] = own
        elif needed:
            raise UserError(
                f"The encoder {encoder.__name__} needs `{attribute}`. Give each graph a tensor of "
                f"that name with a row for each node, or add the columns {attribute}_0, "
                f"{attribute}_1, ... to nodes.csv."
            )
    taken = {index for own in columns.values() for index in own}
    return {"x": [i for i in range(dataset.graphs.x.size(1)) if i not in taken], **columns}


def _column_names(reader: Mapping[str, Any]) -> list[str]:
    """The name of each column of the node features, as far as they have names."""
    if attributes := reader.get("attributes"):
        names = [name for name, width in attributes.items() for _ in range(width)]
        return [""] * (reader["width"] - len(names)) + names
    return [
        column["name"]
        for column in reader.get("columns", ())
        for _ in ([None] if column["categories"] is None else column["categories"])
    ]


def _callings(columns: dict[str, list[int]], graphs: PackedGraphs) -> Iterator[Calling]:
    """Each way to pass the inputs that their values allow, the plainest first."""
    inputs = {name: graphs.x[:, own] for name, own in columns.items()}
    inputs |= {} if graphs.edge_attr is None else {"edge_attr": graphs.edge_attr}
    forms = [
        product(
            [False, True][: 1 + bool((value % 1 == 0).all())],
            [False, True][: 1 + (value.size(1) == 1)],
        )
        for value in inputs.values()
    ]
    for chosen in product(*forms):
        integers = tuple(name for name, (whole, _) in zip(inputs, chosen, strict=True) if whole)
        vectors = tuple(name for name, (_, flat) in zip(inputs, chosen, strict=True) if flat)
        yield Calling(columns, integers, vectors)


def _tried(
    design: Design, calling: Calling, graphs: PackedGraphs, faults: list[str]
) -> Calling | None:
    """The calling with the output's width, or None after adding to `faults` why it fails."""
    parts = graphs.edge_index(), graphs.graph_of_node, graphs.weight, graphs.edge_attr
    with seeded(0, "trial"), torch.no_grad():
        built = replace(design, calling=calling).new_encoder(graphs.x.size(1), graphs.edge_width)
        try:
            output = encode(built.eval(), GraphBatch.from_tensors(graphs.x, *parts))
        except (RuntimeError, IndexError, ValueError, TypeError, AssertionError) as error:
            faults.append(f"{type(error).__name__}: {str(error).partition(chr(10))[0]}")
            return None
    if isinstance(output, Tensor) and output.dim() == 2 and len(output) == len(graphs.x):
        return replace(calling, width=output.size(1))
    faults.append(f"it returned {getattr(output, 'shape', type(output).__name__)}")
    return None
