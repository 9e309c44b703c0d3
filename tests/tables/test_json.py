"""JSON Lines and history documents."""

import json
import math

import pandas as pd
import pytest

from tlsync.adapters.tables import json_reader
from tlsync.errors import NotALog
from tlsync.files.file import File
from tlsync.reader import Hints

LOSS, VAL = [0.9, 0.7, 0.5], [1.0, 0.8, 0.75]
COLUMNS = {"epoch": [1, 2, 3], "loss": LOSS, "val_loss": VAL}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CURVES = {"train/loss": dict(enumerate(LOSS, 1)), "eval/loss": dict(enumerate(VAL, 1))}
LAYOUTS = {
    "lines": LINES,
    "lines with commas": LINES.replace("}", "},"),
    "lines after a config": '{"lr": 0.1, "epochs": 3, "seed": 1}\n' + LINES,
    "lines, the last cut": LINES + '{"epoch": 4, "loss": 0.',
    "lines of strings": LINES.replace("0.7,", '"0.7",'),
    "nested lines": "".join(
        json.dumps({"epoch": n, "train": {"loss": a}, "metrics": {"val": {"loss": b}}}) + "\n"
        for n, a, b in zip(*COLUMNS.values(), strict=True)
    ),
    "objects run together": LINES.replace("\n", ""),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "lists": COLUMNS,
    "lists without a counter": {"loss": LOSS, "val_loss": VAL},
    "python's repr": str(COLUMNS),
    "records": RECORDS,
    "fenced": f"```json\n{json.dumps(RECORDS, indent=1)}\n```\n",
    "records, a line each": "[" + LINES.replace("}\n{", "},\n{") + "]",
    "wrapped records, a line each": '{"log": [\n' + LINES.replace("}\n{", "},\n{") + "]}",
    "records, cut": json.dumps([*RECORDS, {"loss": 0.25, "epoch": 4}], indent=1)[:-12],
    "wrapped": {"model": "small", "args": {"betas": [0.9, 0.99]}, "history": COLUMNS},
    "keyed by epoch": {
        f"epoch_{r['epoch']}": {"loss": r["loss"], "val_loss": r["val_loss"]} for r in RECORDS
    },
    "by split": {"train": {"loss": LOSS}, "val": {"loss": VAL}},
    "by metric": {"epochs": [1, 2, 3], "loss": {"train": LOSS, "valid": VAL}},
    "records by split": {
        split: [{"epoch": n, "loss": value} for n, value in enumerate(values, 1)]
        for split, values in (("train_history", LOSS), ("val_history", VAL))
    },
    "pairs": {"loss": [*enumerate(LOSS, 1)], "val_loss": [*enumerate(VAL, 1)]},
    "points": {
        name: [{"step": n, "value": value} for n, value in enumerate(values, 1)]
        for name, values in (("loss", LOSS), ("val_loss", VAL))
    },
    **{
        f"pandas {orient}": pd.DataFrame(COLUMNS).to_json(orient=orient)
        for orient in ("columns", "index", "records", "split", "table")
    },
}


def read(content, name="data.json"):
    file = File.from_bytes(
        (content if isinstance(content, str) else json.dumps(content)).encode(), name
    )
    return list(json_reader.read(file, Hints())) if json_reader.sniff(file) else []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_alike(curves_of, layout):
    assert curves_of(LAYOUTS[layout], "history.json") == CURVES


@pytest.mark.parametrize(
    "document",
    [
        {"small": COLUMNS, "large": {"loss": VAL}},
        [{"name": "small", "history": COLUMNS}, {"name": "large", "history": {"loss": VAL}}],
    ],
)
def test_a_run_for_each_history(document):
    assert [fragment.label for fragment in read(document)] == ["small", "large"]


def test_lists_of_different_lengths_keep_their_own_steps(curves_of):
    document = {"steps": [5, 10, 15], "loss": LOSS, "eval_steps": [15], "eval_loss": [0.6]}
    assert curves_of(document) == {"train/loss": {5: 0.9, 10: 0.7, 15: 0.5}, "eval/loss": {15: 0.6}}


