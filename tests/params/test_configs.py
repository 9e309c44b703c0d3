import argparse
import collections
import enum
import io
import json
import os
import pathlib
import pickle
import sys
import zipfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import tlsync
from tlsync.adapters.params import reader
from tlsync.files.file import File
from tlsync.reader import Hints


class Schedule(enum.Enum):
    COSINE = "cosine"


ARGUMENTS = argparse.Namespace(
    lr=2e-05,
    schedule=Schedule.COSINE,
    out=pathlib.PurePosixPath("/runs/a"),
    betas=(0.9, 0.99),
    extra=collections.OrderedDict(depth=3),
    resume=None,
    _cache=1,
)
PARAMS = {
    "lr": 2e-05,
    "schedule": "cosine",
    "out": "/runs/a",
    "betas": "[0.9, 0.99]",
    "extra.depth": 3,
}


def read(name, content):
    file = File.from_bytes(content.encode() if isinstance(content, str) else content, name)
    assert reader.sniff(file)
    return list(reader.read(file, Hints()))


def params_of(name, content):
    [fragment] = read(name, content)
    assert not fragment.notes and not fragment.columns
    return fragment.params


def refusal_of(name, content):
    [fragment] = read(name, content)
    assert not fragment.params
    return fragment.notes[0]


def zipped(pickled, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("training_args/data.pkl", pickled)
    return buffer.getvalue()


def legacy(pickled):
    head = (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})
    return b"".join(pickle.dumps(part, 2) for part in head) + pickled + pickle.dumps([], 2)


SAMPLES = [
    ("config.json", '{"lr": 1e-5, "net": {"depth": 3}}'),
    ("ARGS.JSON", '{"lr": 1e-5, "net": {"depth": 3}}'.encode("utf-16")),
    ("opt.yaml", "lr: 1e-5\nnet:\n  depth: 3\n"),
    ("config.yml", "lr: 1.0e-05\nnet:\n  <<: {depth: 2}\n  depth: 3\n"),
    ("config.yaml", "wandb_version: 1\nlr: {desc: null, value: 1e-5}\nnet: {value: {depth: 3}}\n"),
    ("opt.txt", "---- Options ----\nlr: 1e-05\nnet.depth: 3\n---- End ----\n"),
    ("args.txt", "Namespace(lr=1e-05, net={'depth': 3})\n"),
    ("training_args.bin", zipped(pickle.dumps({"lr": 1e-5, "net": {"depth": 3}}, 2))),
    ("training_args.bin", legacy(pickle.dumps({"lr": 1e-5, "net": {"depth": 3}}, 2))),
]


