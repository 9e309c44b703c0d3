import json
import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tlsync
from tlsync.adapters.notebooks import reader
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.reader import Hints

RESULT = (
    "TrainOutput(global_step=120, training_loss=0.75, "
    "metrics={'train_runtime': 61.5, 'train_loss': 0.75, 'epoch': 3.0})"
)
BY_EPOCH = ["Epoch", "Training Loss", "Validation Loss", "Roc Auc"]


def stream(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text.splitlines(keepends=True)}


def shown(text="<IPython.core.display.HTML object>", **others):
    data = {"text/plain": text} | {key.replace("_", "/"): value for key, value in others.items()}
    return {"output_type": "display_data", "data": data, "metadata": {}}


def table(header, rows, progress=""):
    head = "".join(f"<th>{name}</th>\n" for name in header)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return shown(
        text_html=f'<div>{progress}</div><table border="1" class="dataframe">\n<thead>\n'
        f'<tr style="text-align: left;">{head}</tr></thead><tbody>{body}</tbody></table><p>'
    )


def epochs(first, last, scale=1.0):
    return "".join(f"Epoch {n}, loss: {scale / (n + 1):.4f}\n" for n in range(first, last + 1))


def notebook(*cells):
    source = ["print('Epoch 1, loss: 9.5')\n", "print('Epoch 2, loss: 8.5')"]
    cells = [{"cell_type": "code", "source": source, "outputs": outputs} for outputs in cells]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


def fragments(content):
    return list(reader.read(File.from_bytes(content, "study.ipynb"), Hints()))


@pytest.fixture
def runs(tmp_path):
    def read(content, name="study.ipynb"):
        (tmp_path / name).write_text(content)
        os.utime(tmp_path / name, (1e9, 1e9))  # a fresh file's training would be RUNNING
        return list(tlsync.read(tmp_path))

    return read


def points(run, metric):
    series = run.series[metric]
    return dict(zip(series.steps.tolist(), series.values.tolist(), strict=True))


def test_the_trainers_epochs_get_the_steps_that_its_progress_line_proves(runs):
    rows = [[1, "No log", 0.9, 0.6], [2, 0.8, 0.7, 0.7], [3, 0.5, 0.6, 0.8]]
    drawn = table(BY_EPOCH, rows, "[120/120 01:00, Epoch 3/3]")
    copies = stream("{'roc_auc': 0.6}\n{'roc_auc': 0.7}\n{'roc_auc': 0.8}\n")
    [run] = runs(notebook([drawn, copies, shown(RESULT)]))
    assert (run.name, run.step_basis, run.status) == ("study", "recovered", "FINISHED")
    assert points(run, "train/loss") == {80: 0.8, 120: 0.5}
    assert points(run, "eval/roc_auc") == {40: 0.6, 80: 0.7, 120: 0.8}
    assert points(run, "train/train_loss") == {120: 0.75}
    assert run.end_time - run.start_time == pytest.approx(60)


@pytest.mark.parametrize(
    ("progress", "numbers", "steps", "status"),
    [
        ("[ 80/400 00:40 &lt; 02:40, 2.00 it/s, Epoch 2/10]", [1, 2], [40, 80], "FINISHED"),
        ("[ 91/400 00:45 < 02:35, 2.00 it/s, Epoch 2.25/10]", [1, 2], [40, 80], "KILLED"),
        ("[80/80 00:40, Epoch 2/2]", [0, 1, 2], [0, 40, 80], "FINISHED"),
        # Cut short by max_steps, then uneven accumulation, then no line at all: nothing is proved.
        ("[90/90 00:40, Epoch 2/3]", [1, 2], [1, 2], "FINISHED"),
        ("[48/48 00:40, Epoch 3/4]", [0, 2, 3], [0, 2, 3], "FINISHED"),
        ("", [1, 2], [1, 2], "FINISHED"),
    ],
)
def test_what_a_progress_line_proves(runs, progress, numbers, steps, status):
    [run] = runs(notebook([table(BY_EPOCH, [[n, 0.5, 0.4, 0.3] for n in numbers], progress)]))
    assert list(points(run, "eval/loss")) == steps
    assert run.step_basis == ("epoch" if steps == numbers else "recovered")
    assert run.status == status


def test_a_step_table_with_a_banner_and_columns_of_training(runs):
    banner = stream("Num examples = 1,200 | Num Epochs = 1 | Total steps = 2\n", "stderr")
    header = ["Step", "Training Loss", "rewards / format / mean"]
    rows = [[1, 0.5, 2.0], [2, 0.25, 3.0]]
    [run] = runs(notebook([banner, table(header, rows[:1]), table(header, rows)]))
    assert points(run, "train/rewards/format/mean") == {1: 2.0, 2: 3.0}
    assert run.params["num_examples"] == 1200


