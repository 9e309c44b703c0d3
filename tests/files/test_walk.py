import io
import os
import sys
import threading

import pytest
from file_trees import content_of, contents, listed, log, paths, reasons, write_tree

import tlsync
from tlsync.errors import UsageError
from tlsync.files.walk import is_gone, reopen


def tree(root, *names):
    return write_tree(root, dict.fromkeys(names, log()))


def test_files_are_passed_over_by_name_and_each_is_reported(tmp_path):
    read = ["training_args.bin", "m.db", "h.parquet", "r.wandb", "n.ipynb", "R.md", "typescript"]
    read += ["events.out.tfevents.1.host.pt", "job.sh.o1234", "job.o"]
    passed = ["model.bin", "M.SAFETENSORS", "a.png", "x.npy.gz", "train.py", "best.pth.tar", "._a"]
    listing = listed(tree(tmp_path, *read, *passed))
    assert sorted(file.path for file in listing.files) == sorted(read)
    assert sorted(reasons(listing, tmp_path)) == sorted(passed)
    assert not any(report.failed or report.notable for report in listing.reports)


def test_a_skipped_folder_or_a_crowd_of_images_has_one_report(tmp_path):
    images = [f"samples/{n}.png" for n in range(50)]
    tree(tmp_path, "a.log", ".git/x/y", "x/node_modules/a", "e/pyvenv.cfg", "e/bin/pip", *images)
    listing = listed(tmp_path)
    assert [file.path for file in listing.files] == ["a.log"]
    assert reasons(listing, tmp_path) == {
        ".git": "version control",
        "e": "installed packages",
        "samples": "50 of its files: images",
        "x/node_modules": "installed packages",
    }


def test_what_is_given_as_path_is_read_whatever_its_name(tmp_path):
    tree(tmp_path, "log.py", ".cache/a.log")
    assert paths(tmp_path / ".cache") == ["a.log"]
    listing = listed(tmp_path / "log.py")
    assert (listing.collection, listing.files[0].named) == (tmp_path.name, True)


def test_a_crowd_of_texts_is_a_data_set_unless_they_read_like_logs(tmp_path):
    files = {f"reviews/{n}.txt": b"A fine film, a step above the rest." for n in range(600)}
    files |= {f"jobs/{n}.txt": log() for n in range(600)} | {"reviews/train_log.txt": log()}
    listing = listed(write_tree(tmp_path, files))
    assert len(listing.files) == 601
    assert reasons(listing, tmp_path)["reviews"].startswith("600 of its files look like a data set")


def test_the_keys_of_an_mlflow_run_are_neither_source_code_nor_a_data_set(tmp_path):
    names = ["params/lora.r", *(f"metrics/head{n}" for n in range(600))]
    write_tree(tmp_path, {f"{'1f' * 16}/{name}": b"1700000000000 0.5 1" for name in names})
    assert len(paths(tmp_path)) == len(names)


def test_links_and_special_files_are_harmless(tmp_path):
    root = tree(tmp_path / "root", "wandb/run-1/a.log")
    tree(tmp_path, "beside.log")
    links = {"wandb/latest-run": "run-1", "a.log": "wandb/run-1/a.log", "up": "..", "here": "."}
    links |= {"dangling": "nowhere", "self": "self", "zero": "/dev/zero"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    listing = listed(root)
    assert [file.path for file in listing.files] == ["wandb/run-1/a.log"]
    assert sorted(reasons(listing, root)) == sorted([*links, "pipe"])
    assert not any(report.failed for report in listing.reports)
    assert paths(root, exclude=["run-1"]) == []


def test_a_link_that_leads_outside_is_followed_once(tmp_path):
    root = tree(tmp_path / "root", "own.log")
    tree(tmp_path, "scratch/exp/a.log")
    (root / "one").symlink_to("../scratch/exp")
    (root / "two").symlink_to("../scratch")
    (tmp_path / "scratch/exp/back").symlink_to(root)
    assert {file.path: file.uri for file in listed(root).files} == {
        "own.log": f"{root}/own.log",
        "one/a.log": f"{tmp_path}/scratch/exp/a.log",
    }


def test_a_link_into_a_content_store_keeps_its_place(tmp_path):
    tree(tmp_path, f".git/annex/{'ab' * 20}")
    (tmp_path / "train.log").symlink_to(f".git/annex/{'ab' * 20}")
    for path in (tmp_path, tmp_path / "train.log"):
        assert [file.uri for file in listed(path).files] == [f"{tmp_path}/train.log"]


def test_an_unreadable_folder_costs_only_itself(tmp_path, monkeypatch):
    tree(tmp_path, "closed/a.log", "open/a.log")
    scandir = os.scandir

    def guarded(path):  # permissions do not bind root, who runs the tests in a container
        if path.endswith("closed"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", guarded)
        listing = listed(tmp_path)
    assert [file.path for file in listing.files] == ["open/a.log"]
    assert [(r.path, r.failed) for r in listing.reports] == [(f"{tmp_path}/closed", True)]


EVERYTHING = {"a.log", "old/a.log", "x/a.log", "x/b.csv", "x/old/c.log", "x/y/d.log"}


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("*.csv", {"x/b.csv"}),
        ("a.log", {"a.log", "old/a.log", "x/a.log"}),
        ("./a.log", {"a.log"}),
        ("old", {"old/a.log", "x/old/c.log"}),
        ("old/", {"old/a.log", "x/old/c.log"}),
        ("*/old/*", {"x/old/c.log"}),
        ("x/*.log", {"x/a.log"}),
        ("x/**/*.log", {"x/a.log", "x/old/c.log", "x/y/d.log"}),
        ("x/*", {"x/a.log", "x/b.csv", "x/old/c.log", "x/y/d.log"}),
        ("*.gz", {"x/y/d.log"}),
        ("[cd].log", {"x/old/c.log", "x/y/d.log"}),
    ],
)
def test_globs(tmp_path, glob, matched):
    tree(tmp_path, *(EVERYTHING - {"x/y/d.log"}), "x/y/d.log.gz")
    assert set(paths(tmp_path, include=[glob])) == matched
    assert set(paths(tmp_path, exclude=[glob])) == EVERYTHING - matched


