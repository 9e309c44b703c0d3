"""Properties: what is printed is read back, and damaged input never crashes."""

import contextlib

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from text_logs import SAMPLES, fragments, only, points

from tlsync.adapters.text.shapes import shaped
from tlsync.adapters.text.tokens import by_field, by_line
from tlsync.errors import NotALog, ReadError

TEXTS = [path.read_bytes() for path in SAMPLES]
SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\n\r\t :=/|[](),.-e9\xff"),
    *(b"nan", b"-inf", b"1e999", b"9" * 30, b"1.2.3", b"Epoch 0", b"step -1", b"0/0"),
    "\U000f0001".encode(),
    "█".encode()[:2],
]


@st.composite
def damaged(draw):
    text = draw(st.sampled_from(TEXTS)) + draw(st.sampled_from([b"", *TEXTS]))
    for _ in range(draw(st.integers(1, 6))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(SPLINTERS)) + text[at + draw(st.integers(0, 12)) :]
    return text[: draw(st.integers(len(text) // 2, len(text)))]


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(damaged(), st.booleans())
def test_damaged_logs_give_sound_columns_or_a_clear_error(text, live):
    with contextlib.suppress(NotALog, ReadError):
        for fragment in fragments(text, live=live):
            for column in fragment.columns:
                assert len(column.steps) == len(column.values)
                assert column.times is None or len(column.times) == len(column.steps)
                assert (np.diff(column.steps) > 0).all()


@settings(max_examples=60)
@given(
    st.lists(st.floats(), min_size=2, max_size=8),
    st.sampled_from(["{!r}", "{:.4f}", "{:12.3e}", "{:+.2E}", "{:g}"]),
    st.sampled_from([": ", "=", " ", " = ", ":"]),
    st.sampled_from([" ", ", ", " | ", "\t", " - "]),
)
def test_values_are_read_as_printed(values, form, joint, gap):
    printed = [form.format(value) for value in values]
    text = "".join(
        gap.join((f"step{joint}{step}", f"loss{joint}{value}", f"top5{joint}0.5")) + "\n"
        for step, value in enumerate(printed)
    )
    read = points(only(text))
    np.testing.assert_array_equal(list(read["train/loss"].values()), list(map(float, printed)))
    assert read["train/top5"] == dict.fromkeys(range(len(values)), 0.5)


@given(damaged())
@example(b" loss 0.5 step 1 loss 0.5")
def test_a_line_cut_into_fields_has_the_shape_and_numbers_of_the_whole(text):
    lines, fields = by_line(text + b"\n"), by_field(text + b"\n")
    joined = fields.joined(fields.lines[:-1], fields.lines[1:])
    assert joined.to_pylist() == [lines.texts[kind] for kind in lines.kind_of]
    np.testing.assert_array_equal(fields.edges, lines.edges)


def numbers_of(piece):
    return {number for line in range(len(piece.shape_of)) for number in piece.spelled(line)}


@given(
    st.lists(st.sampled_from([*"\n\r =:,/[]-'a", "step", "loss", "val_", "1", "2.5"]), max_size=40)
)
def test_folding_keeps_every_number_in_a_slot(words):
    numbered = (word.replace("1", str(place)) for place, word in enumerate(words))
    block = "".join(numbered).encode() + b"\n"
    whole, folded = shaped(block), shaped(block, fold=True)
    assert numbers_of(folded) == numbers_of(whole)
