"""An offline task: scikit-learn's handwritten digits as nodes of a nearest-neighbour graph."""

import torch

from gpcd.data.nodes.dataset import NodeDataset, simple_undirected
from gpcd.errors import UserError
from gpcd.settings import Count


def load_digits(neighbours: Count = 5) -> NodeDataset:
    """1,797 images of 8 × 8 pixels (Alpaydin and Kaynak 1998), each joined to its nearest.

    Args:
        neighbours: How many of the nearest images each image is joined to.
    """
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    if neighbours >= len(images):
        raise UserError(f"dataset.neighbours must be below the number of images, {len(images)}.")
    x = torch.from_numpy(images)
    # Whole numbers keep the distances exact, so ties fall alike on every machine.
    squares = x.square().sum(1)
    distances = (squares[:, None] + squares - 2 * x @ x.T).fill_diagonal_(torch.inf)
    nearest = (distances * len(x) + torch.arange(len(x))).topk(neighbours, largest=False).indices
    edges = torch.stack([torch.arange(len(x)).repeat_interleave(neighbours), nearest.flatten()])
    return NodeDataset(
        x=x.float() / 16,
        edge_index=simple_undirected(edges, len(x)),
        y=torch.from_numpy(labels).long(),
        class_names=[str(digit) for digit in range(10)],
        source={"name": "scikit-learn digits"},
    )
