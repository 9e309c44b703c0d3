"""The arguments that a script printed before it trained."""

from tlsync.files.pasted import without_ansi
from tlsync.model import Param

# Arguments are printed as a script starts, or just before it trains.
WINDOW_BYTES = 512 * 1024
# Every dump holds one of these, in its heading or among its keys.
_WORDS = (
    b"arg",
    b"namespace(",
    b"config",
    b"cfg",
    b"param",
    b"opt",
    b"setting",
    b"batch_size",
    b"seed",
)
# `pprint` has no heading, and its first line may have none of the words.
_CUES = (*_WORDS, b",\n '", b"': {'")


def printed_params(text: bytes) -> dict[str, Param]:
    """The params in `text`, which is what a log holds before one training's first record."""
    if len(text) > 2 * WINDOW_BYTES:
        start, end = text[:WINDOW_BYTES], text[-WINDOW_BYTES:]
        text = start.rpartition(b"\n")[0] + b"\n\n" + end.partition(b"\n")[2]
    text = without_ansi(text).replace(b"\r", b"\n")
    cued = _lines_with_cues(text.lower())
    if not cued:
        return {}
    from tlsync.adapters.params.dumps import read_dumps

    return read_dumps(text.decode(errors="replace"), cued)


def _lines_with_cues(lowered: bytes) -> list[int]:
    ends = set()
    for cue in _CUES:
        at = lowered.find(cue)
        while at >= 0:
            end = lowered.find(b"\n", at) % (len(lowered) + 1)
            ends.add(end)
            at = lowered.find(cue, end)
    numbers, number, previous = [], 0, 0
    for end in sorted(ends):
        number += lowered.count(b"\n", previous, end)
        numbers.append(number)
        previous = end
    return numbers
