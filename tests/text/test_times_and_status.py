from datetime import UTC, datetime

import pytest
from text_logs import fragments, only

from tlsync.model import Status, TimeBasis

LOCAL = datetime(2025, 3, 14, 9, 26, 53).timestamp()
UNIVERSAL = datetime(2025, 3, 14, 9, 26, 53, tzinfo=UTC).timestamp()
RECORDS = "step 10/100 loss 0.9\nstep 20/100 loss 0.7\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "fit.py", line 3\nMemoryError\n'


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("2025-03-14 09:26:53,250 - INFO -", LOCAL + 0.25),
        ("[2025/03/14 09:26:53]", LOCAL),
        ("03/14/2025 09:26:53 - INFO - __main__ -", LOCAL),
        ("14/03/2025 09:26:53", LOCAL),
        ("[03/14 09:26:53 d2.utils.events]:", LOCAL),
        ("I0314 09:26:53.500000 1234 fit.py:12]", LOCAL + 0.5),
        ("[Fri Mar 14 09:26:53 2025]", LOCAL),
        ("14-Mar-2025 09:26:53", LOCAL),
        ("14.03.2025 09:26:53", LOCAL),
        ("[2025.03.14 09:26:53]", LOCAL),
        ("20250314 09:26:53", LOCAL),
        ("03/14/2025 09:26:53 AM", LOCAL),
        ("03/14/2025 09:26:53 PM", LOCAL + 12 * 3600),
        ("03/14/2025 12:26:53 PM", LOCAL + 3 * 3600),
        ("03/14/2025 12:26:53 AM", LOCAL - 9 * 3600),
        ("2025-03-14T09:26:53Z", UNIVERSAL),
        ("2025-03-14T11:26:53+02:00", UNIVERSAL),
        ("2025-03-14T04:26:53-0500", UNIVERSAL),
    ],
)
def test_timestamps(prefix, expected):
    fragment = only(f"{prefix} step 1 loss 0.9\n{prefix} step 2 loss 0.7\n")
    (loss,) = fragment.columns
    assert fragment.time_basis is TimeBasis.CLOCK
    assert loss.times.tolist() == pytest.approx([expected] * 2, abs=1e-3, rel=0)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("[23:59:50] step 1 loss 0.9\n[00:00:20] step 2 loss 0.7\n", [0, 30]),
        ("step 1 loss 0.9 elapsed: 0:01:05\nstep 2 loss 0.7 elapsed: 0:02:15\n", [65, 135]),
        ("Epoch 1/2\n9/9 - 40s - loss: 0.9\nEpoch 2/2\n9/9 - 35s - loss: 0.7\n", [40, 75]),
    ],
)
def test_elapsed_times(text, seconds):
    fragment = only(text)
    assert fragment.time_basis is TimeBasis.ELAPSED
    assert fragment.columns[0].times.tolist() == seconds


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (RECORDS, Status.KILLED),
        (RECORDS + "Early stopping triggered\n", Status.FINISHED),
        (RECORDS + TRACEBACK, Status.FAILED),
        (TRACEBACK + RECORDS, Status.KILLED),
        (RECORDS + "step 100/100 loss 0.2\n", Status.FINISHED),
        ("Epoch 1/2 loss 0.9\nEpoch 2/2 loss 0.7\n", Status.FINISHED),
        ("Epoch 2/2 [10/90] loss 0.9\nEpoch 2/2 [20/90] loss 0.7\n", Status.KILLED),
        (RECORDS + "Exception ignored in: <function>\n" + TRACEBACK, None),
        ("Epoch 0/2 loss 0.9\nEpoch 1/2 loss 0.7\n", None),
        ("Epoch 1/3 loss 0.9\nEpoch 2/3 loss 0.7\n", Status.KILLED),
    ],
)
def test_status(text, status):
    assert only(text).status is status


def test_arguments_before_the_first_record_are_params():
    fragment = only("Namespace(batch_size=32, lr=0.001, seed=7)\n" + RECORDS)
    assert fragment.params == {"batch_size": 32, "lr": 0.001, "seed": 7}


def test_each_training_of_a_file_has_its_own_status():
    crashed, stopped = fragments(RECORDS + TRACEBACK + RECORDS)
    assert (crashed.status, stopped.status) == (Status.FAILED, Status.KILLED)
