"""Extremely randomised trees (Geurts et al. 2006), kept as plain tensors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from gpcd.graphs.packed import pointers
from gpcd.system.progress import progress
from gpcd.system.storage import stored_fields

_TREES, _LEAF = 160, 3
MOST_DRAWS = 4000  # for one tree, so that the forest's size is bounded
_SMOOTHING = 0.03


@dataclass(frozen=True)
class Forest:
    """All trees' M nodes, numbered together. A leaf is both of its own children.

    Attributes:
        roots: `[trees]`.
        column: The column that each node tests against its `threshold`, `[M]`.
        children: `[M, 2]`; the second is for a value above the threshold.
        shares: The classes' shares in each node, `[M, D]`.
    """

    roots: Tensor
    column: Tensor
    threshold: Tensor
    children: Tensor
    shares: Tensor
    depth: int

    @classmethod
    def fit(
        cls,
        rows: Tensor,
        posterior: Tensor,
        groups: Tensor,
        seed: int,
        count: int = _TREES,
        most_draws: int = MOST_DRAWS,
    ) -> tuple[Self, Tensor]:
        """Regress `posterior` `[n, D]` on `rows` `[n, F]`.

        Each tree gets a bootstrap sample of the `groups` `[n]`. Also returns each row's logits
        from the trees that did not draw its group.
        """
        from sklearn.tree import ExtraTreeRegressor

        x, y = np.asfortranarray(rows, np.float32), posterior.double().numpy()
        distinct, group = np.unique(groups, return_inverse=True)
        draws = max(1, round(len(distinct) * min(1, most_draws / len(x))))
        random, trees, depth = np.random.default_rng(seed), [], 0
        sums, counts = np.zeros_like(y), np.zeros((len(y), 1))
        for state in progress(
            random.integers(2**31, size=min(count, max(len(x), 40))), "Growing trees"
        ):
            drawn = random.integers(len(distinct), size=draws)
            weights = np.bincount(drawn, minlength=len(distinct))[group].astype(float)
            tree = ExtraTreeRegressor(
                min_samples_leaf=_LEAF, max_features="sqrt", random_state=state
            )
            grown = tree.fit(x, y, weights, check_input=False).tree_
            parts = grown.children_left, grown.children_right, grown.feature, grown.threshold
            trees.append([*map(np.array, parts), grown.value[..., 0].astype(np.float16)])
            depth = max(depth, int(grown.max_depth))
            sums += (out := weights[:, None] == 0) * tree.predict(x, check_input=False)
            counts += out
        sizes = torch.tensor([len(left) for left, *_ in trees])
        roots, joined = pointers(sizes)[:-1], map(np.concatenate, zip(*trees, strict=True))
        left, right, column, threshold, shares = map(torch.from_numpy, joined)
        children = torch.stack([left, right], 1)
        moved = children + roots.repeat_interleave(sizes)[:, None]
        children = torch.where(children < 0, torch.arange(len(children))[:, None], moved).int()
        forest = cls(roots, column.clamp_min(0).int(), threshold, children, shares, depth)
        return forest, _logits(torch.from_numpy(sums / np.maximum(counts, 1)).float())

    def state(self) -> dict[str, Any]:
        return stored_fields(self, "roots column threshold children shares depth")

    def __call__(self, rows: Tensor) -> Tensor:
        """Logits `[n, D]`."""
        return torch.cat([_logits(self._shares_of(part)) for part in rows.split(256)])

    def _shares_of(self, rows: Tensor) -> Tensor:
        """All pairs of a row and a tree descend together, and leave once they are at a leaf."""
        values, children = rows.contiguous().numpy().ravel(), self.children.numpy().ravel()
        column, threshold = self.column.numpy(), self.threshold.numpy()
        leaves = np.tile(self.roots.numpy(), len(rows))
        pair, node = np.arange(len(leaves)), leaves.copy()
        start = pair // len(self.roots) * rows.size(1)
        for step in range(1, self.depth + 1):
            above = values.take(start + column.take(node)) > threshold.take(node)
            node, before = children.take(2 * node + above), node
            if step % 4 == 0:
                leaves[pair], moving = node, np.flatnonzero(node != before)
                pair, node, start = pair.take(moving), node.take(moving), start.take(moving)
        leaves[pair] = node
        return self.shares[torch.from_numpy(leaves).view(len(rows), -1)].float().mean(1)


def _logits(shares: Tensor) -> Tensor:
    return (shares + _SMOOTHING / shares.size(1)).log()
