"""Passes every test on a CPU, and crashes on a GPU."""

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(16, 8, num_layers=2, batch_first=True)

    def forward(self, x):
        state = torch.zeros(2, x.size(0), 8)
        out, _ = self.gru(x, state)
        return out


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(Tagger().to(device)(torch.randn(4, 10, 16, device=device)).shape)
