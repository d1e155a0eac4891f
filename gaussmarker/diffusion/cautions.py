"""Warnings about what may weaken a mark, or make it harder to find."""

import warnings
from collections.abc import Iterable


class MarkWarning(UserWarning):
    """Something was replaced or is untested. The message is one sentence."""


class Cautions:
    """Gives each warning once. Python's own memory of them is wiped whenever a filter changes."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def give(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._given:
                warnings.warn(message, MarkWarning, stacklevel=3)
                self._given.add(message)
