"""Trains the denoiser from a seed, on a GPU if there is one, and writes its weights."""

import argparse
import math
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch

from . import pictures
from .network import Network

WEIGHTS = Path(__file__).parent.parent / "src/sparsecast/recovery/network.npz"
_CROP = 64
_SIGMAS = (0.004, 0.7)  # of the range of grey: from 8-bit rounding to the first step at a rate of 0.1
_UNEVEN_SHARE, _UNEVENNESS = 0.3, 2.5
_LEARNING_RATE, _WARM_UP, _DECAY, _CLIP = 1.2e-3, 300, 0.02, 1.0


def batch(pool, size):
    """Crops that are flipped, turned, scaled and shifted in level, with their noisy copies and deviations."""
    rand = partial(torch.rand, size, 1, 1, device=pool.device)
    steps = torch.arange(_CROP, device=pool.device)
    rows, columns = (
        (rand() * (pictures.SIDE - _CROP + 1)).long() + torch.where(rand() < 0.5, own, own.flip(0, 1))
        for own in (steps[:, None], steps[None])
    )
    clean = pool[(rand() * len(pool)).long(), rows, columns].float()
    clean = torch.where(rand() < 0.5, clean, clean.mT)
    # A crop's level is about that of its picture less the mean. Half are negatives, as scans' parts may be.
    clean = ((clean - 0.2 - 0.5 * rand()) * torch.where(rand() < 0.5, 1, -1))[:, None]
    sigma = _SIGMAS[0] * (_SIGMAS[1] / _SIGMAS[0]) ** ((rand() + rand()) * 0.65 - 0.1).clamp(0, 1)
    # The tiles of a block camera differ in their noise, so a share of the crops has four levels.
    unevenness = _UNEVENNESS * (rand() < _UNEVEN_SHARE)
    below, right = steps[:, None] > rand() * _CROP, steps[None] > rand() * _CROP
    levels = sum((rand() - 0.5) * own for own in (below, right, below ^ right))
    sigma = (sigma * torch.exp(unevenness * levels))[:, None]
    return clean, clean + sigma * torch.randn_like(clean), sigma


def loss(network, clean, noisy, sigma):
    """The mean error in nepers, so that every picture and noise level counts alike."""
    with torch.autocast("cuda", torch.float16, enabled=clean.is_cuda):
        estimate = network(noisy, sigma)
    errors = ((estimate - clean) / sigma).square().mean((1, 2, 3))
    return torch.log(errors + 0.02).mean()  # the floor keeps empty skies from ruling


def train(pool, steps, size):
    network = Network().to(pool.device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, (0.9, 0.99), 1e-8, _DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / _WARM_UP) * math.cos(math.pi / 2 * step / steps) ** 2
    )
    scaler, began, running = torch.amp.GradScaler(enabled=pool.is_cuda), time.monotonic(), 0
    for step in range(1, steps + 1):
        value = loss(network, *batch(pool, size))
        optimiser.zero_grad()
        scaler.scale(value).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(network.parameters(), _CLIP)
        scaler.step(optimiser)
        scaler.update()
        schedule.step()
        running += value.detach()
        if step % (every := max(steps // 20, 1)) == 0:
            level_db, running = 10 / math.log(10) * float(running) / every, 0
            print(
                f"step {step}: {level_db:.2f} dB of the noise, {time.monotonic() - began:.0f} s", flush=True
            )
    return network


def main():
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("photographs", type=Path, help="a folder that holds those of photographs.txt")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=28_000)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--pictures", type=int, default=5000)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    with ProcessPoolExecutor() as workers:
        draw = partial(pictures.picture, photographs=pictures.listed(options.photographs))
        pool = np.stack(
            list(workers.map(draw, [(options.seed, k) for k in range(options.pictures)], chunksize=50))
        )
    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = train(torch.from_numpy(pool).to(device), options.steps, options.batch)
    weights = {name: own.cpu().numpy().astype(np.float16) for name, own in network.state_dict().items()}
    np.savez_compressed(options.out, **weights)


if __name__ == "__main__":
    main()
