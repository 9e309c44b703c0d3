import pytest
from s3_server import s3_server
from tensorboard_adapter.sink_cases import pairs, ramp, write

from tlsync.adapters.tensorboard.sink import TensorBoardSink


@pytest.mark.slow
def test_a_bucket_takes_new_grown_and_replaced_runs():
    with s3_server() as store:
        sink = TensorBoardSink("s3://bucket/boards/")
        assert sink.runs() == [] and not store.find("bucket")
        for name in "a/b", "a", "a":
            stored = write(sink, {"loss": ramp(0, 5)}, name)
        write(sink, {"loss": ramp(5, 9)}, target=stored)
        assert pairs(sink.read(stored)) == pairs({"loss": ramp(0, 9)})

        new = write(sink, {"loss": ramp(0, 3, 7)}, replaces=[stored])
        assert pairs(sink.read_as_viewer(new)) == pairs({"loss": ramp(0, 3, 7)})
        assert [run.name for run in sink.runs() if run.record.complete] == ["a", "a/b", "a_2"]
        assert len(store.glob("bucket/boards/a_2/*superseded*tlsync*")) == 2
