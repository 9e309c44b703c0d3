"""The spellings and surroundings of the Trainer's console output."""

import math
import re
import textwrap

import pytest
from trainer_logs import folder_of, misplaced, points, read_console, steps
from trainer_simulation import Job, Settings

from tlsync.adapters.huggingface import console
from tlsync.adapters.huggingface.console import transcript
from tlsync.errors import ReadError
from tlsync.model import Status, StepBasis, TimeBasis
from tlsync.reader import Hints

BANNER = """\
***** Running training *****
  Num examples = 1,280
  Num Epochs = 1
  Total train batch size (w. parallel, distributed & accumulation) = 32
  Total optimization steps = 40
"""
SUMMARY = (
    "{'train_runtime': 80.0, 'train_samples_per_second': 16.0, 'train_steps_per_second': 0.5, "
    "'train_loss': 0.7, 'epoch': 1.0}\n"
)
EVAL = "{'eval_loss': %s, 'eval_runtime': 2.0, 'eval_samples_per_second': 9.0%s}\n"
FRAME = "\r 50%%|##  | %d/40 [00:10<00:10,  2.00it/s]"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9\nMemoryError\n'


def losses(extra="", prefix="", count=4):
    return "".join(
        f"{prefix}{{'loss': {1 / n:.4f}, 'learning_rate': {(4 - n) * 1e-5:.0e}, {extra}"
        f"'epoch': {n / 4}}}\n"
        for n in range(1, count + 1)
    )


@pytest.mark.parametrize(
    ("printed", "name", "value"),
    [
        ("'rewards/chosen': -0.25", "train/rewards/chosen", -0.25),
        ("'memory/max_active (GiB)': '7.5'", "train/memory/max_active (GiB)", 7.5),
        ("'kl': np.float64(0.125)", "train/kl", 0.125),
        ("'grad_norm': tensor(1.5, device='cuda:0')", "train/grad_norm", 1.5),
        ("'grad_norm': inf", "train/grad_norm", math.inf),
        ("'skipped': None, 'shape': (2, 3), 'aux': 2e-07", "train/aux", 2e-7),
        ("'note': \"it's\", 'all': [1, 2], 'aux': 3", "train/aux", 3),
        ("'span': {'f1': 0.5}", "train/span/f1", 0.5),
    ],
)
def test_spellings_of_a_value(printed, name, value):
    (fragment,) = read_console(losses(f"{printed}, ") + SUMMARY)

    assert points(fragment, name) == [(step, value) for step in (10, 20, 30, 40)]
    curves = {column.name for column in fragment.columns if not column.closing}
    assert curves == {"train/loss", "train/learning_rate", "train/epoch", name}


def test_swift_names_its_steps_and_times():
    extra = "'global_step/max_steps': '{}/90', 'percentage': '5.00%', 'elapsed_time': '1h {}m 2s', "
    lines = losses(extra.format("N", "N")).splitlines(keepends=True)
    (fragment,) = read_console("".join(x.replace("N", str(7 * n)) for n, x in enumerate(lines, 1)))

    assert (fragment.step_basis, fragment.status) == (StepBasis.LOGGED, Status.KILLED)
    assert steps(fragment) == [7, 14, 21, 28]
    assert fragment.columns[0].times.tolist() == [4022, 4442, 4862, 5282]
    assert len(fragment.columns) == 3


def test_summaries_alone_are_a_run_each():
    ending = SUMMARY + EVAL % (0.5, ", 'epoch': 1.0")
    log = "".join(ending.replace("0.7", f"0.{n}") for n in range(1, 6))
    assert [steps(f, "train/train_loss", closing=True) for f in read_console(log)] == [[40]] * 5


def test_a_loggers_clock_and_the_banner_are_used():
    log = BANNER + losses(prefix="[INFO|2025-03-01 10:00:00] hook.py:9 >> ", count=3)
    (fragment,) = read_console(log.replace("10:00:00", "09:59:00", 1))

    assert (steps(fragment), fragment.time_basis) == ([10, 20, 30], TimeBasis.CLOCK)
    assert fragment.columns[0].times[1] - fragment.columns[0].times[0] == 60
    assert fragment.params["total_train_batch_size"] == 32


