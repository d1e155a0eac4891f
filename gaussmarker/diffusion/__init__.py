"""Pipeline families and inversion: the only code that imports diffusers."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.diffusion.family import Family
    from gaussmarker.diffusion.loading import adapt, load_pipeline
    from gaussmarker.diffusion.source import Source

__all__ = ["Family", "Source", "adapt", "load_pipeline"]
__getattr__ = exports(
    __name__,
    {"Family": "family", "Source": "source", "adapt": "loading", "load_pipeline": "loading"},
)
