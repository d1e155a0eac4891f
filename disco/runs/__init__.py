"""A run: a versioned folder that holds an audit whole, and is scored again without the model."""

from disco.runs.folder import Run
from disco.runs.manifest import Settings, Shown

__all__ = ["Run", "Settings", "Shown"]