def test_a_printed_logging_interval_gives_the_steps():
    arguments = "TrainingArguments(\nlearning_rate=3e-05,\nlogging_steps=25,\nseed=4,\n)\n"
    (fragment,) = read_console(arguments + losses(count=3))

    assert (steps(fragment), fragment.step_basis) == ([25, 50, 75], StepBasis.RECOVERED)
    assert fragment.params["seed"] == 4


def test_checkpoint_names_give_an_estimate():
    lines = losses().splitlines(keepends=True)
    lines[1] += "Saving model checkpoint to out/checkpoint-100\n"
    (fragment,) = read_console("".join(lines))

    assert (steps(fragment), fragment.step_basis) == ([50, 100, 150, 200], StepBasis.ESTIMATED)


def test_closing_tables_sit_at_the_last_step_under_their_split():
    tables = """\
***** train metrics *****
  total_flos    =        3GF
  train_runtime = 0:01:20.01
  train_samples =       1280
***** eval metrics *****
  eval_loss  = 0.4
  perplexity = 1.5
***** test metrics *****
  eval_loss = 0.6
***** predict metrics *****
  predict_f1 = 0.9"""
    (fragment,) = read_console(losses() + SUMMARY + tables)
    closing = {c.name: c.values.tolist() for c in fragment.columns if c.closing}

    assert {c.steps[0] for c in fragment.columns if c.closing} == {40}
    assert closing["train/train_runtime"] == [80]
    assert closing["train/total_flos"] == [3 * 2**30]
    held_out = {name: values for name, values in closing.items() if not name.startswith("train")}
    assert held_out == {
        "eval/loss": [0.4],
        "eval/perplexity": [1.5],
        "test/loss": [0.6],
        "test/f1": [0.9],
    }
    assert fragment.params["train_samples"] == 1280


def test_evaluations_before_and_after_each_training():
    def training(before, after):
        return EVAL % (before, "") + losses() + SUMMARY + EVAL % (after, ", 'epoch': 1.0")

    first, second = read_console(training(2.5, 0.5) + training(2.4, 0.4))

    assert (points(first, "eval/loss"), points(second, "eval/loss")) == ([(0, 2.5)], [(0, 2.4)])
    assert points(first, "eval/loss", closing=True) == [(40, 0.5)]


@pytest.mark.parametrize(
    "copy",
    [
        f"[{', '.join(losses().replace('}', ', step: 1}').splitlines())}]\n",
        losses("'step': 10, "),
        f"TrainOutput(global_step=40, training_loss=0.7, metrics={SUMMARY.strip()})\n",
        SUMMARY.replace("'train_loss'", "'total_flos': 5.0, 'train_loss'"),
    ],
    ids=["history", "history line by line", "TrainOutput", "metrics"],
)
def test_what_the_script_prints_again_counts_once(copy):
    (fragment,) = read_console(losses() + SUMMARY + copy)
    assert steps(fragment) == [10, 20, 30, 40]


