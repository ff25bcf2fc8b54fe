name: sage
_target_: torch_geometric.nn.GraphSAGE
hidden_channels: 256
out_channels: 128
num_layers: 2
dropout: 0.0
