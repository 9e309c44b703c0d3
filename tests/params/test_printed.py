import argparse
import pprint

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tlsync.adapters.params.printed import WINDOW_BYTES, printed_params

SETTINGS = {"batch_size": 48, "lr": 3e-05, "seed": 7, "name": "wide, deep", "amp": True}


def lines(template, head=""):
    return head + "".join(template.format(*pair) + "\n" for pair in SETTINGS.items())


DUMPS = {
    "namespace": f"09:15:02 INFO args = {argparse.Namespace(**SETTINGS, resume=None)}\n",
    "arguments": lines("{}={},", "INFO - parameters DistillArguments(\n") + ")\n",
    "subclass": lines("{}={},", "SFTConfig(\n") + ")\n",
    "rank prefix": lines("[rank0]: {}={},", "[rank0]: TrainingArguments(\n") + "[rank0]: )\n",
    "dict": f"[12:00:01] config: {SETTINGS}\n",
    "pprint": pprint.pformat(SETTINGS, width=30) + "\n",
    "dotted": lines("n1:   {} ........ {}", "n1: ----- arguments -----\n"),
    "logger": lines("10:00:09 run.py:31 |   {}: {}", "10:00:08 run.py:9 | Hyperparameters:\n"),
    "ruled": lines("{} = {}", "Config\n==========\n"),
    "right-aligned": lines("{:>20}: {}", "------ Options ------\n"),
    "no heading": lines("  - {} : {}"),
    "one line": "trainer: " + ", ".join(f"{k}={v}" for k, v in SETTINGS.items()) + "\n",
    "coloured": lines("\x1b[36m{}\x1b[0m: {}", "\x1b[1mSettings:\x1b[0m\n"),
}


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
def test_each_form_gives_the_same_params(dump):
    text = f"Loading the data\n{dump}Epoch 1: loss 0.52\n"
    assert printed_params(text.encode()) == SETTINGS


def test_values_as_the_trainer_prints_them():
    text = b"""TrainingArguments(
accelerator_config={'split_batches': False, 'extra': None},
eval_strategy=IntervalStrategy.STEPS,
hub_strategy=<HubStrategy.END: 'end'>,
report_to=['tensorboard', 'mlflow'],
run_name=ada's run,
targets=q_proj,v_proj,
)"""
    assert printed_params(text) == {
        "accelerator_config.split_batches": False,
        "eval_strategy": "steps",
        "hub_strategy": "end",
        "report_to": "['tensorboard', 'mlflow']",
        "run_name": "ada's run",
        "targets": "q_proj,v_proj",
    }


def test_nested_yaml_and_python_configs():
    as_yaml = (
        b"Full config:\nSOLVER:\n  STEPS:\n  - 10\n  - 20\n  LR: 0.02\nSEED: 1\n[t] INFO: go\n"
    )
    as_python = b"Config:\nopt = dict(\n    type='SGD',  # plain\n    lr=0.1)\n\nseed = 1\n"
    assert printed_params(as_yaml) == {"SOLVER.STEPS": "[10, 20]", "SOLVER.LR": 0.02, "SEED": 1}
    assert printed_params(as_python) == {"opt.type": "SGD", "opt.lr": 0.1, "seed": 1}


def test_the_last_arguments_win_over_earlier_ones_and_over_libraries():
    text = b"Namespace(seed=1)\nNamespace(seed=2)\nengine config: {'seed': 0, 'ports': 2}\n"
    assert printed_params(text) == {"seed": 2, "ports": 2}


def test_a_cut_dump_gives_its_whole_values_and_hides_no_later_one():
    text = b"Namespace(lr=0.5, epochs=10\nloss: 0.3\nNamespace(seed=2)\n"
    assert printed_params(text) == {"lr": 0.5, "seed": 2}


@pytest.mark.parametrize(
    "text",
    [
        "{'loss': 0.5, 'learning_rate': 0.001, 'grad_norm': 1.5, 'epoch': 0.1}",
        "Loaded a model with 1,204 parameters\nloss: 0.5\naccuracy: 0.7",
        "    args = TrainingArguments(output_dir=folder, seed=seed)",
        "Conv2d(in_channels=3, out_channels=8, groups=1, bias=False) has 224 params",
        "calling search with arguments: {'query': 'weather'}",
    ],
)
def test_other_lines_give_nothing(text):
    assert printed_params(text.encode()) == {}


def test_nothing_is_evaluated(tmp_path):
    call = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    assert printed_params(f"Namespace(x={call})".encode()) == {"x": call}
    assert not list(tmp_path.iterdir())


def test_both_ends_of_a_long_text_are_read():
    text = b"Namespace(a=1)\n" + b"copying\n" * (WINDOW_BYTES // 2) + b"Namespace(b=2)\n"
    assert printed_params(text) == {"a": 1, "b": 2}


@given(st.sampled_from(list(DUMPS.values())), st.integers(0, 200), st.integers(0, 9), st.binary())
def test_damaged_dumps_give_plain_values(dump, at, lost, noise):
    text = dump.encode()
    params = printed_params(text[:at] + noise + text[at + lost :])
    assert all(isinstance(value, str | int | float) for value in params.values())
