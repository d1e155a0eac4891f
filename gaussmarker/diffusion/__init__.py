"""Pipeline families and inversion: the only code that imports diffusers."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.diffusion.family import Family
    from gaussmarker.diffusion.loading import adapt, load_pipeline

__all__ = ["Family", "adapt", "load_pipeline"]
__getattr__ = exports(
    __name__, {"Family": "family", "adapt": "loading", "load_pipeline": "loading"}
)
