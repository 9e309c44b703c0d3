"""An attempt's evidence in the solver's terms: facts, what people said, and guesses."""

from collections.abc import Iterator, Mapping
from math import floor, inf, isfinite

import numpy as np

from tlsync.adapters.huggingface.console import schedule
from tlsync.adapters.huggingface.console.attempts import Attempt
from tlsync.adapters.huggingface.console.evidence import Evidence
from tlsync.adapters.huggingface.records import MAX_STEP, Kind
from tlsync.adapters.huggingface.steps.epochs import ANY, Span
from tlsync.adapters.huggingface.steps.puzzle import Bounds, Clue, Puzzle, usual_gap
from tlsync.model import Ints, Param
from tlsync.reader import Hints


def puzzle(evidence: Evidence) -> Puzzle:
    attempt, pins = evidence.attempt, evidence.pins
    low = np.maximum(evidence.lines.kind == Kind.LOSS, float(evidence.continued_from))
    bounds = Bounds(np.where(np.isnan(pins), low, pins), np.where(np.isnan(pins), inf, pins))
    epochs, other = attempt.epochs, evidence.stream
    if other and evidence.is_streamed:
        epochs, other = other, None
    kind, is_version_5 = evidence.lines.kind, attempt.marks.quoted
    return Puzzle(kind, attempt.event, epochs, other, bounds, evidence.total, is_version_5)


def facts(evidence: Evidence) -> Iterator[Clue]:
    if not np.isnan(evidence.pins).all():
        yield Clue("the steps printed" if evidence.is_stated.any() else "the bar's redraws")
    if evidence.is_streamed:
        yield Clue("a data set with no length", rate=evidence.total)
    if evidence.closing_frame is not None:
        end = int(evidence.closing_frame.count[0])
        yield Clue(f"a bar ending at {end}", last_step=Span(end, end))
    else:
        yield from _share_of_the_total(evidence)
        yield from _epoch_length_in_banner(evidence)
        yield from (clue for clue in _where_the_bar_stopped(evidence) if clue.proves)


def statements(evidence: Evidence, hints: Hints, params: Mapping[str, Param]) -> Iterator[Clue]:
    """The user's word, then the arguments that the script printed."""
    if length := hints.steps_per_epoch:
        yield Clue(f"--steps-per-epoch {length}", Span(length, length))
    if hints.log_every:
        yield every(evidence, hints.log_every, f"--log-every {hints.log_every}")
    if interval := _printed_interval(evidence.attempt, params, "logging", Kind.LOSS):
        yield every(evidence, interval, f"logging_steps={interval}")
    if interval := _printed_interval(evidence.attempt, params, "eval", Kind.EVAL):
        yield Clue(f"eval_steps={interval}", eval_interval=Span(interval, interval))


def guesses(evidence: Evidence) -> Iterator[Clue]:
    attempt, frames, total = evidence.attempt, evidence.frames, evidence.total
    if (rate := _rate_by_schedule(evidence)) != ANY:
        yield Clue(f"the learning rate's fall over {_in_words(total)}", rate, proves=False)
    yield from (clue for clue in _where_the_bar_stopped(evidence) if not clue.proves)
    if gap := usual_gap(frames.redraws.count):
        yield every(evidence, gap, "the bar's redraws", proves=False)
    if len(frames) == 1 and frames.position[0] < evidence.lines.position[0]:
        count = int(frames.count[0])
        yield Clue(f"a bar at {count}", last_step=Span(0, count), reached=count - 1, proves=False)
    yield from _ceilings(attempt, "the bar's frames", frames.position, frames.count)
    saved = np.array(attempt.marks.checkpoints, np.int64).reshape(-1, 2)
    yield from _ceilings(attempt, "the checkpoints' names", *saved[saved[:, 0] < attempt.before].T)
    if attempt.finished and isfinite(total.high):
        yield Clue(_in_words(total), last_step=total, proves=False)
    elif attempt.finished and isfinite(evidence.runtime_steps.high):
        # These are the steps since a checkpoint, which lies up to one interval before the start.
        epochs, steps = attempt.epochs.printed, evidence.runtime_steps
        done, gap = epochs[-1] - epochs[0], np.diff(epochs).max(initial=0)
        rate = Span(steps.low / (done + gap), steps.high / done) if done > 0 else ANY
        last_step = ANY if done > 0 else steps
        yield Clue("runtime times steps per second", rate, last_step, proves=False)


def every(evidence: Evidence, interval: int, says: str, *, proves: bool = True) -> Clue:
    """Losses come every `interval` steps. In a resume only the epochs say from where."""
    epochs, rate = evidence.attempt.epochs[evidence.attempt.events(Kind.LOSS)], ANY
    if evidence.starts_late and len(epochs) > 1:
        steps = interval * (len(epochs) - 1)
        least, most = epochs.low[-1] - epochs.high[0], epochs.high[-1] - epochs.low[0]
        rate = Span((steps - 2) / most, (steps + 2) / least if least > 0 else inf)
    return Clue(says, rate, interval=Span(interval, interval), proves=proves)


