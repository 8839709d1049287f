# SPDX-License-Identifier: MIT
"""Trains a Fourier (KAN) network in PyTorch, and evaluates it on the device."""

import torch
from torch import nn

from qrt.torch import KANLayer, compare

STEPS = 600


def sample(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Points of a square, and exp(sin(pi x) + y^2) at each."""
    points = torch.rand(count, 2) * 2 - 1
    return points, torch.exp(torch.sin(torch.pi * points[:, :1]) + points[:, 1:] ** 2)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the network is too small for more
    model = nn.Sequential(KANLayer(2, 12, frequencies=3), KANLayer(12, 1, frequencies=3))

    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        points, values = sample(256)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(points), values).backward()
        optimizer.step()
        schedule.step()

    points, values = sample(2000)
    with torch.no_grad():
        for place, training in [("in PyTorch", True), ("on the device", False)]:
            error = model.train(training)(points).dist(values) / values.norm()
            print(f"relative RMS error on new points, {place}: {error:.2%}")
    print(compare(model, points))


if __name__ == "__main__":
    main()
