"""Ground truth: fine-tune a model on a random half of some works, then audit them all."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.experiment.running import run_experiment

__all__ = ["run_experiment"]
__getattr__ = exports(__name__, {"run_experiment": "running"})