def _in_words(total: Span) -> str:
    upto = "" if total.low == total.high else f" to {total.high:.0f}"
    return f"a total of {total.low:.0f}{upto} steps"


def _printed_interval(attempt: Attempt, params: Mapping[str, Param], what: str, kind: Kind) -> int:
    """0 where none was printed, or it is a default that logging by epoch leaves unused."""
    interval, events = params.get(f"{what}_steps"), attempt.events(kind)
    if type(interval) is not int or not 0 < interval < MAX_STEP or not len(events):
        return 0
    strategy = str(params.get(f"{what}_strategy", "")).lower()
    each_epoch = attempt.epochs[events[:-1]].are_whole().all() and "steps" not in strategy
    return 0 if each_epoch else interval


def _rate_by_schedule(evidence: Evidence) -> Span:
    total, end = evidence.total, schedule.epoch_of_zero_rate(evidence.attempt)
    if not end or evidence.stream:
        return ANY
    # From 4.51 on the printed rate lags by a step.
    return Span(total.low / end * 0.995, (total.high + 1) / end * 1.005)


def _share_of_the_total(evidence: Evidence) -> Iterator[Clue]:
    """A summary follows an early stop too, so something else must show how far the plan got."""
    attempt, total = evidence.attempt, evidence.total
    if not attempt.finished or not isfinite(total.high):
        return
    done, left = attempt.epochs.printed[-1], schedule.epochs_left(attempt)
    is_last_epoch = left < 0.5 or done == evidence.banner.get("num_train_epochs")
    if done.is_integer() and is_last_epoch and not evidence.stream:
        yield Clue(_in_words(total), last_step=total)
    elif left < done and not evidence.stream:
        rounding = done - attempt.epochs.low[-1]
        least = floor(total.low * (done - rounding) / (done + left + rounding))
        yield Clue(_in_words(total), last_step=Span(least, total.high))
    elif evidence.stream and not attempt.marks.quoted:
        # transformers 5 counts the steps that were run, but a stream's epochs go by the plan.
        yield Clue(_in_words(total), last_step=Span(0, total.high))


def _epoch_length_in_banner(evidence: Evidence) -> Iterator[Clue]:
    examples, batch, epochs, total = (
        evidence.banner.get(name, 0)
        for name in ("num_examples", "total_train_batch_size", "num_train_epochs", "total_steps")
    )
    if examples and batch:
        rate = Span(max(1, examples // batch), -(-examples // batch))
        # Packing, or a script's own loader, makes the banner's examples no guide.
        if (epochs - 1) * rate.low < total <= epochs * rate.high:
            says = f"the banner's {examples} examples in batches of {batch}"
            yield Clue(says, rate, Span(0, total))


def _where_the_bar_stopped(evidence: Evidence) -> Iterator[Clue]:
    """Where no dict was lost, a killed bar stopped after the last record and before the next."""
    attempt = evidence.attempt
    later = evidence.frames.between(evidence.lines.position[-1], inf)
    in_step = not (attempt.finished or attempt.apart or attempt.marks.buffered)
    if in_step and len(later) and (count := int(later.count[0])):
        losses = attempt.epochs[attempt.events(Kind.LOSS)].high
        next_due = losses[-1] + np.diff(losses, prepend=0).max() if len(losses) else inf
        # If the last records were cut out, epochs seem longer than they are. The learning rate
        # gives that away, and else it shows in a total that is no whole number of epochs.
        rate = _rate_by_schedule(evidence)
        if not next_due * rate.high * 1.05 < count:
            planned = np.array([attempt.epochs.low[-1], next_due]) * later.total[0] / count
            is_uncut = rate != ANY or bool(np.ceil(planned[0]) <= planned[1] < planned[0] + 1)
            says = f"a bar at {count}"
            yield Clue(says, last_step=Span(0, count), reached=count - 1, proves=is_uncut)


def _ceilings(attempt: Attempt, says: str, positions: Ints, steps: Ints) -> Iterator[Clue]:
    """No record is past the step named next after it, and some are within an interval or two."""
    following = np.searchsorted(positions, attempt.training.position)
    rows = np.flatnonzero((following < len(positions)) & (attempt.epochs.low > 0))
    if len(rows) and not attempt.apart:
        ceilings = steps[following[rows]].astype(float)
        most = attempt.epochs[rows].rate(ceilings * 0, ceilings).high
        yield Clue(says, Span(most * len(rows) / (len(rows) + 2), most), proves=False)
