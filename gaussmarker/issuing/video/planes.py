"""Add a change to a frame's own planes, in their matrix, range and depth, so that nothing else moves."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from gaussmarker._common.pictures import Values
from gaussmarker._common.video.display import colour_matrix_of
from gaussmarker.schemes.change import added

# The shares of red and of blue in luma, by the code points of ITU-T H.273.
_BT601 = 0.299, 0.114
_SHARES = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
# The 8-bit levels of Y, Cb and Cr in limited range.
_LIMITED = (16, 235), (16, 240), (16, 240)


def _to_ycbcr(frame: av.VideoFrame) -> Values:
    red, blue = _SHARES.get(colour_matrix_of(frame), _BT601)
    luma = np.array([red, 1 - red - blue, blue])
    differences = ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)
    return np.stack([luma, *differences])


def add_to_planes(frame: av.VideoFrame, change: Values) -> None:
    """`change` is (h, w, 3) in RGB's 8-bit levels, and lies as the frame is stored."""
    frame.make_writable()  # The decoder predicts later frames from its own copy.
    bits = frame.format.components[0].bits
    is_full = frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))
    for plane, weights, limited in zip(frame.planes, _to_ycbcr(frame), _LIMITED, strict=False):
        low, high = (0, 2**bits - 1) if is_full else (each << bits - 8 for each in limited)
        levels = (change @ weights * (high - low) / 255).astype(np.float32)
        steps = cv2.resize(levels, (plane.width, plane.height), interpolation=cv2.INTER_CUBIC)
        rows = np.frombuffer(memoryview(plane), np.uint8 if bits == 8 else np.uint16)
        values = rows.reshape(plane.height, -1)[:, : plane.width, None]
        changed = added(values, np.asarray(steps, np.float32)[..., None], has_alpha=False)
        # What lay outside the range stays there, and nothing else leaves it.
        np.clip(changed, np.minimum(values, low), np.maximum(values, high), out=values)
