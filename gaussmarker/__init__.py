"""Watermark a diffusion model's images in their initial noise, and find the mark again."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.bench.runner import run_bench
    from gaussmarker.errors import ImageError, KeyFileError, ModelError, RestorerError, UserError
    from gaussmarker.keys import Key
    from gaussmarker.marker import Marker
    from gaussmarker.noise import detect, embed
    from gaussmarker.paper.importing import import_key
    from gaussmarker.schemes.results import Pose, Reading
    from gaussmarker.training import train

__all__ = [
    "ImageError",
    "Key",
    "KeyFileError",
    "Marker",
    "ModelError",
    "Pose",
    "Reading",
    "RestorerError",
    "UserError",
    "detect",
    "embed",
    "import_key",
    "run_bench",
    "train",
]
__getattr__ = exports(
    __name__,
    {
        "ImageError": "errors",
        "Key": "keys",
        "KeyFileError": "errors",
        "Marker": "marker",
        "ModelError": "errors",
        "Pose": "schemes.results",
        "Reading": "schemes.results",
        "RestorerError": "errors",
        "UserError": "errors",
        "detect": "noise",
        "embed": "noise",
        "import_key": "paper.importing",
        "run_bench": "bench.runner",
        "train": "training",
    },
)
