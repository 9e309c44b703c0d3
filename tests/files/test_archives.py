import io
import os
import pickle
import random
import tarfile
from contextlib import suppress

import pytest
from file_trees import (
    ARCHIVES,
    COMPRESS,
    content_of,
    contents,
    listed,
    log,
    packed,
    paths,
    reasons,
    write_archive,
    write_tree,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import tlsync
from tlsync.errors import ReadError
from tlsync.files import compression, data_sets, tar_cursor, tarballs
from tlsync.files.folders import run_folders
from tlsync.files.walk import is_gone, reopen

RUNS = {"a/train.log": log(30), "a/config.json": b'{"lr": 0.1}', "b/c/train.log": log(40, 7.0)}
every_archive = pytest.mark.parametrize("suffix", ARCHIVES)


def summary(path, **options):
    return sorted((run.name, run.points, run.params) for run in tlsync.read(path, **options))


def noisy_log(seed, steps):
    rng = random.Random(seed)
    return "".join(f"step {n} loss {rng.random():.8f}\n" for n in range(steps)).encode()


@pytest.mark.parametrize("suffix", COMPRESS)
def test_a_compressed_log_reads_like_a_plain_one(tmp_path, suffix):
    parts = COMPRESS[suffix](log()[:50]) + COMPRESS[suffix](log()[50:])
    (file,) = listed(write_tree(tmp_path, {f"x.log.{suffix}": parts})).files
    assert (file.path, file.packed, file.local_path) == ("x.log", True, None)
    assert content_of(pickle.loads(pickle.dumps(file))) == content_of(reopen(file.uri)) == log()
    with file.open() as stream:
        assert stream.seek(-5, io.SEEK_END) == len(log()) - 5
        stream.seek(3)
        assert stream.read(9) == log()[3:12]


def test_a_packed_file_has_the_sample_of_a_plain_one(tmp_path):
    content = noisy_log(1, 60_000)
    files = listed(write_tree(tmp_path, {"a.log": content, "b.log.zst": COMPRESS["zst"](content)}))
    assert files.files[0].sample == files.files[1].sample != content


@every_archive
def test_an_archive_is_a_folder_named_without_its_suffix(tmp_path, suffix):
    extras = {"./d.log.gz": COMPRESS["gz"](log()), "a/model.pt": b"1", ".git/HEAD": b"1"}
    archive = write_archive(tmp_path, RUNS | extras, suffix)
    listing = listed(archive)
    assert listing.collection == "pack"
    assert contents(listing) == RUNS | {"d.log": log()}
    assert sorted(reasons(listing, archive)) == [".git", "a/model.pt"]
    assert paths(tmp_path) == sorted(f"pack/{path}" for path in contents(listing))
    for file in listing.files:
        assert file.uri.startswith(f"{archive}/{file.path}")
        assert content_of(pickle.loads(pickle.dumps(file))) == content_of(reopen(file.uri))


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_runs_are_those_of_the_folder_even_in_workers(tmp_path, suffix):
    expected = summary(write_tree(tmp_path / "pack", RUNS))
    archive = write_archive(tmp_path, {f"pack/{path}": c for path, c in RUNS.items()}, suffix)
    assert len(expected) == 2
    assert summary(archive) == summary(archive, jobs=2) == expected


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_an_archive_that_was_unpacked_in_place_adds_only_what_differs(tmp_path, suffix):
    write_archive(tmp_path, RUNS, suffix)
    write_tree(tmp_path / "pack", RUNS)
    assert not any(file.packed for file in listed(tmp_path).files)
    write_tree(tmp_path / "pack", {"a/train.log": log(30, 8.0)})
    packed_paths = sorted(file.path for file in listed(tmp_path).files if file.packed)
    assert packed_paths == ["pack/a/config.json", "pack/a/train.log"]


def test_globs_reach_into_archives(tmp_path):
    write_archive(tmp_path, RUNS, "zip")
    assert paths(tmp_path, include=["*.json"]) == ["pack/a/config.json"]
    assert paths(tmp_path, exclude=["pack/a"]) == ["pack/b/c/train.log"]
    assert len(paths(tmp_path, include=["*.zip"])) == len(RUNS)
    assert paths(tmp_path, exclude=["*.zip"]) == paths(tmp_path, exclude=["pack"]) == []


@every_archive
def test_a_changed_archive_is_listed_again(tmp_path, suffix):
    archive = write_archive(tmp_path, RUNS, suffix)
    assert not any(is_gone(file.uri) for file in listed(archive).files)
    write_archive(tmp_path, {"a/train.log": log(99)}, suffix)
    os.utime(archive, (5, 5))
    assert contents(listed(archive)) == {"a/train.log": log(99)}
    assert is_gone(f"{archive}/b/c/train.log")
    archive.unlink()
    assert is_gone(f"{archive}/a/train.log")


@pytest.mark.parametrize("suffix", ["zip", "tar"])
def test_a_member_cannot_name_a_path_outside(tmp_path, suffix):
    names = ["../up.log", "a/../../up.log", "..\\up.log", "/etc/root.log", "a/../in.log"]
    listing = listed(write_archive(tmp_path, dict.fromkeys(names, log()), suffix))
    assert sorted(file.path for file in listing.files) == ["etc/root.log", "in.log"]
    assert "lies outside" in listing.reports[0].reason


def test_tar_links_and_repeated_names(tmp_path):
    archive = write_archive(tmp_path, {"a.log": log(5), "inner.zip": packed(RUNS, "zip")}, "tar")
    with tarfile.open(archive, "a") as tar:
        tar.add(write_tree(tmp_path, {"a.log": log(9)}) / "a.log", "a.log")
        for name, kind in (("hard.log", tarfile.LNKTYPE), ("soft.log", tarfile.SYMTYPE)):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, "a.log"
            tar.addfile(link)
    listing = listed(archive)
    assert contents(listing) == {"a.log": log(9), "hard.log": log(9)}
    assert sorted(reasons(listing, archive)) == ["inner.zip", "soft.log"]


@pytest.mark.parametrize("name", ["model.zip", "checkpoint.tar"])
def test_a_torch_checkpoint_is_no_archive(tmp_path, name):
    checkpoint = packed({"m/data.pkl": b"\x80", "m/data/0": b"1", "m/version": b"3"}, "zip")
    listing = listed(write_tree(tmp_path, {name: checkpoint}))
    assert (listing.files, reasons(listing, tmp_path)) == ([], {name: "model weights"})


def test_a_packed_data_set_is_searched_only_when_named(tmp_path, monkeypatch):
    monkeypatch.setattr(data_sets, "SMALL_ARCHIVE", 0)
    shard = {f"{n}.{suffix}": b"a cat" for n in range(200) for suffix in ("jpg", "txt")}
    archive = write_archive(tmp_path, shard | {"z.log": log()}, "tar.gz")
    listing = listed(tmp_path)
    assert (listing.files, listing.reports[0].notable) == ([], True)
    assert "z.log" in paths(archive)
    write_archive(tmp_path, {"first.txt": log()} | shard | {"z.log": log()}, "tar.gz")
    assert "pack/z.log" in paths(tmp_path)


@pytest.mark.parametrize(("suffix", "kept"), [("tar", 2), ("tar.gz", 0)])
def test_a_cut_tar_keeps_its_whole_members_unless_compressed(tmp_path, suffix, kept):
    files = {f"{n}.log": noisy_log(n, 500) for n in range(4)}
    whole = packed(files, suffix)
    listing = listed(write_tree(tmp_path, {f"p.{suffix}": whole[: len(whole) * 6 // 10]}))
    assert contents(listing) == {f"p/{n}.log": files[f"{n}.log"] for n in range(kept)}
    assert [(r.failed, "cut short" in r.reason) for r in listing.reports] == [(True, True)]


@every_archive
def test_a_corrupt_archive_costs_only_its_own_runs(tmp_path, suffix):
    write_tree(tmp_path / "in", {"good.log": log(), f"bad.{suffix}": b"no archive" * 99})
    report = tlsync.to_tensorboard(tmp_path / "in", out=tmp_path / "out")
    assert [run.name for run in report.runs] == ["good"]
    assert [file.path for file in report.files if file.failed] == [f"{tmp_path}/in/bad.{suffix}"]


@settings(max_examples=150)
@given(st.sampled_from([s for s in ARCHIVES if s not in ("tar", "tar.zst")]), st.data())
def test_damage_never_gives_other_content(tmp_path_factory, suffix, data):
    damaged = bytearray(packed(RUNS, suffix))
    at = data.draw(st.integers(0, len(damaged) - 1))
    damaged[at : at + data.draw(st.sampled_from([1, 9999]))] = data.draw(st.binary(max_size=2))
    listing = listed(write_tree(tmp_path_factory.mktemp("in"), {f"p.{suffix}": damaged}))
    assert listing.files or listing.reports
    for file in listing.files:
        with suppress(ReadError, OSError):
            assert content_of(file) in RUNS.values()


@pytest.mark.parametrize("name", ["a.log.gz", "a.log.zst", "a.zip", "a.tar.bz2"])
def test_a_bomb_meets_the_limit_before_a_reader_holds_it(tmp_path, monkeypatch, name):
    monkeypatch.setattr(compression, "ALLOWANCE", 2_000_000)
    monkeypatch.setattr(compression, "_SUSPECT", 100_000)
    content, suffix = b"1\n" * 2_000_000, name[2:]
    bomb = packed({"a": content}, suffix) if suffix in ARCHIVES else COMPRESS[name[6:]](content)
    report = tlsync.to_tensorboard(write_tree(tmp_path, {name: bomb}), out=tmp_path / "out")
    assert [(f.failed, "more than the limit" in f.reason) for f in report.files] == [(True, True)]


def test_a_log_of_bars_that_compresses_far_is_read(tmp_path):
    content = b"\r 50%|#####     | 5/10 [00:05<00:05,  1.00it/s]" * 500_000
    (file,) = listed(write_tree(tmp_path, {"a.gz": COMPRESS["zst"](content)})).files
    assert len(content) > 1000 * file.size
    assert content_of(file) == content


@pytest.mark.parametrize("through", [lambda file: file, lambda f: pickle.loads(pickle.dumps(f))])
def test_a_tarball_larger_than_the_cache_is_read_in_one_more_pass(tmp_path, monkeypatch, through):
    monkeypatch.setattr(tar_cursor, "CACHE_BYTES", 32_000)
    cursor = tar_cursor._Cursor()
    monkeypatch.setattr(tar_cursor, "cursor", cursor)
    monkeypatch.setattr(tarballs, "cursor", cursor)
    passes = []
    unpack = compression._with_excess
    monkeypatch.setattr(compression, "_with_excess", lambda *a: passes.append(1) or unpack(*a))

    files = {}
    for team in range(10):  # each with a file before its runs and one after
        names = [f"{run}/{name}" for run in range(9) for name in ("z.log", "checkpoint-1/s", "a")]
        for name in ("first.txt", *names, "last.txt"):
            files[f"{team}/{name}"] = noisy_log(len(files), 100)
    listing = listed(write_archive(tmp_path, files, "tar.gz"))
    assert len(listing.files) == len(files)
    for folder in run_folders([listing]):
        for file in sorted(folder.files, key=lambda file: file.path) * 2:
            assert content_of(through(file)) == files[file.path]
    assert len(passes) == 2


def test_a_member_too_large_to_cache_is_read_from_the_archive(tmp_path, monkeypatch):
    for name in ("MAX_CACHED_MEMBER", "PACKED_SAMPLE_BYTES", "CHUNK_BYTES", "CACHE_BYTES"):
        monkeypatch.setattr(tar_cursor, name, 1000)
    files = {"a.log": noisy_log(1, 900), "b.log": noisy_log(2, 900)}
    listing = listed(write_archive(tmp_path, files, "tar.gz"))
    assert {f.path: content_of(pickle.loads(pickle.dumps(f))) for f in listing.files} == files
