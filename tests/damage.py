"""What disks, transfers and editors do to a file, as a hypothesis strategy."""

from hypothesis import strategies as st

_PIECES = st.binary(max_size=3) | st.sampled_from([bytes([byte]) for byte in b'\n\r",:{}[]0-e. '])


@st.composite
def damaged(draw, whole):
    """The bytes cut short, with one bit flipped, with a piece in place of another, or all new."""
    # Hypothesis favours small integers, which would leave the end of the file alone.
    place = draw(st.randoms(use_true_random=True)).randrange(len(whole))
    before, after = whole[:place], whole[place:]
    return draw(
        st.just(before)
        | st.integers(0, 7).map(lambda bit: before + bytes([after[0] ^ 1 << bit]) + after[1:])
        | st.builds(lambda new, lost: before + new + after[lost:], _PIECES, st.integers(0, 12))
        | st.binary()
    )
