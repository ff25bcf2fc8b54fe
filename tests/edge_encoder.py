"""An encoder as a user would write it, which reads only the edge features."""

from torch import nn


class OwnEncoder(nn.Linear):
    def __init__(self, in_channels: int, widths: list[int]) -> None:
        super().__init__(3, widths[0])
        self.out_channels = widths[0]

    def forward(self, x, edge_index, edge_weight=None, edge_attr=None):
        summed = x.new_zeros(len(x), 3).index_add(0, edge_index[1], edge_attr)
        return super().forward(summed)
