"""One file's bytes."""

import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto import types_pb2 as types
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard_adapter.event_files import START, curve, encoded, event, framed, restart, scalars

from tlsync.adapters.tensorboard import reader, records
from tlsync.adapters.tensorboard.reading.events import parse
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.reader import Hints


def read(content, name="events.out.tfevents.1"):
    return reader.read(File.from_bytes(content, name), Hints())


def values(fragment):
    return {column.name: column.values.tolist() for column in fragment.columns}


def image(size):
    return Summary.Value(tag="samples", image=Summary.Image(encoded_image_string=bytes(size)))


def of_every_kind():
    return [
        event(0, *hparams_pb({"lr": 0.25, "layers": 3, "act": "gelu", "amp": True}).value),
        event(0, *text_pb("args/text_summary", json.dumps({"seed": 7, "lr": 1})).value),
        event(0, *text_pb("model_config", json.dumps({"seed": 0, "rope": {"base": 9}})).value),
        restart(0),
        scalars(0, {"hp_metric": -1}),
        scalars(0, {"Loss/train": 2.5, "größe": 0}),
        event(200, image(40), Summary.Value(tag="Loss/train", simple_value=1.5)),
        event(2**40, *scalar_pb("Loss/train", 0.5).value),
    ]


def test_scalars_params_and_what_is_left_out():
    [fragment] = read(encoded(of_every_kind()))
    assert values(fragment) == {"Loss/train": [2.5, 1.5, 0.5], "größe": [0]}
    assert fragment.columns[0].steps.tolist() == [0, 200, 2**40]
    assert fragment.columns[0].times.tolist() == [START + 6, START + 7, START + 8]
    assert json.dumps(fragment.params, sort_keys=True) == json.dumps(
        {"act": "gelu", "amp": True, "layers": 3, "lr": 0.25, "rope.base": 9, "seed": 7}
    )
    assert fragment.notes == ["only scalars are copied; left out: images"]


@pytest.mark.parametrize(
    "tensor",
    [
        {"dtype": types.DT_FLOAT, "float_val": [-3]},
        {"dtype": types.DT_FLOAT, "tensor_content": np.float32(-3).tobytes()},
        {"dtype": types.DT_DOUBLE, "double_val": [-3]},
        {"dtype": types.DT_DOUBLE, "tensor_content": np.float64(-3).tobytes()},
        {"dtype": types.DT_INT32, "int_val": [-3]},
        {"dtype": types.DT_INT64, "int64_val": [-3]},
        {"dtype": types.DT_INT64, "tensor_content": np.int64(-3).tobytes()},
        {"dtype": types.DT_HALF, "half_val": [0xC200]},
        {"dtype": types.DT_BFLOAT16, "half_val": [0xC040]},
    ],
)
def test_a_tensor_of_one_number_is_a_scalar(tensor):
    several = {key: value if key == "dtype" else value * 2 for key, value in tensor.items()}
    one = Summary.Value(tag="one", tensor=TensorProto(**tensor))
    two = Summary.Value(tag="two", tensor=TensorProto(**several))
    [fragment] = read(encoded([event(1, one, two)]))
    assert values(fragment) == {"one": [-3]}


def test_only_a_tags_first_value_names_its_plugin(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 50)
    first, later = (scalar_pb("weights", 1).value[0] for _ in range(2))
    first.metadata.plugin_data.plugin_name = "histograms"
    later.ClearField("metadata")
    [fragment] = read(encoded([event(0, first), *curve("loss", [0, 1]), event(1, later)]))
    assert values(fragment) == {"loss": [0.5, 1.5]}


def test_records_may_be_larger_than_a_block(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 64)
    [fragment] = read(encoded([*curve("a", [1]), event(1, image(3000)), *curve("a", [2])]))
    assert values(fragment) == {"a": [1.5, 2.5]}


def test_records_inside_a_record_are_not_read():
    inner = Summary.Audio(encoded_audio_string=encoded(curve("inner", [1, 2, 3])))
    outer = [*curve("a", [1]), event(1, Summary.Value(tag="clip", audio=inner)), *curve("a", [2])]
    untimed = framed(one.SerializeToString() for one in curve("a", [3, 4]))
    [fragment] = read(encoded(outer) + untimed)
    assert values(fragment) == {"a": [1.5, 2.5, 3.5, 4.5]}


def test_a_file_cut_anywhere_gives_its_whole_records():
    content = encoded(curve("loss", range(1, 4)))
    header, record = len(encoded([])), len(encoded(curve("loss", [1]))) - len(encoded([]))
    for size in range(header + record, len(content)):
        [fragment] = read(content[:size])
        assert len(fragment.columns[0]) == (size - header) // record
        assert bool(fragment.notes) == bool((size - header) % record)


def test_zeros_after_a_power_cut_are_no_error():
    [fragment] = read(encoded(curve("loss", [1, 2])) + bytes(4096))
    assert values(fragment) == {"loss": [1.5, 2.5]} and "cut off" in fragment.notes[0]


def test_a_flipped_bit_is_an_error_and_never_a_wrong_point():
    content = encoded(curve("loss", [1, 2, 3]))
    start, end = (len(encoded(curve("loss", steps))) for steps in ([1], [1, 2]))
    for at in range(start, end):
        damaged = bytearray(content)
        damaged[at] ^= 0x10
        fragments = read(bytes(damaged))
        in_length = at < start + records.HEADER_BYTES
        assert values(next(fragments)) == {"loss": [1.5] if in_length else [1.5, 3.5]}
        with pytest.raises(ReadError, match="corrupt"):
            next(fragments)


def test_sniffing_goes_by_content():
    assert reader.sniff(File.from_bytes(encoded([]), "renamed.bin"))
    assert not reader.sniff(File.from_bytes(framed([b"\n\x03abc"]), "train.tfrecord"))
    assert not reader.sniff(File.from_bytes(b"loss 0.5\n", "about-tfevents.txt"))
    with pytest.raises(NotALog, match="no scalars"):
        list(read(encoded([event(0, image(5))])))


def test_too_many_tags_are_refused(monkeypatch):
    monkeypatch.setattr("tlsync.adapters.bulk.growing.MAX_METRICS", 3)
    with pytest.raises(ReadError, match="limit of 3 distinct"):
        list(read(encoded([scalars(0, dict.fromkeys("abcd", 1))])))


PAYLOADS = [one.SerializeToString() for one in of_every_kind()]


@given(
    st.lists(st.tuples(st.sampled_from(PAYLOADS), st.integers(0, 150), st.binary(max_size=3))),
    st.integers(0, 40),
)
def test_mutated_events_end_in_a_result_or_a_clear_error(edits, cut):
    content = framed(old[:at] + new + old[at + len(new) :] for old, at, new in edits)
    assert not parse(io.BytesIO(content)).records.damaged
    with suppress(NotALog, ReadError):
        list(read(content[: len(content) - cut]))
