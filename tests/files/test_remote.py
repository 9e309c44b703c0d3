import pickle
import random
import sys

import fsspec
import pytest
from file_trees import COMPRESS, content_of, contents, listed, log, packed, reasons, write_tree

import tlsync
from tlsync.errors import UsageError
from tlsync.files.remote import public_uri
from tlsync.files.walk import is_gone, reopen

FILES = {
    "a/train.log": log(30),
    "a/model.pt": b"1",
    "a/.git/HEAD": b"1",
    "b.log.gz": COMPRESS["gz"](log(9, 5.0)),
    "c.zip": packed({"one/train.log": log(8, 4.0), "w.pt": random.randbytes(2**21)}, "zip"),
    "d.tar.xz": packed({"two/train.log": log(7, 3.0)}, "tar.xz"),
}


@pytest.fixture(params=["memory", pytest.param("s3", marks=pytest.mark.slow)])
def store(request):
    if request.param == "s3":
        from s3_server import s3_server

        with s3_server() as store:
            yield store, "s3://bucket/logs"
    else:
        yield fsspec.filesystem("memory"), "memory://bucket/logs"
        fsspec.filesystem("memory").rm("bucket", recursive=True)


def test_a_url_gives_what_a_folder_gives(store, tmp_path):
    fs, url = store
    fs.pipe({f"{url}/{path}": content for path, content in FILES.items()})
    here, there = listed(write_tree(tmp_path, FILES)), listed(f"{url}/")
    assert len(there.files) == 4
    assert (there.collection, contents(there)) == ("logs", contents(here))
    assert reasons(there, url) == reasons(here, tmp_path)
    for file in there.files:
        assert content_of(pickle.loads(pickle.dumps(file))) == content_of(reopen(file.uri))
    assert contents(listed(f"{url}/c.zip")) == {"one/train.log": log(8, 4.0)}

    jobs = 2 if url.startswith("s3") else 1
    assert {run.name: run.points for run in tlsync.read(url, jobs=jobs)} == {
        run.name: run.points for run in tlsync.read(tmp_path)
    }


def test_changes_behind_a_url_are_seen(store):
    fs, url = store
    fs.pipe({f"{url}/a.log": log(), f"{url}/b.log": log()})
    before = listed(url).files
    fs.pipe(f"{url}/a.log", log(50))
    fs.rm(f"{url}/b.log")
    assert [is_gone(file.uri) for file in before] == [False, True]
    assert [file.size for file in listed(url).files] == [len(log(50))]
    with pytest.raises(UsageError, match="no such file"):
        listed(f"{url}/missing")


def test_a_host_that_was_not_given_is_not_asked(monkeypatch):
    asked = []
    monkeypatch.setattr(fsspec, "url_to_fs", asked.append)
    assert not is_gone("memory://elsewhere/a.log")
    assert not asked


@pytest.mark.parametrize(
    ("url", "uri"),
    [
        ("ssh://ann:hunter2@host:2222/logs/", "ssh://host:2222/logs"),
        ("ssh://ann:hun/t@r2@host/logs", "ssh://host/logs"),
        ("ssh://host:22/logs/a@b", "ssh://host:22/logs/a@b"),
        ("https://token@host/a.log?X-Amz-Signature=1f", "https://host/a.log"),
        ("hf://org/model@main/runs", "hf://org/model@main/runs"),
    ],
)
def test_a_uri_holds_no_credentials(url, uri):
    assert public_uri(url) == uri


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[gcs\]"'):
        listed("gs://bucket/logs")


def test_an_unknown_scheme_is_a_usage_error():
    with pytest.raises(UsageError, match="not known") as raised:
        listed("nope://ann:hunter2@host/logs")
    assert "hunter2" not in str(raised.value)
