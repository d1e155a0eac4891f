import hashlib
from pathlib import Path

import pytest
import torch

from gaussmarker import Key

DDPM = "google/ddpm-cifar10-32"
GOLDEN = Path(__file__).parent / "golden"


def key_number(number, **settings):
    return Key(secret=hashlib.sha256(f"test key {number}".encode()).digest(), **settings)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def gaussian(*shape, seed=0):
    return torch.randn(shape, generator=seeded(seed))


def shared(name):
    """Reference data that is not ours to ship."""
    path = Path(__file__).parents[2] / "shared" / name
    if not path.exists():
        pytest.skip(f"the reference data {name} is not beside this checkout")
    return path
