"""Stand-ins for sets of PyTorch Geometric, on which some runs in released/ were trained."""

import torch
from torch_geometric.data import Data, InMemoryDataset

NODES = torch.arange(40)


class Rings(InMemoryDataset):
    """Small weights, typed edges, masks that overlap, and a class that is in no mask."""

    def __init__(self, types=2):
        super().__init__()
        sources = NODES.repeat(2)
        steps = torch.tensor([1, 7]).repeat_interleave(len(NODES))
        graph = Data(
            x=torch.stack([NODES.sin(), NODES.cos()], dim=1),
            y=torch.where(NODES < 36, NODES % 2, 2),
            edge_index=torch.stack([sources, (sources + steps) % len(NODES)]),
            edge_type=(sources // 3 + steps) % types,
            edge_weight=(1 + sources % 4) / 100,
            edge_attr=(sources / 40)[:, None],
            train_mask=NODES < 20,
            val_mask=(NODES >= 18) & (NODES < 28),
            test_mask=(NODES >= 28) & (NODES < 36),
        )
        self.data, self.slices = self.collate([graph])