def test_exclude_beats_include_and_applies_to_a_named_file(tmp_path):
    tree(tmp_path, "a.log", "b.log")
    assert paths(tmp_path, include=["*.log"], exclude=["b*"]) == ["a.log"]
    assert paths(tmp_path / "b.log", exclude=["b*"]) == []


def test_the_destination_is_avoided_unless_it_is_path(tmp_path):
    tree(tmp_path, "a.log", "out/b.log", "mlflow.db")
    (tmp_path / "alias").symlink_to("out")
    avoid = [tmp_path / "out", tmp_path / "mlflow.db"]
    assert paths(tmp_path, avoid=avoid) == ["a.log"]
    assert paths(tmp_path / "out", avoid=avoid) == ["b.log"]


@pytest.mark.parametrize("run", ["wide", "bert/wide"])
def test_what_tlsync_wrote_is_read_only_when_pointed_at(tmp_path, run):
    tree(tmp_path, f"logs/{run}/train.log")
    out = tmp_path / "board"
    tlsync.to_tensorboard(tmp_path / "logs", out=out)
    assert paths(tmp_path) == [f"logs/{run}/train.log"]
    for pointed_at in (out, out / run):
        assert ["tfevents" in path for path in paths(pointed_at)] == [True]
    assert paths(out, avoid=[out]) == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8(tmp_path):
    tree(tmp_path, os.fsdecode(b"in/caf\xe9/train.log"))
    (run,) = tlsync.to_tensorboard(tmp_path / "in", out=tmp_path / "out").runs
    assert (run.outcome, run.sources) == ("new", [rf"{tmp_path}/in/caf\xe9/train.log"])
    assert content_of(reopen(run.sources[0])) == log()


def test_a_missing_path_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="nope: no such file"):
        listed(tmp_path / "nope")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(log())))
    listing = listed("-")
    assert (listing.collection, listing.files[0].uri) == ("tlsync", "stdin:")
    assert contents(listing) == {"stdin": log()}
    assert content_of(reopen("stdin:")) == log()


def test_pipes_as_path(tmp_path):
    os.mkfifo(tmp_path / "job.log")
    threading.Thread(target=(tmp_path / "job.log").write_bytes, args=[log()]).start()
    assert contents(listed(tmp_path / "job.log")) == {"job.log": log()}

    reading, writing = os.pipe()
    os.write(writing, log())
    os.close(writing)
    assert contents(listed(f"/dev/fd/{reading}")) == {"stdin": log()}
    os.close(reading)


def test_each_listing_is_fresh(tmp_path):
    (file,) = listed(tree(tmp_path, "a/b.log")).files
    (tmp_path / "a/b.log").write_bytes(log(40))
    assert listed(tmp_path).files[0].size == reopen(file.uri).size == len(log(40))
    assert not is_gone(file.uri)
    (tmp_path / "a/b.log").unlink()
    assert is_gone(file.uri)