@pytest.mark.parametrize(("name", "content"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_each_syntax_gives_the_same_params(name, content):
    assert params_of(name, content) == {"lr": 1e-05, "net.depth": 3}


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("pack", [zipped, legacy, bytes])
def test_pickled_objects_become_plain_values(pack, protocol):
    assert params_of("training_args.bin", pack(pickle.dumps(ARGUMENTS, protocol))) == PARAMS


def test_yaml_tags_become_plain_values():
    assert params_of("hparams.yaml", yaml.dump(ARGUMENTS)) == PARAMS
    assert params_of("hparams.yaml", "act: !!python/name:nets.Swish ''") == {"act": "nets.Swish"}


def test_a_pickle_or_tag_that_would_run_a_command_runs_nothing(tmp_path):
    class Command:
        def __reduce__(self):
            return os.system, (f"touch {tmp_path}/ran",)

    tree = {"lr": 0.5, "hook": Command()}
    assert params_of("training_args.bin", zipped(pickle.dumps(tree, 2)))["lr"] == 0.5
    assert params_of("hparams.yaml", yaml.dump(tree))["lr"] == 0.5
    assert not list(tmp_path.iterdir())


def test_a_module_that_a_pickle_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "named_module.py").write_text("class Arguments: pass")
    monkeypatch.syspath_prepend(tmp_path)
    pickled = b"\x80\x02cnamed_module\nArguments\n)\x81}X\x02\x00\x00\x00lrK\x01sb."
    assert params_of("training_args.bin", pickled) == {"lr": 1}
    assert "named_module" not in sys.modules


def nested_aliases(template):
    levels = (f"k{n + 1}: &k{n + 1} " + template.replace("@", f"*k{n}") for n in range(40))
    return "k0: &k0 {x: 1}\n" + "\n".join(levels)


MANY_KEYS = "{" + ", ".join(f"k{n}: 1" for n in range(1000)) + "}"
WIDE_STATE = pickle.dumps(dict.fromkeys(map(str, range(1000))), 2)[:-1]
REFUSED = {
    "zip bomb": ("training_args.bin", zipped(bytes(20 << 20), zipfile.ZIP_DEFLATED), "4 MB"),
    "claimed length": ("training_args.bin", b"\x80\x04\x8e" + bytes([255] * 5 + [0] * 3), "bytes"),
    "copied state": ("training_args.bin", WIDE_STATE + b"}" + b"h\x00b" * 999 + b".", "100,000"),
    "cut zip": ("training_args.bin", zipped(b"}.")[:40], "not a whole archive"),
    "merge keys": ("args.yaml", f"a: &a {MANY_KEYS}\nb: {{<<: [{'*a, ' * 200}]}}", "100,000"),
    "deep yaml": ("args.yaml", "a: " + "[" * 300, "100 levels"),
    "deep json": ("args.json", '{"a":' * 100_000, "nested too deeply"),
    "large": ("config.json", b'{"a": "' + b"x" * (9 << 20), "8 MB"),
    "cut json": ("config.json", '{"lr": 0.1,\n"de', "not valid JSON at line 2"),
    "bad yaml": ("args.yaml", "a: 1\npassword: x: y\n", "not valid YAML at line 2"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_unreadable_config_is_a_note(case):
    name, content, cause = REFUSED[case]
    note = refusal_of(name, content)
    assert name in note and cause in note


@pytest.mark.parametrize("template", ["[@, @, @]", "{a: @, b: @, c: @}"])
def test_aliases_cannot_multiply(template):
    [fragment] = read("config.yaml", nested_aliases(template))
    assert 0 < len(str(fragment.params)) < 1_000_000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("params.json", '{"lr": 0.1, "train_loss": [0.9, 0.5, 0.4]}'),
        ("params.json", json.dumps({"log": [{"step": n, "loss": 1 / n} for n in (1, 2, 3)]})),
        ("config.json", '{"step": 1, "loss": 2}\n{"step": 2, "loss": 1}\n'),
        ("params.txt", "lr: 0.1\nEpoch 1 loss: 0.9\nEpoch 2 loss: 0.5\n"),
        ("params.txt", "lr: 0.1\nloss: 0.9\nloss: 0.5\nloss: 0.4\nloss: 0.3\n"),
    ],
)
def test_a_history_with_a_configs_name_is_left_to_other_readers(name, content):
    assert read(name, content) == []


@pytest.mark.parametrize("name", ["model.bin", "args.pkl", "args.pt", "exp3_config.json"])
def test_other_files_are_not_opened(name):
    assert not reader.sniff(File(name, name, 1, 0.0, opener=pytest.fail))


def test_a_folders_run_gets_the_params_without_the_secrets(tmp_path):
    (tmp_path / "metrics.csv").write_text("step,loss\n1,0.9\n2,0.7\n3,0.6\n")
    (tmp_path / "training_args.bin").write_bytes(
        zipped(pickle.dumps({"seed": 3, "hub_token": "x"}))
    )
    (tmp_path / "config.json").write_text("{broken")
    (tmp_path / ".hydra").mkdir()
    (tmp_path / ".hydra" / "config.yaml").write_text("optim: {lr: 0.5}")
    [run] = tlsync.read(tmp_path)
    assert run.params == {"seed": 3, "optim.lr": 0.5}
    assert "config.json" in run.notes[0]


@given(st.sampled_from(SAMPLES), st.integers(0, 250), st.integers(0, 300), st.binary(max_size=6))
def test_damaged_configs_never_raise(sample, at, lost, noise):
    name, content = sample
    content = content.encode() if isinstance(content, str) else content
    at %= len(content)
    assert len(read(name, content[:at] + noise + content[at + lost :])) <= 1
