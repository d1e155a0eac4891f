"""Marking a finished picture."""

from typing import Any

from gaussmarker import ImageError, Marker
from gaussmarker._common.images import ImageSource
from gaussmarker.issuing.results import Issued


def mark_picture(marker: Marker, picture: ImageSource, **options: Any) -> Issued:
    """The file that was checked, signed and recorded. `options` are those of `Marker.mark`."""
    [made] = marker.mark([picture], **options)
    if made.payload is None:  # An unmarked copy would pass for a marked one.
        raise ImageError("its mark cannot be read; use a more detailed picture", action="mark")
    return made