def test_evaluations_that_a_callback_echoes_count_once():
    log = ""
    for n, line in enumerate(losses().splitlines(keepends=True), 1):
        result = EVAL % (2 / n, f", 'epoch': {n / 4}")
        log += f"{line}Callback got {result}{result}"
    (fragment,) = read_console(log + SUMMARY)
    assert points(fragment, "eval/loss") == [(10 * n, 2 / n) for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("rate", ["", "'learning_rate': 1e-05, "])
def test_the_first_dicts_are_a_run(count, rate):
    lines = [f"{{'loss': {2 / n}, {rate}'epoch': 0.{n}}}\n" for n in (1, 2)]
    (fragment,) = read_console("".join(lines[:count]))
    assert points(fragment, "train/loss") == [(1, 2), (2, 1)][:count]


def test_a_last_frame_proves_nothing_once_records_were_cut_out():
    job = Job(Settings(capture="pasted", batches=100, logging=5, killed=0.63)).run()
    lines = job.files()["job.out"].splitlines(keepends=True)
    (fragment,) = read_console(b"".join([*lines[:12], b"...\n", lines[-1]]))

    assert fragment.step_basis is StepBasis.ESTIMATED
    assert not misplaced(fragment, job.truth)


@pytest.mark.parametrize(("kept", "basis"), [(25, "recovered"), (18, "estimated")])
def test_at_a_constant_rate_the_total_must_bear_the_last_frame_out(kept, basis):
    job = Job(Settings(capture="pasted", logging=5, schedule="constant", killed=0.63)).run()
    lines = job.files()["job.out"].splitlines(keepends=True)
    (fragment,) = read_console(b"".join([*lines[:kept], lines[-1]]))
    assert fragment.step_basis == basis


def test_a_resume_alone_is_not_a_tiny_training_from_the_start():
    job = Job(Settings(capture="stdout", batches=20, evaluation="epoch", schedule="constant"))
    job._attempt(10, None)
    (fragment,) = read_console(job.files()["job.out"].replace(b": 1}", b": 1.0}"))
    assert fragment.step_basis.is_guess or not misplaced(fragment, job.truth)


def test_a_bar_redrawn_above_the_records_gives_an_estimate():
    records = "".join(f"{{'loss': {9 / k:.4f}, 'epoch': {k / 8:.2f}}}\n" for k in range(1, 6))
    (fragment,) = read_console(FRAME % 27 + "\n" + records)
    assert (fragment.step_basis, steps(fragment)) == (StepBasis.ESTIMATED, [5, 10, 15, 20, 25])


def test_an_epoch_that_falls_back_while_the_rate_decays_is_no_resume():
    records = "".join(
        f"{{'loss': {9 / k:.4f}, 'learning_rate': {(8 - k) / 1000}, 'epoch': {epoch}}}\n"
        for k, epoch in enumerate([0.5, 1.0, 1.5, 2.0, 1.25, 1.75], 1)
    )
    (fragment,) = read_console(records)
    assert len(steps(fragment)) == 6


def test_a_diverged_runs_identical_lines_all_count():
    stuck = "{'loss': 0.0, 'grad_norm': nan, 'learning_rate': 1e-05, 'epoch': 0.0}\n"
    (fragment,) = read_console(stuck * 6)
    assert len(steps(fragment)) == 6


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (losses() + SUMMARY + TRACEBACK, Status.FINISHED),
        (BANNER + losses(count=2) + TRACEBACK, Status.FAILED),
        (TRACEBACK + BANNER + losses(count=2), Status.KILLED),
        (losses(count=2), None),
        (losses(count=2) + FRAME % 21 + TRACEBACK + FRAME % 23, Status.FAILED),
        (losses(count=2) + FRAME % 21 + TRACEBACK + FRAME % 22 + FRAME % 23, Status.KILLED),
    ],
)
def test_status(log, status):
    assert read_console(log)[0].status is status


@pytest.mark.parametrize(
    "log",
    [
        "{'loss': 0.5, 'learning_rate': 0.1, 'epoch': 0.5, 'step': 10}\n" * 5,
        "{'loss': 0.5, 'learning_rate': 0.1, 'epoch': 1}\n" * 5,
        "{'epoch': 1.0, 'loss': 0.5, 'learning_rate': 0.1}\n" * 5,
        f"TrainOutput(global_step=40, metrics={SUMMARY.strip()})\n",
        "loss: 0.9\nloss: 0.8\n" + EVAL % (0.5, ", 'epoch': 3.0"),
        "".join(f"step {n}0 | train loss {1 / n:.3f}\n" for n in range(1, 6)) + SUMMARY,
        BANNER + " 50%|██  | 20/40 [00:10<00:10,  2.00it/s]\n" + TRACEBACK,
    ],
)
def test_other_logs_are_left_to_the_next_reader(log):
    assert read_console(log) == []


