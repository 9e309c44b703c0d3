"""Addresses, templates and mended names, none of which needs a store."""

import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow_adapter.making import make_run

from tlsync.adapters.mlflow import client, legal
from tlsync.adapters.mlflow.draft import fill
from tlsync.adapters.mlflow.sink import MlflowSink
from tlsync.errors import UsageError

keys = st.text() | st.text("./a@ :\n") | st.text("a/", min_size=225, max_size=260)


@given(keys)
def test_a_mended_key_is_one_that_mlflow_accepts(key):
    from mlflow.utils.validation import _validate_metric

    _validate_metric(MlflowSink().legal_name(key) + "_9999", 0.0, 0, 0)
    _validate_metric(MlflowSink().legal_name(key), 0.0, 0, 0)


@given(st.dictionaries(keys, st.text("xy", max_size=7), max_size=6))
def test_no_param_is_lost_or_merged(params):
    stored = legal.pairs(params, "param", legal.Limits(param_length=3), [])
    assert "".join(stored.values()) == "".join(params.values())
    assert len(stored) >= len(params)
    assert all(len(value) <= 3 for value in stored.values())


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("train/loss", "train/loss"),
        ("a:b c", "a:b c"),
        ("AR@100", "AR_100"),
        ("mAP50(B)", "mAP50_B"),
    ],
)
def test_only_what_must_change_in_a_name_does(key, expected):
    assert MlflowSink().legal_name(key) == expected


def test_an_old_server_gets_no_colons():
    assert legal.key("a:b", legal.Limits.of_release((2, 9))) == "a_b"


@pytest.mark.parametrize(
    ("template", "expected"),
    [("{2}/{1}", "resnet/vision"), ("{1}/{3}", "vision"), ("{3}", ""), ("{x}-{0}-", "{x}-{0}-")],
)
def test_folders_fill_a_template(template, expected):
    assert fill(template, make_run(folders=("vision", "resnet"))) == expected


def test_the_experiment_falls_back_to_the_environment_then_the_collection(monkeypatch):
    run = make_run(collection="archive")
    assert MlflowSink().group_of(run) == MlflowSink(experiment="{1}").group_of(run) == "archive"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "inherited")
    assert MlflowSink().group_of(run) == "inherited"
    assert MlflowSink(experiment="given").group_of(run) == "given"


def test_the_address_is_settled_when_the_sink_is_made(tmp_path, monkeypatch):
    sent = pickle.dumps(MlflowSink())
    monkeypatch.chdir("/")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mysql://me:a/b@c@host/db?password=x y")
    assert pickle.loads(sent).local_paths[0] == str(tmp_path / "mlflow.db")
    assert MlflowSink().location == "mysql://me:***@host/db?password=***"


@pytest.mark.parametrize("uri", ["runs.db", "sqlite://runs.db", "sqlite:///:memory:", "host:5000"])
def test_a_near_miss_of_a_uri_is_corrected(uri):
    with pytest.raises(UsageError, match=r"sqlite:///|http://host"):
        MlflowSink(uri)


def test_telemetry_is_off_until_the_last_use_ends(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    with client.settings:
        with client.settings:
            pass
        assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert "MLFLOW_DISABLE_TELEMETRY" not in os.environ