def test_epoch_records_sit_at_their_epochs_last_step(curves_of):
    batches = [{"step": n, "epoch": (n + 1) // 2, "loss": 1 / n} for n in (1, 2, 3, 4)]
    epochs = [{"epoch": 1, "val_loss": 0.5}, {"epoch": 2, "val_loss": 0.25}]
    assert curves_of({"steps": batches, "epochs": epochs})["eval/loss"] == {2: 0.5, 4: 0.25}


def test_a_cut_list_loses_its_last_number(runs_of):
    (run,) = runs_of('{"loss": [0.9, 0.7, 0.5], "val_loss": [1.0, 0.8, 0.7', "history.json")
    assert run.series["eval/loss"].values.tolist() == [1.0, 0.8]
    assert "cut off" in run.notes[0]


def test_nan_is_a_value_and_null_is_not(curves_of):
    log = '{"step": 1, "loss": NaN}\n{"step": 2, "loss": null}\n{"step": 3, "loss": -Infinity}\n'
    loss = curves_of(log, "log.jsonl")["train/loss"]
    assert (list(loss), math.isnan(loss[1]), loss[3]) == ([1, 3], True, -math.inf)


@pytest.mark.parametrize(
    "document",
    [
        {"epochs": 10, "lr": 0.1, "lr_steps": [30, 60], "loss_weights": [1.0, 0.5, 0.25]},
        {"epoch": 3, "eval_loss": 0.4, "per_class_accuracy": [0.5, 0.9, 0.7]},
        {"fold_val_losses": [0.5, 0.4, 0.6]},
        {"precision": [0.5, 0.6, 0.7], "recall": [0.9, 0.8, 0.7]},
        {"vocab": {"loss": 0, "step": 1}, "merges": [["l", "o"], ["s", "s"]]},
        {"confusion_matrix": [[5, 1], [7, 9]], "test_loss": 0.3},
        {"0": {"precision": 0.5, "recall": 0.6}, "1": {"precision": 0.7, "recall": 0.8}},
        [{"model": "a", "val_loss": 0.5}, {"model": "b", "val_loss": 0.4}],
        [{"prompt": "Hi", "reward": 0.5}, {"prompt": "Ho", "reward": 0.7}],
        [{"step": 1, "text": "Boil"}, {"step": 2, "text": "Stir"}],
    ],
)
def test_other_documents_are_no_runs(document):
    with pytest.raises(NotALog):
        read(document)


@pytest.mark.parametrize("opening", ["", "["])
def test_a_large_data_set_is_refused_from_its_beginning(opening):
    content = (opening + '{"text": "a sample", "label": 1},\n' * 600_000).encode()
    file = File.from_bytes(content, "data.json")
    stream = file.open()
    stream.close = lambda: None
    assert json_reader.sniff(file) and file.sample
    file.opener = lambda: stream
    with pytest.raises(NotALog):
        json_reader.read(file, Hints())
    assert stream.tell() < len(content) / 2


@pytest.mark.parametrize("depth", [70, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(NotALog, match="nested deeper"):
        read('{"a": ' * depth + "1" + "}" * depth)


@pytest.mark.parametrize("opening", ['{"lr": 0.1, "epochs": 3}\n', LINES])
@pytest.mark.parametrize("steps", [9, 80_000])
def test_a_console_log_with_some_json_is_left_to_the_text_reader(opening, steps):
    console = opening + "".join(f"step {n} loss 0.{n}\n" for n in range(steps))
    assert read(console, "train.log") == []


def test_a_whole_last_line_needs_no_newline(curves_of):
    log = '{"step": 10, "loss": 0.9}\n{"step": 20, "loss": 0.8}'
    assert curves_of(log, "log.jsonl") == {"train/loss": {10: 0.9, 20: 0.8}}


def test_numbered_keys_are_the_steps_in_any_order(curves_of):
    history = {"10": {"loss": 0.9}, "100": {"loss": 0.5}, "20": {"loss": 0.8}}
    assert curves_of(history) == {"train/loss": {10: 0.9, 20: 0.8, 100: 0.5}}


def test_a_bare_list_is_named_by_its_file(curves_of, runs_of):
    assert curves_of([0.9, 0.7], "val_loss.json") == {"eval/loss": {1: 0.9, 2: 0.7}}
    assert runs_of([0.9, 0.7], "thresholds.json") == []


def test_rows_below_a_header(curves_of):
    assert curves_of([["step", "loss"], [5, 0.9], [10, 0.7]]) == {"train/loss": {5: 0.9, 10: 0.7}}


def test_the_best_record_beside_a_history_is_no_run(curves_of):
    records = [{"step": 5, "loss": 0.9}, {"step": 10, "loss": 0.7}]
    assert curves_of({"history": records, "best": records[1:]}) == {"train/loss": {5: 0.9, 10: 0.7}}
