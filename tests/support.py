import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from gaussmarker import Key

DDPM = "google/ddpm-cifar10-32"
LATENT = str(Path(__file__).parents[1] / "data" / "small-latent")
SHARED = Path(__file__).parents[2] / "shared"
GOLDEN = Path(__file__).parent / "golden"


def key_number(number, **settings):
    return Key(secret=hashlib.sha256(f"test key {number}".encode()).digest(), **settings)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def gaussian(*shape, seed=0):
    return torch.randn(shape, generator=seeded(seed))


def program(name):
    return str(Path(sys.executable).with_name(name))


def help_and_imports(name, subcommand):
    """What an installed command prints for --help, and the modules that it imports to do so."""
    arguments = [sys.executable, "-X", "importtime", program(name), subcommand, "--help"]
    shown = subprocess.run(arguments, capture_output=True, text=True, check=True)
    return shown.stdout, {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}


def shared(name):
    """Reference data that is not ours to ship."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"the reference data {name} is not beside this checkout")
    return path
