"""The kinds of file that hold the scheme's restorers, and those of version 1 that ship."""

from pathlib import Path

from gaussmarker._common import weights

VERSION_1_KIND, VERSION_2_KIND = "pilot restorer", "pilot restorer for version 2"
PAIR_KIND = "pilot embedder and restorer"
SHIPPED = {"google/ddpm-cifar10-32": "ddpm-cifar10-32.safetensors"}


def shipped(model: str) -> Path | None:
    """The file of the version 1 restorer that comes with the package, if the model has one."""
    return weights.shipped(SHIPPED[model]) if model in SHIPPED else None
