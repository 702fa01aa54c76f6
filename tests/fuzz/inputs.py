"""What the fuzz tests share: their size, their awkward text, and what counts as a clear refusal."""

import time
from contextlib import contextmanager

from hypothesis import settings
from hypothesis import strategies as st

from headrace.errors import InvalidArgument

_LONG = settings.get_profile("long")
fuzz = (
    _LONG
    if settings.get_current_profile_name() == "long"
    else settings(_LONG, max_examples=40, derandomize=True)
)

# With lone surrogates, which is how undecodable bytes in arguments, variables and headers arrive.
TEXT = st.lists(st.characters() | st.sampled_from("\0\n \udcff²٣İ"), max_size=12).map("".join)
WIRE_TEXT = st.text(max_size=30)
NUMBERS = st.sampled_from(
    ["0", "1", "7", "59", "60", "-1", "1e9", "9" * 15, "9" * 5000, "nan", "٣", "²", "1_0"]
)


def made_of(*words, most=8):
    """Text that is nearly right, and sometimes very long."""
    word = st.sampled_from(words)
    nearly = st.lists(word | NUMBERS, max_size=most) | st.lists(word | TEXT, max_size=most)
    pieces = nearly.map("".join)
    return pieces | st.builds(lambda piece, end: piece[:20] * 5000 + end, pieces, TEXT) | TEXT


@contextmanager
def refusing(error=InvalidArgument):
    """Lets only this error out of the code inside, and only with a message that can be shown and sent.

    The bound is on this thread's CPU time, and far above the usual: it is there to catch a search that explodes.
    """
    start = time.thread_time()
    try:
        yield
    except error as refusal:
        assert 20 < len(str(refusal).encode()) < 4000
    assert time.thread_time() - start < 5