@pytest.mark.parametrize(
    "names", [("a.out", "a.err"), ("stdout.txt", "stderr.txt"), ("run.o71", "run.e71")]
)
def test_standard_error_is_paired_and_claimed(names):
    job = Job(Settings(capture="split", batches=400, logging=5, killed=0.9)).run()
    out, err = folder_of(dict(zip(names, job.files().values(), strict=True)))
    (fragment,) = console.read(out, Hints())

    assert (fragment.step_basis, out.claimed) == (StepBasis.RECOVERED, [err])
    assert not misplaced(fragment, job.truth)


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.replace(b"\r", b"\n"),
        lambda log: log.replace(b"\n", b"\r\n"),
        lambda log: log.replace(b"\x1b[A", b""),
        lambda log: log.replace(b"{", b"\x1b[32m{").replace(b"}", b"}\x1b[0m"),
        lambda log: log.decode().encode("utf-16"),
    ],
    ids=["no CR", "CRLF", "no cursor codes", "colour", "UTF-16"],
)
def test_a_resaved_log_reads_the_same(change):
    job = Job(Settings(capture="buffered", evaluation=30)).run()
    (fragment,) = read_console(change(job.files()["job.out"]))

    assert (fragment.step_basis, len(steps(fragment))) == (StepBasis.RECOVERED, 20)
    assert not misplaced(fragment, job.truth)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda line: "\n".join(line[at : at + 37] for at in range(0, len(line), 37)),
        lambda line: textwrap.fill(line, 50),
        lambda line: line.replace(", ", ",\n "),
        lambda line: line.replace("{", "{\n  ").replace(", ", ",\n  ").replace("}", "\n}"),
    ],
    ids=["anywhere", "between words", "pprint", "rich"],
)
@pytest.mark.parametrize("version", ["4.55", "5.27"])
def test_wrapped_dicts_read_the_same(wrap, version, monkeypatch):
    job = Job(Settings(version, evaluation=30)).run()
    log = re.sub(r"\{.*\}", lambda found: wrap(found[0]), job.files()["job.out"].decode())
    monkeypatch.setattr(transcript, "THINNED_BYTES", 97)
    monkeypatch.setattr(transcript, "LEAST_BLOCK_BYTES", 2000)
    (fragment,), (unwrapped,) = read_console(log), read_console(job.files())

    assert fragment.step_basis is StepBasis.RECOVERED
    for ours, theirs in zip(fragment.columns, unwrapped.columns, strict=True):
        assert points(fragment, ours.name, ours.closing) == points(
            unwrapped, theirs.name, theirs.closing
        )


def test_other_output_inside_a_wrapped_dict_is_no_value():
    broken = "{'loss': 0.1\n25 files cached\n5, 'learning_rate': 0.0, 'epoch': 1.25}\n"
    (fragment,) = read_console(losses() + broken)
    assert len(steps(fragment)) == 4


@pytest.mark.parametrize("batches", [100, 5000], ids=["telling epochs", "coarse epochs"])
def test_a_dict_above_a_cut_does_not_take_a_later_redraw(batches):
    job = Job(Settings(batches=batches, epochs=1, logging=5)).run()
    lines = job.files()["job.out"].split(b"\n")
    (fragment,) = read_console(b"\n".join(lines[:8] + lines[10:]))

    assert fragment.step_basis is StepBasis.ESTIMATED
    assert steps(fragment)[6:9:2] == [35, 55]


def test_redraws_on_a_grid_need_no_help_from_odd_epochs():
    log = Job(Settings(batches=100, logging=10)).run().files()["job.out"]
    (fragment,) = read_console(log.replace(b"'epoch': 0.", b"'epoch': 0.0"))
    assert (fragment.step_basis, steps(fragment)) == (StepBasis.RECOVERED, [*range(10, 201, 10)])


def test_block_edges_do_not_matter(monkeypatch):
    job = Job(Settings(capture="buffered", evaluation=30, killed=0.8)).run()
    monkeypatch.setattr(transcript, "THINNED_BYTES", 97)
    monkeypatch.setattr(transcript, "LEAST_BLOCK_BYTES", 1)
    (fragment,) = read_console(job.files())

    assert (fragment.step_basis, len(steps(fragment))) == (StepBasis.RECOVERED, 15)
    assert not misplaced(fragment, job.truth)


def test_too_many_trainings_are_refused():
    with pytest.raises(ReadError, match="2,000 trainings"):
        read_console(losses(count=2) * 2001)
