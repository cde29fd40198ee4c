"""Networks that a user might write, for plain games."""

import numpy as np
import torch
from torch import nn


def deep(observations, actions):
    layers = nn.Linear(observations.n, 8), nn.LayerNorm(8), nn.Dropout(), nn.Linear(8, actions.n)
    layers[0].bias.requires_grad = False
    return nn.Sequential(*layers)


class Branching(nn.Linear):
    """`vmap` cannot follow a branch on a tensor's value."""

    def __init__(self, observations, actions):
        super().__init__(observations.n, actions.n)

    def forward(self, rows):
        return super().forward(rows) if self.bias.sum() > -1e9 else rows


class Scaled(Branching):
    """A stack would give every run the scale of the first."""

    def __init__(self, observations, actions):
        super().__init__(observations, actions)
        self.scale = 1 + np.random.random()

    def forward(self, rows):
        return nn.Linear.forward(self, rows) * self.scale


class Masked(Branching):
    def forward(self, rows):
        last = torch.arange(self.out_features) == self.out_features - 1
        return nn.Linear.forward(self, rows).masked_fill(last, -torch.inf)


class Mixing(Branching):
    def forward(self, rows):
        return super().forward(rows - rows.mean(0))
