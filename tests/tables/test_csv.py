"""Delimited text as people save it."""

import math
import re
import subprocess
import sys

import pytest

from tlsync.adapters.tables import csv_reader
from tlsync.errors import NotALog, ReadError
from tlsync.files import text
from tlsync.files.file import File
from tlsync.reader import Hints

CLEAN = "epoch,loss,val_loss\n1,0.9,1.25\n2,0.7,1.125\n3,0.5,1.0625\n"
CURVES = {"train/loss": {1: 0.9, 2: 0.7, 3: 0.5}, "eval/loss": {1: 1.25, 2: 1.125, 3: 1.0625}}
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "utf-16": CLEAN.encode("utf-16"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "padded": CLEAN.replace(",", " ,  "),
    "title rows": "Trial 4, second try,\nbatch size,32,\n,,\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("5\n", "5,\n"),
    "repeated header": CLEAN.replace("\n2,", "\nepoch,loss,val_loss\n2,"),
    "header in another order": CLEAN.replace("3,0.5,1.0625", "epoch,val_loss,loss\n3,1.0625,0.5"),
    "message between rows": CLEAN.replace("\n2,", "\nsaving, please wait\n2,"),
    "stray quote": CLEAN.replace("\n2,", '\n"interrupted\n2,'),
    "footer": CLEAN + "mean,0.7,1.1\n",
    "total": CLEAN + "Total,2.1,3.4375\n",
    "full-width digits": CLEAN.replace("0.7", "０．７"),
    "tensors": CLEAN.replace("0.7", "\"tensor(0.7, device='cuda:0')\"").replace("0.5", "[0.5]"),
    "counted of a total": CLEAN.replace("\n1,", "\n1/3,").replace("\n2,", "\n2/3,"),
    "newest first": "epoch,loss,val_loss\n3,0.5,1.0625\n2,0.7,1.125\n1,0.9,1.25\n",
    "saved twice by pandas": "Unnamed: 0.1," + CLEAN.replace("\n", "\n0,", 3),
    "no last newline": CLEAN.rstrip(),
    "cells of several lines": (
        'epoch,loss,val_loss,note\n1,0.9,1.25,"a\n7,8,9,b"\n2,0.7,1.125,\n3,0.5,1.0625,"c\nd"'
    ),
}


def read(content, name="log.csv"):
    file = File.from_bytes(content.encode(), name)
    return list(csv_reader.read(file, Hints())) if csv_reader.sniff(file) else []


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_reads_alike(curves_of, form):
    assert curves_of(SAVED[form]) == CURVES


@pytest.mark.parametrize("block_bytes", [61, 97, 256])
def test_block_edges_change_nothing(curves_of, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    rows = "".join(f'{step},{step / 8},"line\nbreak"\n' for step in range(60))
    assert curves_of("step,loss,note\n" + rows) == {"train/loss": {n: n / 8 for n in range(60)}}


@pytest.mark.parametrize("last", ["40", "40,0.1", "40,0.125,", "40,0.125,2.5e-0", "40,0.125,2.5e"])
def test_a_cut_last_row_is_left_out(runs_of, last):
    rows = "".join(f"{step},0.250,2.5e-05\n" for step in (10, 20, 30))
    (run,) = runs_of("step,loss,lr\n" + rows + last)
    assert run.step_range == (10, 30)
    assert "cut off" in run.notes[0]


def test_rows_may_leave_off_their_last_cells(curves_of):
    curves = curves_of("step,loss,val_loss\n1,0.9\n2,0.7,0.8\n3,0.5\n")
    assert curves == {"train/loss": {1: 0.9, 2: 0.7, 3: 0.5}, "eval/loss": {2: 0.8}}


def test_thousands_separators(curves_of):
    expected = {"train/loss": {900: 0.5, 1800: 0.25}}
    assert curves_of('step,loss\n900,0.5\n"1,800",0.25\n') == expected
    assert curves_of("step;loss\n900;0,5\n1.800;0,25\n") == expected


def test_nan_is_a_value_and_an_empty_cell_is_not(curves_of):
    loss = curves_of("step,loss\n1,inf\n2,\n3,nan\n4,N/A\n")["train/loss"]
    assert list(loss) == [1, 3]
    assert loss[1] == math.inf
    assert math.isnan(loss[3])


def test_a_cell_that_is_no_number_is_mentioned(runs_of):
    (run,) = runs_of(CLEAN.replace("0.7", "#DIV/0!"))
    assert len(run.series["train/loss"]) == 2
    assert "#DIV/0!" in run.notes[0]


def test_rows_wider_than_the_header_are_an_error():
    with pytest.raises(ReadError, match="more cells than"):
        read("epoch,loss\n1,0.5,0.9\n2,0.4,0.8\n3,0.3,0.7\n")


def test_too_many_columns_are_refused():
    names = ",".join(f"m{number}" for number in range(10_001))
    with pytest.raises(NotALog, match="limit of 10,000"):
        read(f"step,{names}\n" + f"1{',1' * 10_001}\n" * 2)


def test_a_header_longer_than_the_sniffed_bytes(runs_of):
    names = ",".join(f"gradient_norm_of_layer_{number}" for number in range(3000))
    (run,) = runs_of(f"step,{names}\n1{',0.5' * 3000}\n2{',0.25' * 3000}\n")
    assert len(run.series) == 3000


@pytest.mark.parametrize(
    "console",
    [
        "Epoch 1, loss: 0.5, acc: 0.7\nEpoch 2, loss: 0.4, acc: 0.8\n",
        "Loading data, please wait\nstep 1, loss 0.5\nstep 2, loss 0.4\n",
        "epoch,1,loss,0.5\nepoch,2,loss,0.4\nepoch,3,loss,0.3\n",
        "2024-05-01 10:00:00,123 started\n2024-05-01 10:00:05,456 step 1 loss 0.5\n",
        "| epoch | loss |\n|---|---|\n| 1 | 0.5 |\n| 2 | 0.4 |\n",
        "rank: 0, device: cpu, workers: 1\nshape (3, 32, 32)\nstep 1 loss 0.5\nstep 2 loss 0.4\n",
        "Namespace(lr=0.1, epochs=3)\nstep 1, 0.5\nstep 2, 0.4\n",
    ],
)
def test_console_logs_are_left_to_the_text_reader(console):
    assert read(console, "train.log") == []


def test_small_files_are_read_without_pandas(tmp_path):
    (tmp_path / "a.csv").write_text(
        "step,loss,date,mode\n1,0.5,2024-05-01,train\n2,,,val\n3,.2,,\n"
    )
    (tmp_path / "b.jsonl").write_text('{"step": 1, "loss": 0.7}\n{"step": 2, "loss": 0.6}\n')
    script = (
        "import sys, tlsync; print(len(list(tlsync.read(sys.argv[1]))), 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).split() == [
        b"2",
        b"False",
    ]
