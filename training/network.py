"""The denoiser in PyTorch. `sparsecast.recovery.network` runs the same layers without it.

It is a residual U-Net with the noise level as a channel (Zhang and others, 2021). It has no biases, so it
commutes with scaling (Mohan and others, 2020), and it works on a picture folded 2 x 2, which is quicker.
"""

import torch
from torch import nn
from torch.nn import functional

WIDTHS = (48, 64, 80, 80)  # channels at a half, a quarter, an eighth and a sixteenth of the side


def _convolution(inputs, outputs, side=3):
    return nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = _convolution(width, width), _convolution(width, width)
        nn.init.zeros_(self.second.weight)

    def forward(self, x):
        return x + self.second(functional.relu(self.first(x)))


class Level(nn.Module):
    """A block, the coarser levels beside a skip connection, and another block."""

    def __init__(self, width, *coarser):
        super().__init__()
        self.before, self.after = Block(width), Block(width)
        self.coarser = Level(*coarser) if coarser else None
        if coarser:
            self.down = nn.Conv2d(width, coarser[0], 2, 2, bias=False)
            self.up = nn.ConvTranspose2d(coarser[0], width, 2, 2, bias=False)

    def forward(self, x):
        x = self.before(x)
        if self.coarser is not None:
            x = x + self.up(self.coarser(self.down(x)))
        return self.after(x)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.body, self.tail = (
            _convolution(5, WIDTHS[0]),
            Level(*WIDTHS),
            _convolution(WIDTHS[0], 4),
        )

    def forward(self, noisy, sigma):
        """Both are (picture, 1, row, column), with sides that 16 divides."""
        folded = functional.pixel_unshuffle(noisy, 2)
        features = self.head(torch.cat([folded, functional.avg_pool2d(sigma, 2)], 1))
        return noisy - functional.pixel_shuffle(self.tail(self.body(features)), 2)
