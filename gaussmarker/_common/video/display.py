"""Decoded frames as a player shows them: upright, with square pixels, in standard range RGB."""

from fractions import Fraction
from typing import TypeVar

import av
import numpy as np
from av.filter import Graph
from numpy.typing import NDArray

from gaussmarker._common.colours import HLG, PQ
from gaussmarker.errors import ImageError

Pixels = NDArray[np.uint8]
Number = TypeVar("Number", bound=np.generic)

# Code points of ITU-T H.273.
_BT709, _UNSPECIFIED, _BT2020 = 1, 2, 9
_LOG_CURVES, _BT2020_CONSTANT = (9, 10), 10
# The signal from which highlights are compressed, and that of reference white (203 nits).
_SHOULDER = {PQ: (0.45, 0.58), HLG: (0.55, 0.75)}


class Display:
    """A player's screen. It keeps its filters while it can, since a tone map takes seconds to build.

    Attributes:
        matrix: (3, 3) the display matrix of the stream that it last showed.
    """

    def __init__(self, longest_side: int) -> None:
        self._longest_side = longest_side
        self._format: object = None
        self._graph = Graph()
        self._stream: av.VideoStream | None = None
        self.matrix: NDArray[np.int32]

    def show(self, frame: av.VideoFrame, stream: av.VideoStream) -> Pixels:
        if stream is not self._stream:
            # Once only: reading side data ties the frame into a cycle, which delays its release.
            matrix = frame.side_data.get("DISPLAYMATRIX")
            levels = (
                np.eye(3, dtype=np.int32) if matrix is None else np.frombuffer(matrix, np.int32)
            )
            self._stream, self.matrix = stream, levels.reshape(3, 3).copy()
        _retag(frame)
        filters = _filters(frame, stream.sample_aspect_ratio or Fraction(1), self._longest_side)
        format = frame.width, frame.height, frame.format.name, filters
        try:
            if format != self._format:
                self._format, self._graph = format, _graph(frame, filters)
            self._graph.vpush(frame)
            return self._upright(np.asarray(self._graph.vpull().to_ndarray(), np.uint8))
        except (av.FFmpegError, OSError) as error:
            cause = f"FFmpeg cannot turn its colours into RGB ({error.strerror})"
            name = stream.container.name.removeprefix("file:")
            raise ImageError(f"{cause}; convert it to H.264 in BT.709", name) from None

    def _upright(self, pixels: Pixels) -> Pixels:
        """Apply the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
        swaps, flipped = self._turn()
        return np.ascontiguousarray(np.flip(pixels.swapaxes(0, 1) if swaps else pixels, flipped))

    def as_stored(self, upright: NDArray[Number]) -> NDArray[Number]:
        """Undo the display matrix."""
        swaps, flipped = self._turn()
        values = np.flip(upright, flipped)
        return values.swapaxes(0, 1) if swaps else values

    def _turn(self) -> tuple[bool, tuple[int, ...]]:
        """Whether the matrix swaps rows and columns, and then the axes that it reverses."""
        (a, b), (c, d) = self.matrix[:2, :2].tolist()
        swaps = abs(b) > abs(a)
        steps = (b, c) if swaps else (d, a)
        return swaps, tuple(axis for axis, step in enumerate(steps) if step < 0)


def colour_matrix_of(frame: av.VideoFrame) -> int:
    """Its code point, or the one that players assume of high definition."""
    is_high_definition = frame.width >= 1280 or frame.height > 576
    if frame.colorspace == _UNSPECIFIED and is_high_definition:
        return _BT709
    return frame.colorspace


def _retag(frame: av.VideoFrame) -> None:
    """Replace tags that FFmpeg's scaler refuses. A log curve is shown flat, as players show it."""
    if frame.color_trc in _LOG_CURVES:
        frame.color_trc = _UNSPECIFIED
    if frame.colorspace == _BT2020_CONSTANT:
        frame.colorspace = _BT2020


def _filters(
    frame: av.VideoFrame, pixel_aspect: Fraction, longest_side: int
) -> list[tuple[str, str]]:
    width = float(frame.width * pixel_aspect)
    zoom = min(1, longest_side / max(width, frame.height))
    scale = f"w={max(1, round(width * zoom))}:h={max(1, round(frame.height * zoom))}"
    filters = [("field", "top")] if frame.interlaced_frame else []
    if frame.color_trc in _SHOULDER:
        filters.append(("lutyuv", _roll_off(*_SHOULDER[frame.color_trc])))
    if frame.color_trc in _SHOULDER or frame.color_primaries == _BT2020:
        scale += ":out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric"
    elif colour_matrix_of(frame) != frame.colorspace:
        scale += ":in_color_matrix=bt709"
    return [*filters, ("scale", scale), ("format", "rgb24")]


def _roll_off(knee: float, white: float) -> str:
    """Bend luma above the knee so that it nears white, at which the conversion would clip it.

    FFmpeg's own perceptual intent dims the whole picture to leave room for 10,000 nits.
    """
    start, room = f"(minval+{knee}*(maxval-minval))", f"({white - knee}*(maxval-minval))"
    return f"y=min(val,{start})+{room}*tanh(max(val-{start},0)/{room})"


def _graph(frame: av.VideoFrame, filters: list[tuple[str, str]]) -> Graph:
    graph = Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
    )
    nodes = [graph.add(name, options) for name, options in filters]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    return graph