def test_a_training_too_short_for_a_row_keeps_its_result(runs):
    [run] = runs(notebook([table(["Step", "Training Loss"], []), shown(RESULT)]))
    assert points(run, "train/train_loss") == {120: 0.75}


def test_fastai_trains_once_and_its_rate_search_is_no_run(runs):
    header = ["epoch", "train_loss", "valid_loss", "time"]
    search = table(header, [[0, 3.5, "#na#", "00:02"]], "<progress value='1' max='3'></progress>")
    fit = table(header, [[0, 0.9, 0.8, "00:05"], [1, 0.6, 0.7, "00:05"]])
    [run] = runs(notebook([search], [fit]))
    assert points(run, "eval/loss") == {0: 0.8, 1: 0.7}


def test_cells_start_continue_or_only_score_a_training(runs):
    first, second = runs(
        notebook(
            [stream("Namespace(lr=0.01, seed=4)\n")],
            [stream(epochs(1, 4))],
            [stream("Test loss: 0.3100, test accuracy: 0.9100\n")],
            [stream(epochs(5, 7))],
            [stream(epochs(1, 3, 2.0)), {"output_type": "error", "ename": "RuntimeError"}],
        )
    )
    assert (first.name, second.name) == ("study/cell-2", "study/cell-5")
    assert list(points(first, "train/loss")) == [1, 2, 3, 4, 5, 6, 7]
    assert (first.params, second.params) == ({"lr": 0.01, "seed": 4}, {})
    assert second.status == "FAILED"


def test_a_training_that_lost_its_first_line_does_not_overwrite_the_one_before(runs):
    assert len(runs(notebook([stream(epochs(1, 5))], [stream(epochs(2, 5, 1.1))]))) == 2


def test_a_warning_in_the_middle_of_a_line_does_not_break_it(runs):
    text = epochs(1, 3)
    [run] = runs(notebook([stream(text[:40]), stream("slow disk\n", "stderr"), stream(text[40:])]))
    assert points(run, "train/loss") == {1: 0.5, 2: 0.3333, 3: 0.25}


def test_nbformat_3_and_kaggles_log(runs):
    output = {"output_type": "stream", "stream": "stdout", "text": [epochs(1, 3)]}
    old = {"nbformat": 3, "worksheets": [{"cells": [{"cell_type": "code", "outputs": [output]}]}]}
    log = [{"stream_name": "stdout", "time": 1.5, "data": epochs(n, n, 2.0)} for n in (1, 2)]
    runs(json.dumps(old))
    found = {run.name: points(run, "train/loss") for run in runs(json.dumps(log), "kernel.log")}
    assert found == {"study": {1: 0.5, 2: 0.3333, 3: 0.25}, "kernel": {1: 1.0, 2: 0.6667}}


def test_what_jupyter_writes_beyond_strict_json(runs):
    plot = shown("\ud83d", application_json={"y": [float("nan")]}, image_png="QUJD" * 100_000)
    [run] = runs(notebook([plot], [stream(epochs(1, 3))]))
    assert len(run.series["train/loss"]) == 3


def test_sources_and_data_frames_are_no_runs():
    frame = table(["", "epoch", "loss"], [[n, n, 1 / n] for n in (1, 2, 3)])
    frame["data"]["text/plain"] = "   epoch  loss\n0  1  1.0\n1  2  0.5\n2  3  0.3"
    with pytest.raises(NotALog, match="no training"):
        fragments(notebook([frame], []).encode())


def test_a_cut_notebook_is_named_as_damaged():
    with pytest.raises(NotALog, match="damaged notebook") as refusal:
        fragments(notebook([stream(epochs(1, 3))]).encode()[:-40])
    assert refusal.value.notable


WHOLE = notebook(
    [table(BY_EPOCH, [[1, 0.9, 0.8, 0.5], [2, 0.7, 0.6, 0.6]], "[8/8 00:04, Epoch 2/2]")],
    [table(["Step", "Training Loss"], [[5, 0.9]]), shown(RESULT)],
    [table(["epoch", "train_loss"], [[0, 0.9], [1, 0.8]])],
    [stream(epochs(1, 3))],
).encode()


@given(st.integers(0, len(WHOLE)), st.integers(0, 40), st.text("<>/td019.-[] ", max_size=6))
def test_damaged_notebooks_end_in_runs_or_a_clear_error(at, lost, noise):
    with suppress(NotALog, ReadError):
        found = fragments(WHOLE[:at] + noise.encode() + WHOLE[at + lost :])
        assert all(len(c.steps) == len(c.values) for one in found for c in one.columns)
