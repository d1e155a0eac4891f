"""Version 1 of the `pilot` mark on 4×64×64 noise: survival, and Gaussian statistics.

python -m benchmarks.pilot_noise
"""

import kornia
import scipy.stats
import torch

from gaussmarker import Key, detect, embed
from gaussmarker._common import terminal

SHAPE = 4, 64, 64


def survival(keys: int = 4, count: int = 50) -> None:
    detected = read = wrong = 0
    for _ in range(keys):
        key = Key.generate()
        marked = embed(torch.randn(count, *SHAPE), key)
        zoom = (1 + 0.2 * torch.rand(count, 1)).expand(-1, 2)
        warped = kornia.geometry.Affine(360 * torch.rand(count), scale_factor=zoom)(marked.noise)
        signs = ((warped > 0) ^ (torch.rand_like(warped) < 0.35)) * 2.0 - 1
        for reading, payload in zip(detect(signs, key), marked.payloads, strict=True):
            detected += reading.marked
            read += reading.payload == payload
            wrong += reading.payload not in (None, payload)
    print(
        f"Rotated, zoomed, signs with 35% flipped: of {keys * count}, "
        f"{detected} detected, {read} serials read, {wrong} wrong."
    )


def statistics() -> None:
    plain = torch.randn(256, *SHAPE)
    frequency = torch.fft.fftfreq(64, 1 / 64)
    ring = torch.hypot(frequency[:, None], frequency).long().flatten() // 4
    rows = []
    for name, noise in ("plain", plain), ("marked", embed(plain, Key.generate()).noise):
        power = torch.fft.fft2(noise, norm="ortho").abs().square().mean((0, 1)).flatten()
        rings = ring.bincount(power) / ring.bincount()
        kurtosis = scipy.stats.kurtosis(noise.flatten().double())
        tail = (noise.abs() > 3).float().mean()
        figures = noise.mean(), noise.var(), kurtosis, tail, rings.min(), rings.max()
        rows.append([name, *(f"{figure:.4f}" for figure in figures)])
    headers = ["Noise", "mean", "variance", "excess kurtosis", "beyond 3", "ring power from", "to"]
    terminal.print_table(headers, rows)


if __name__ == "__main__":
    survival()
    statistics()
