import pytest

from tlsync.files.pasted import without_ansi, without_frame

LOG = ["Loading the data", "step 5 | loss 0.9", "", "step 10 | loss 0.8", "step 15 | loss 0.7"]


def joined(lines):
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.mark.parametrize("frame", ["| {1} | |", "{0:6}\t{1}", "{0} {1}", "{0:3} | {1}", "{0}:{1}"])
def test_a_frame_is_removed(frame):
    framed = joined(frame.format(number, line) for number, line in enumerate(LOG, 98))
    assert without_frame(framed) == joined(LOG)


@pytest.mark.parametrize(
    "lines",
    [
        LOG,
        ["| step | loss | val |", "| 1 | 0.9 | |", "| 2 | 0.8 | |", "| 3 | 0.7 | |"],
        ["step loss", "1 0.9", "2 nan", "3 0.7", "4 0.6"],
        ["1 loss=0.9", "2 loss=0.8", "2 saved", "3 loss=0.7"],
        ["1", "2", "3", "4", "5", "6", *LOG],
        ["10:15:01 start", "11:15:01 step 1", "12:15:01 step 2"],
    ],
    ids=["plain", "boxed table", "step column", "steps and prose", "numbers above", "clock"],
)
def test_anything_else_is_left_as_it_is(lines):
    assert without_frame(joined(lines)) == joined(lines)


def test_escape_codes_are_removed():
    assert without_ansi(b"\x1b[1;32mloss\x1b[0m 1\x1b[A\x1b]0;title\x07\x1b(B") == b"loss 1"
