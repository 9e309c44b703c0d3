"""Step recovery over random Trainer settings and captures."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trainer_logs import misplaced, points, read_console, steps
from trainer_simulation import CAPTURES, Job, Settings, awkward_settings, random_settings

from tlsync.model import StepBasis

SEEDS = (*range(600), 203492, 401188)


def is_provable(settings):
    """The log shows the bar's redraws, or else where the training ended."""
    if settings.capture in ("unbuffered", "buffered", "split"):
        return True
    shows_bar = settings.capture in ("pasted", "collapsed")
    return not settings.killed and (shows_bar or not settings.early_stop)


@pytest.fixture(scope="module")
def outcomes():
    jobs = (Job(random_settings(seed)).run() for seed in SEEDS)
    return [(job.settings, job.truth, read_console(job.files())) for job in jobs]


def test_a_proved_step_is_never_wrong(outcomes):
    for case, truth, fragments in outcomes:
        for fragment in fragments:
            assert fragment.step_basis.is_guess or not misplaced(fragment, truth), case


def test_nor_in_a_log_that_looks_like_another_trainings():
    for seed in (*range(300), 201881, 203111):
        job = Job(awkward_settings(seed)).run()
        for fragment in read_console(job.files()):
            assert fragment.step_basis.is_guess or not misplaced(fragment, job.truth), seed


def test_provable_logs_come_out_right_and_most_are_proved(outcomes):
    provable = [(truth, found) for case, truth, found in outcomes if is_provable(case) and found]
    right = sum(not any(misplaced(f, truth) for f in found) for truth, found in provable)
    proved = sum(not any(f.step_basis.is_guess for f in found) for _, found in provable)

    assert len(provable) > len(SEEDS) / 2
    assert right >= 0.97 * len(provable)
    assert proved >= 0.9 * len(provable)


def test_every_printed_loss_is_read_once(outcomes):
    for case, truth, fragments in outcomes:
        if not case.killed:
            values = [value for f in fragments for _, value in points(f, "train/loss")]
            assert values == list(truth.get("train/loss", ())), case


@pytest.mark.parametrize("capture", sorted(set(CAPTURES) - {"stdout"}))
def test_two_trainings_in_one_file_stay_apart(capture):
    job = Job(Settings(capture=capture, batches=60, logging=10, evaluation="epoch")).run()
    job.settings = Settings(capture=capture, batches=45, epochs=3, logging=7)
    first, second = read_console(job.run().files())

    assert (first.resumed, second.resumed) == (False, False)
    assert steps(first) == list(range(10, 121, 10))
    assert steps(first, "eval/loss") == [60, 120]
    assert steps(second) == list(range(7, 136, 7))


@pytest.mark.parametrize("capture", ["unbuffered", "buffered", "stdout"])
def test_a_growing_log_never_moves_a_point(capture):
    job = Job(Settings(capture=capture, batches=150, logging=2, evaluation=50)).run()
    log = job.files()["job.out"]

    counts = []
    for size in [*range(0, len(log), len(log) // 40), len(log)]:
        fragments = read_console(log[:size], live=True)
        assert not any(misplaced(fragment, job.truth) for fragment in fragments)
        counts.append(sum(len(steps(fragment)) for fragment in fragments))
    assert counts == sorted(counts)
    assert counts[-1] == 150
    assert (counts[-2] == 0) == (capture == "stdout")


@pytest.mark.parametrize(
    "case",
    [
        Settings(capture="stdout", killed=0.6, resumed=0.4),
        Settings(capture="no-bars", banner=True, batches=405, logging=20, evaluation="epoch"),
    ],
    ids=["resumed", "an evaluation in doubt"],
)
def test_a_growing_log_takes_no_point_back(case):
    log, given = Job(case).run().files()["job.out"], set()
    for size in [*range(0, len(log), 97), len(log)]:
        now = {
            point for f in read_console(log[:size], live=True) for point in points(f, "train/loss")
        }
        assert given <= now
        given = now
    assert len(given) > 10


@pytest.mark.parametrize("hint", [{"log_every": 20}, {"steps_per_epoch": 130}])
def test_a_hint_settles_a_log_with_no_evidence(hint):
    job = Job(Settings(capture="stdout", batches=130, logging=20, evaluation=60, killed=0.9)).run()
    (guessed,) = read_console(job.files())
    (told,) = read_console(job.files(), **hint)

    assert guessed.step_basis is StepBasis.ORDINAL
    assert steps(guessed) == list(range(1, 12))
    assert steps(guessed, "eval/loss") == [3, 6, 9]
    assert told.step_basis is StepBasis.RECOVERED
    assert not misplaced(told, job.truth)


def test_a_hint_does_not_overrule_proof():
    job = Job(Settings(capture="pasted", logging=10)).run()
    (fragment,) = read_console(job.files(), log_every=3)
    assert steps(fragment) == list(range(10, 201, 10))


def test_a_finished_resume_proves_the_killed_attempt_before_it():
    job = Job(Settings(capture="stdout", logging=10, killed=0.6, resumed=0.4)).run()
    killed, resumed = read_console(job.files())

    assert (killed.step_basis, resumed.resumed) == (StepBasis.RECOVERED, True)
    assert steps(killed) == list(range(10, 120, 10))
    assert steps(resumed) == list(range(90, 201, 10))


@pytest.mark.parametrize("schedule", ["linear", "cosine"])
def test_an_early_stop_is_not_taken_for_the_planned_total(schedule):
    stop = {"evaluation": "epoch", "early_stop": 0.5, "schedule": schedule}
    job = Job(Settings(capture="stdout", batches=50, epochs=10, **stop))
    (fragment,) = read_console(job.run().files())

    assert fragment.step_basis is StepBasis.ESTIMATED
    assert not misplaced(fragment, job.truth)


def test_a_resumes_checkpoint_is_not_the_short_attempts_before_it():
    job = Job(Settings(capture="no-bars", banner=True, logging=20, killed=0.35, resumed=0.25))
    killed, resumed = read_console(job.run().files())

    assert (steps(killed), steps(resumed)[0]) == ([20, 40, 60], 60)
    assert (killed.resumed, resumed.resumed) == (False, True)


def test_a_stream_that_restarts_between_records_is_proved():
    job = Job(Settings(capture="pasted", batches=17, streamed_steps=230, logging=20, evaluation=33))
    (fragment,) = read_console(job.run().files())

    assert fragment.step_basis is StepBasis.RECOVERED
    assert not misplaced(fragment, job.truth)


@settings(max_examples=40)
@given(st.sets(st.integers(0, 39), max_size=15))
def test_rows_that_a_tracker_dropped_leave_gaps(dropped):
    job = Job(Settings(capture="pasted", batches=100, epochs=2, logging=5)).run()
    lines = job.files()["job.out"].splitlines(keepends=True)
    (fragment,) = read_console(b"".join(x for i, x in enumerate(lines) if i not in dropped))

    assert len(steps(fragment)) == 40 - len(dropped)
    assert not misplaced(fragment, job.truth)
