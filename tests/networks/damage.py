"""A strategy for fuzzing a parser with damaged copies of a good file."""

from hypothesis import strategies as st

_PIECES = st.binary(max_size=4) | st.text("0159CDR,./:- \n", max_size=20).flatmap(
    lambda text: st.sampled_from([text.encode(), text.encode("cp500")])
)


@st.composite
def damaged(draw, data):
    """Mostly overwrites, which keep the framing and so reach the fields; also insertions, deletions and cuts."""
    spots = draw(st.randoms(use_true_random=False))
    for _ in range(draw(st.integers(1, 4))):
        at, piece = spots.randrange(len(data) + 1), draw(_PIECES)
        removed = draw(st.sampled_from([len(piece)] * 6 + [0, 7, len(data)]))
        data = data[:at] + piece + data[at + removed :]
    return data
