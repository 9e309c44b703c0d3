import json
import math

import pytest
from trainer_logs import folder_of, points, steps

from tlsync.adapters.huggingface import history, results, state
from tlsync.errors import NotALog, ReadError
from tlsync.fragment import LAST_STEP
from tlsync.model import Status, TimeBasis
from tlsync.reader import Hints

SUMMARY = {"step": 35, "total_flos": 9.0, "train_loss": 0.6, "train_runtime": 70.0}


def entries(count=3, first_loss=1.0):
    return [{"epoch": n / 4, "loss": first_loss / n, "step": 10 * n} for n in range(1, count + 1)]


def saved(log_history, **fields):
    fields = {"global_step": 30, "max_steps": 35, "log_history": log_history} | fields
    return json.dumps(fields, indent=2, sort_keys=True).encode()


def read(content):
    (file,) = folder_of({"trainer_state.json": content})
    assert state.sniff(file)
    (fragment,) = state.read(file, Hints())
    return fragment


def test_a_finished_state():
    evals = [{"eval_loss": 0.5, "step": 35}, SUMMARY, {"eval_loss": 0.4, "step": 35}]
    fragment = read(saved(entries() + evals, best_metric=0.4, best_model_checkpoint="out/c-20"))

    assert steps(fragment) == [10, 20, 30]
    assert points(fragment, "eval/loss") == [(35, 0.5)]
    assert points(fragment, "eval/loss", closing=True) == [(35, 0.4)]
    assert points(fragment, "train/train_loss", closing=True) == [(35, 0.6)]
    assert (fragment.status, fragment.time_basis) == (Status.FINISHED, TimeBasis.ELAPSED)
    assert fragment.columns[0].times.tolist() == [20, 40, 60]
    assert fragment.tags == {"best_metric": "0.4", "best_model_checkpoint": "out/c-20"}
    assert fragment.params == {"max_steps": 35}


def test_a_checkpoint_stops_short_unless_it_was_stopped_early():
    stopped = {"TrainerControl": {"args": {"should_training_stop": True}}}
    assert read(saved(entries())).status is Status.KILLED
    assert read(saved(entries(), stateful_callbacks=stopped)).status is Status.FINISHED


def test_odd_values():
    odd = {"a": math.nan, "b": -math.inf, "text": 'a } " ] NaN', "list": [math.nan], "none": None}
    fragment = read(saved([entry | odd for entry in entries()] + [{"loss": 9.0}]))

    assert {c.name for c in fragment.columns} == {"train/a", "train/b", "train/epoch", "train/loss"}
    assert math.isnan(points(fragment, "train/a")[2][1])
    assert points(fragment, "train/b")[2] == (30, -math.inf)
    assert steps(fragment) == [10, 20, 30]


@pytest.mark.parametrize(
    "paste",
    [
        lambda lines: ["Raw {", "Blame", *lines, "] Footer"],
        lambda lines: [f"| {line.strip()} | |" for line in lines],
        lambda lines: [f"{number:4}\t{line}" for number, line in enumerate(lines, 1)],
        lambda lines: ["".join(line.strip() for line in lines)],
    ],
    ids=["page text", "borders", "line numbers", "one line"],
)
def test_a_pasted_state(paste):
    fragment = read("\n".join(paste(saved(entries()).decode().split("\n"))).encode())
    assert (steps(fragment), fragment.params, fragment.notes) == (
        [10, 20, 30],
        {"max_steps": 35},
        [],
    )


def test_a_state_cut_anywhere_gives_its_whole_records(monkeypatch):
    monkeypatch.setattr(history, "BATCH_BYTES", 50)
    content = saved(entries())
    for size in range(1, content.index(b"]") + 1):
        if whole := content[:size].count(b"}"):
            fragment = read(content[:size])
            assert steps(fragment) == [10, 20, 30][:whole]
            assert f"the {whole} whole records" in fragment.notes[0]
        else:
            with pytest.raises(ReadError, match="before its first record"):
                read(content[:size])


def test_damage_ends_the_history_and_is_noted():
    fragment = read(saved(entries(9)).replace(b'"step": 60', b'"step": ?'))
    assert steps(fragment) == [10, 20, 30, 40, 50]
    assert fragment.notes


def test_an_empty_history_is_no_run():
    with pytest.raises(NotALog, match="nothing was logged"):
        read(saved([]))


def test_too_many_metrics_are_refused():
    with pytest.raises(ReadError, match="10,000 distinct metrics"):
        read(saved([{f"m{n}": 1, "step": n} for n in range(10_001)]))


def test_json_lines_that_end_with_a_history_are_not_a_state():
    lines = [*entries(), {"global_step": 30, "log_history": entries()}]
    (file,) = folder_of({"logging.jsonl": "\n".join(map(json.dumps, lines)).encode()})
    assert not state.sniff(file)


def test_only_checkpoints_of_the_same_training_are_claimed():
    final, same, _ = folder_of(
        {
            "trainer_state.json": saved(entries(5)),
            "checkpoint-20/trainer_state.json": saved(entries(2)).replace(b"\n", b"\r\n"),
            "checkpoint-30/trainer_state.json": saved(entries(3, first_loss=2.0)),
        }
    )
    list(state.read(final, Hints()))
    assert final.claimed == [same]


def read_results(**contents):
    files = folder_of({f"{k}_results.json": json.dumps(v).encode() for k, v in contents.items()})
    return [f for file in files if results.sniff(file) for f in results.read(file, Hints())]


def test_results_are_closing_points_under_their_split():
    (fragment,) = read_results(
        all={"train_loss": 0.6, "perplexity": 4.0, "predict_f1": 0.9, "eval_samples": 50}
    )

    assert {c.name: (c.steps[0], c.values[0], c.closing) for c in fragment.columns} == {
        "train/train_loss": (LAST_STEP, 0.6, True),
        "eval/perplexity": (LAST_STEP, 4.0, True),
        "test/f1": (LAST_STEP, 0.9, True),
    }
    assert fragment.params == {"eval_samples": 50}


def test_a_sibling_says_which_split_a_result_is_of():
    fragments = read_results(all={"eval_f1": 0.8, "train_loss": 0.6}, test={"eval_f1": 0.8})
    assert [c.name for f in fragments for c in f.columns] == ["train/train_loss", "test/f1"]
