"""What choosing, asking and scoring must all assume of a shot."""

from typing import Literal

FrameType = Literal["main", "neutral"]

# In a scene. The verdict's tolerance for lucky guesses holds for this many tries at one.
MAX_SHOTS = 5
LONGEST_SIDE = 1280  # pixels
