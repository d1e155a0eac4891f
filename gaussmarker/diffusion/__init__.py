"""Pipeline families and inversion: the only code that imports diffusers."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.diffusion.cautions import MarkWarning
    from gaussmarker.diffusion.family import Family
    from gaussmarker.diffusion.loading import load_pipeline
    from gaussmarker.diffusion.rulings import adapt
    from gaussmarker.diffusion.source import Source

__all__ = ["Family", "MarkWarning", "Source", "adapt", "load_pipeline"]
__getattr__ = exports(
    __name__,
    {
        "Family": "family",
        "MarkWarning": "cautions",
        "Source": "source",
        "adapt": "rulings",
        "load_pipeline": "loading",
    },
)
