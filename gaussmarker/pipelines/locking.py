"""A latent pipeline in our keeping: one thread uses it at a time, and its text encoders may come late."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from gaussmarker._common.devices import enough_memory

Embedding = dict[str, Tensor]

# Pipelines are not thread-safe: offloading moves their networks, and SDXL recasts its VAE. The lock
# goes with the denoiser, since several markers may share one.
_LOCKS: WeakKeyDictionary[torch.nn.Module, threading.RLock] = WeakKeyDictionary()


class TextEncoderLoader(Protocol):
    """Where a pipeline that was loaded without its text encoders came from."""

    def with_text(self, pipe: Any) -> Any:
        """The whole pipeline, sharing the networks that are loaded already."""

    def recall(self) -> Embedding | None:
        """The empty prompt's embedding, if it was ever remembered."""

    def remember(self, embedding: Embedding) -> None: ...


class LockedPipeline:
    def __init__(
        self, pipe: Any, denoiser: torch.nn.Module, origin: TextEncoderLoader | None
    ) -> None:
        self.pipe, self._origin = pipe, origin
        self.lock = _LOCKS.setdefault(denoiser, threading.RLock())
        self._lacks_text = origin is not None
        self._empty: Embedding | None = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have the networks to this thread alone, and leave offloaded ones offloaded.

        SDXL widens a float16 VAE to use it, and would leave it so if that ran out of memory.
        """
        with self.lock, torch.no_grad(), enough_memory():
            vae: Any = getattr(self.pipe, "vae", None)
            dtype = getattr(vae, "dtype", None)
            try:
                yield
            finally:
                if dtype and vae.dtype != dtype:
                    vae.to(dtype)
                if hasattr(self.pipe, "maybe_free_model_hooks"):  # A modular one has none.
                    self.pipe.maybe_free_model_hooks()

    def whole(self) -> Any:
        """The pipeline with its text encoders. Call it within a turn."""
        if self._origin and self._lacks_text:
            self.pipe, self._lacks_text = self._origin.with_text(self.pipe), False
        return self.pipe

    def empty_prompt(self, embed: Callable[[], Embedding]) -> Embedding:
        """The empty prompt's embedding, made only if it is not remembered. Call it within a turn."""
        if self._empty is None and self._origin:
            self._empty = self._origin.recall()
        if self._empty is None:
            self.whole()
            self._empty = embed()
            if self._origin:
                self._origin.remember(self._empty)
        return self._empty
