"""scikit-learn's handwritten digits as graphs of inked pixels."""

import torch
from torch.nn.functional import one_hot

from gpcd.data.dataset import GraphDataset
from gpcd.graphs import PackedGraphs

_SIDE, _FULL_INK = 8, 16


def load_digits() -> GraphDataset:
    """1797 real 8 × 8 images of digits (Alpaydin and Kaynak, 1998). Needs no download.

    Each inked pixel is a node, joined to the inked ones among its 8 neighbours. Its 17 features
    are its intensity in (0, 1], its row and its column, both one-hot. Its name is `row,column`.
    """
    from sklearn import datasets

    images, labels = map(torch.from_numpy, datasets.load_digits(return_X_y=True))
    inked = images > 0
    image, pixel = inked.nonzero().T
    row, column = pixel // _SIDE, pixel % _SIDE
    ink = images[inked].float()[:, None] / _FULL_INK
    x = torch.cat([ink, one_hot(row, _SIDE), one_hot(column, _SIDE)], 1)

    grid = torch.cartesian_prod(torch.arange(_SIDE), torch.arange(_SIDE))
    adjacent = (grid[:, None] - grid).abs().amax(2) == 1
    target, source_pixel = (adjacent[pixel] & inked[image]).nonzero().T
    node_at = inked.flatten().cumsum(0).view_as(inked) - 1
    edges = torch.stack([node_at[image[target], source_pixel], target])
    return GraphDataset(
        PackedGraphs.from_edges(x, inked.sum(1), edges),
        [str(digit) for digit in range(10)],
        labels.long(),
        node_names=[f"{r},{c}" for r, c in zip(row.tolist(), column.tolist(), strict=True)],
        reader={"kind": "numeric", "width": x.size(1)},
        source={"kind": "digits"},
    )
