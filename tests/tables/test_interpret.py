"""Which column is what, whatever the file's format."""

from datetime import datetime

import pytest

from tlsync.adapters.tables.meaning.interpret import fragments_of_rows
from tlsync.errors import NotALog
from tlsync.model import Status, StepBasis, TimeBasis
from tlsync.reader import Hints


def table(text):
    return text.replace(" ", "\n") + "\n"


def interpret(text):
    header, *rows = (line.split(",") for line in text.split())
    return fragments_of_rows(header, rows, Hints())


@pytest.mark.parametrize(
    ("text", "options", "steps", "basis"),
    [
        ("epoch,step,loss 0,50,.9 0,100,.8 1,150,.7", {}, [50, 100, 150], "logged"),
        ("step,global_step,loss 1,4,.9 2,8,.8", {}, [4, 8], "logged"),
        ("epoch,loss 0,.9 1,.8", {}, [0, 1], "epoch"),
        ("epoch,loss 0,.9 1,.8", {"steps_per_epoch": 40}, [40, 80], "recovered"),
        ("epoch,loss .5,.9 1,.8 1.5,.7", {}, [1, 2, 3], "ordinal"),
        ("epoch,loss .5,.9 1,.8 1.5,.7", {"steps_per_epoch": 40}, [20, 40, 60], "recovered"),
        ("epoch,loss 1,.9 1,.8 1,.7 2,.6 2,.5 2,.4", {}, [1, 2, 3, 4, 5, 6], "ordinal"),
        ("epoch,loss 1,.9 1,.9 2,.6 2,.6", {}, [1, 2], "epoch"),
        ("epoch,loss 1,.9 1,.8 2,.6 2,.5", {}, [1, 2, 3, 4], "ordinal"),
        ("step,loss 100,.9", {}, [100], "logged"),
        ("step,loss 500,.9 1k,.8 1.5k,.7 2_000,.6", {}, [500, 1000, 1500, 2000], "logged"),
        (",loss 100,.9 200,.8", {}, [100, 200], "ordinal"),
        ("epoch,batch,loss 1,0,.9 1,1,.8 2,0,.7 2,1,.6", {}, [0, 1, 2, 3], "recovered"),
        ("epoch,iter,loss 1,5,.9 1,10,.8 2,5,.7", {}, [5, 10, 15], "estimated"),
        (
            "epoch,iter,loss 1,5,.9 1,10,.8 2,5,.7",
            {"steps_per_epoch": 12},
            [5, 10, 17],
            "recovered",
        ),
        ("epoch,batch,loss 1,5/12,.9 1,10/12,.8 2,5/12,.7", {}, [5, 10, 17], "recovered"),
        ("episode,steps,loss 1,30,.9 2,12,.8 3,44,.7", {}, [1, 2, 3], "epoch"),
        ("loss,acc .9,.1 .8,.2", {}, [1, 2], "ordinal"),
        ("loss .9 .8", {"log_every": 25}, [25, 50], "recovered"),
        (",loss,acc 0,.9,.1 1,.8,.2", {}, [0, 1], "ordinal"),
    ],
)
def test_steps(runs_of, text, options, steps, basis):
    (run,) = runs_of(table(text), **options)
    assert (run.series["train/loss"].steps.tolist(), run.step_basis) == (steps, StepBasis(basis))
    assert run.evidence


@pytest.mark.parametrize(
    "text",
    [
        "step,loss,val_loss 1,.9, 2,.8,.7 3,.6,",
        "step,loss,val_loss 1,.9, 2,.8, 2,,.7 3,.6,",
        "loss,val_loss .9, .8, ,.7 .6,",
        "step,split,loss 1,train,.9 2,train,.8 2,valid,.7 3,train,.6",
        "step,phase,loss 1,train,.9 2,train,.8 3,train,.6 2,val,.7",
        "step,part,loss 1,train,.9 2,train,.8 2,val,.7 3,train,.6",
        "step,split,loss 1,,.9 2,train,.8 2,val,.7 3,train,.6",
        "step,split,loss 3,train,.6 2,val,.7 2,train,.8 1,train,.9",
        "step,metric,value 3,loss,.6 2,val_loss,.7 2,loss,.8 1,loss,.9",
        "index,level_0,step,loss,val_loss 0,0,1,.9, 1,1,2,.8,.7 2,2,3,.6,",
        "step,metric,value 1,loss,.9 2,loss,.8 3,loss,.6 2,val_loss,.7",
        "step,split,name,value 1,train,loss,.9 2,train,loss,.8 2,val,loss,.7 3,train,loss,.6",
        "epoch,step,loss,val_loss 1,1,.9, 1,2,.8, 1,,,.7 2,3,.6,",
        "epoch,batch,loss,val_loss 1,1,.9, 1,2,.8, 1,,,.7 2,1,.6,",
    ],
)
def test_wide_long_and_sparse_tables_agree(curves_of, text):
    assert curves_of(table(text)) == {"train/loss": {1: 0.9, 2: 0.8, 3: 0.6}, "eval/loss": {2: 0.7}}


@pytest.mark.parametrize(
    "order",
    [[100, 35, 20, 10, 2, 1], [1, 10, 100, 2, 20, 35], [35, 100, 10, 20, 2, 1]],
    ids=["newest first", "as text", "by loss"],
)
def test_a_sorted_table_is_put_back_in_order(curves_of, order):
    losses = {1: 0.9, 2: 0.8, 10: 0.6, 20: 0.7, 35: 0.4, 100: 0.5}
    rows = " ".join(f"{step},{losses[step]}" for step in order)
    assert curves_of(table(f"step,loss {rows}")) == {"train/loss": losses}


def test_a_resume_with_a_falling_loss_is_not_sorted(curves_of):
    curves = curves_of(table("step,loss 10,.9 20,.8 30,.7 40,.6 25,.5 35,.4"))
    assert curves == {"train/loss": {10: 0.9, 20: 0.8, 25: 0.5, 35: 0.4}}


def test_values_that_share_a_step_are_mentioned(runs_of):
    (run,) = runs_of(table("step,loss 1,.9 1,.8 2,.7 2,.6"))
    assert run.series["train/loss"].values.tolist() == [0.8, 0.6]
    assert "share a step" in run.notes[0]


@pytest.mark.parametrize(
    ("text", "name"),
    [("Step,Value 1,5 2,7", "train/value"), ("step,metric,value 1,gap,5 2,gap,7", "train/gap")],
)
def test_steps_and_values_need_no_familiar_name(curves_of, text, name):
    assert curves_of(table(text)) == {name: {1: 5, 2: 7}}


def test_an_epochs_average_is_not_a_point_of_the_batch_curve(curves_of):
    curves = curves_of(table("epoch,step,loss 1,1,.9 1,2,.7 1,,.8 2,3,.6"))
    assert curves == {"train/loss": {1: 0.9, 2: 0.7, 3: 0.6}, "train/loss_epoch": {2: 0.8}}


def test_validation_batches_are_not_cut_down_to_one(curves_of):
    rows = "1,1,train,.9 1,2,train,.8 1,1,val,.5 1,2,val,.4 2,1,train,.7 2,2,train,.6 2,1,val,.3"
    curves = curves_of(table(f"epoch,batch,mode,loss {rows}"))
    assert curves["train/loss"] == {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6}
    assert list(curves["eval/loss"].values()) == [0.5, 0.4, 0.3]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("run,step,loss 007,1,.9 007,2,.8 b,1,.7 b,2,.6", ["run-007", "b"]),
        ("run,step,loss a,1,.9 a,2,.8 b,10,.7 b,20,.6", ["a", "b"]),
        ("model,epoch,loss a,1,.9 b,1,.7 a,2,.8 b,2,.6", ["a", "b"]),
        ("fold,epoch,loss 0,1,.9 0,2,.8 1,1,.7 1,2,.6", ["fold-0", "fold-1"]),
        ("net,epoch,loss wide,1,.9 deep,1,.7 wide,2,.8 deep,2,.6", ["wide", "deep"]),
        ("lr,epoch,loss .1,1,.9 .2,1,.7 .1,2,.8 .2,2,.6", ["lr-0.1", "lr-0.2"]),
    ],
)
def test_many_runs_in_one_table(text, labels):
    fragments = interpret(text)
    losses = [next(c for c in each.columns if c.name == "train/loss") for each in fragments]
    assert [each.label for each in fragments] == labels
    assert [loss.values.tolist() for loss in losses] == [[0.9, 0.8], [0.7, 0.6]]


def test_a_run_that_has_just_begun_beside_another():
    assert len(interpret("run,step,loss a,10,.9 a,20,.8 b,10,.7")) == 2


def test_two_writers_of_one_file_make_a_log():
    rows = " ".join(f"{step + 2},.5 {step},.5" for step in range(1, 20))
    assert len(interpret(f"step,loss 1,.9 2,.8 {rows}")) == 1


def test_a_label_that_changes_while_the_steps_go_on_is_one_run():
    assert len(interpret("epoch,optimizer,loss 1,adam,.9 2,adam,.8 3,sgd,.7 4,sgd,.6")) == 1


def test_constants_are_params_and_bookkeeping_is_dropped(runs_of):
    header = "step,loss,lr,width,optimizer,eta,pid,total_steps"
    (run,) = runs_of(table(f"{header} 1,.9,.1,64,sgd,30,77,50 2,.8,.1,64,sgd,20,77,50"))
    assert list(run.series) == ["train/loss", "train/learning_rate"]
    assert run.params == {"width": 64, "optimizer": "sgd", "total_steps": 50}


def test_a_stated_total_gives_the_status():
    assert interpret("epoch,loss 1/3,.9 2/3,.8")[0].status is Status.KILLED
    assert interpret("step,max_steps,loss 10,25,.9 20,25,.8")[0].status is Status.FINISHED


def test_a_meters_latest_value_is_not_validation(curves_of):
    curves = curves_of(table("step,loss_val,loss_avg 1,.9,.9 2,.7,.8"))
    assert list(curves) == ["train/loss_value", "train/loss_avg"]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y-%m-%d_%H-%M-%S",
        "%d.%m.%Y %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y %H:%M",
    ],
)
def test_dates(runs_of, spelling):
    moments = [datetime(2024, 3, 4, 23, 30), datetime(2024, 3, 5, 0, 15)]
    rows = "".join(f"{n},0.5,{moment.strftime(spelling)}\n" for n, moment in enumerate(moments))
    (run,) = runs_of("step,loss,Timestamp\n" + rows)
    assert run.time_basis is TimeBasis.CLOCK
    assert run.series["train/loss"].times.tolist() == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ("04/03/2024", "04/03/2024", "month first"),
        ("04/03/2024", "05/03/2024", "day first"),
        ("12/03/2024", "13/03/2024", None),
        ("03/03/2024", "03/03/2024", None),
    ],
)
def test_a_guessed_order_of_day_and_month_is_mentioned(runs_of, first, second, said):
    (run,) = runs_of(f"step,loss,date\n1,.9,{first} 10:00\n2,.8,{second} 11:00\n")
    assert [said in note for note in run.notes] == ([True] if said else [])


def test_time_is_the_clock_the_time_so_far_or_a_metric(runs_of):
    (clock,) = runs_of(table("step,loss,time 1,.9,1700000000500 2,.8,1700000002000"))
    assert clock.series["train/loss"].times.tolist() == [1700000000.5, 1700000002]
    (elapsed,) = runs_of(table("step,loss,time 1,.9,0:00:10 2,.8,0:01:10"))
    first, second = elapsed.series["train/loss"].times
    assert (elapsed.time_basis, second - first) == (TimeBasis.ELAPSED, pytest.approx(60))
    for rows in ("1,.9,3.5 2,.8,3.1 3,.7,3.2", "1,.9,3.1 2,.8,3.2"):
        (durations,) = runs_of(table(f"step,loss,time {rows}"))
        assert "train/time" in durations.series


@pytest.mark.parametrize(
    "text",
    [
        "height,weight 170,65 180,80",
        "id,region,loss 1,north,2200.5 2,south,1283.6 3,north,3005.1",
        "step,type,amount 1,CASH,90.5 1,DEBIT,12.5 2,CASH,3.5",
        "step,action,reward 0,3,-.5 1,7,-.2 2,7,.4",
        "terrain,agent,reward flat,a,1 flat,b,2 hill,a,3 hill,b,4",
        "step,x,y 1,.1,.2 2,.3,.4 3,.5,.6",
        "epoch,celsius 1700000000,21.5 1700000060,21.6",
        "model,val_loss,val_acc a,.5,.8 b,.4,.9",
        "model,epoch,val_loss a,10,.5 b,20,.4 c,30,.3",
        "fold,loss,acc 1,.5,.8 2,.4,.9 3,.6,.7",
        "epoch,val_loss 12,.5 7,.4 31,.3 9,.6 4,.2",
        "epoch,test_loss 30,.5",
        "epoch,val_loss 31,.2 7,.3 12,.4 4,.5",
        "step,loss,accuracy 900,.5,.8",
        "note,epoch,val_loss wide,31,.2 deep,7,.3 tiny,12,.4 flat,4,.5",
        "iteration,batch_size,dropout,val_loss 1,32,.1,.5 2,64,.3,.4 3,16,.2,.6 4,64,.4,.3",
        "epoch,image_id,loss 1,7,.5 1,8,.4 1,9,.6 2,7,.3 2,8,.2 2,9,.1",
        "label,prediction,loss 1,.9,.1 0,.2,.2 1,.4,.9",
        "Name,_step,_runtime,loss calm-sea,90,31,.5 red-dawn,99,40,.4 icy-fog,120,52,.3",
        "step,total_steps,percentage 1,10,10 2,10,20",
        "threshold,precision,recall .1,.5,.9 .2,.6,.8",
    ],
)
def test_other_tables_are_no_runs(text):
    with pytest.raises(NotALog):
        interpret(text)


@pytest.mark.parametrize(
    "text",
    [
        "epoch,batch,loss,val_loss,time 1,5/12,.9,,1 1,10/12,.8,,2 1,,,.7,3 2,5/12,.6,,4 2,,,.5,5",
        "mode,epoch,iter,lr,loss train,1,5,.1,.9 train,1,10,.1,.8 val,1,3,.1,.7 train,2,5,.1,.6",
        "step,split,loss,spread 0,val,1,2 1,train,.9,2 2,train,.8,2 2,val,.7,2 3,train,.6,3",
        "loss,val_loss .9, .8, ,.7 .6, .5, ,.4",
    ],
)
def test_points_keep_their_names_and_steps_as_the_file_grows(curves_of, text):
    lines = text.split()
    whole = curves_of(table(text))
    for end in range(4, len(lines)):
        for name, points in curves_of(table(" ".join(lines[:end]))).items():
            assert points.items() <= whole[name].items()


@pytest.mark.parametrize(
    ("text", "losses", "left_out"),
    [
        ("step,loss 10,.9 20,.8 ,.7 40,.6", {10: 0.9, 20: 0.8, 30: 0.7, 40: 0.6}, 0),
        ("epoch,loss 1,.9 ,.8 ,.7 4,.6 5,.5", {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6, 5: 0.5}, 0),
        ("epoch,step,loss 1,1,.9 1,2,.8 1,,.7 1,4,.6", {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6}, 0),
        ("step,loss 10,.9 20,.8 ,.7 30,.6", {10: 0.9, 20: 0.8, 30: 0.6}, 1),
        ("step,loss ,.9 20,.8 30,.7 40,.6 ,.5", {20: 0.8, 30: 0.7, 40: 0.6}, 2),
        ("step,loss,val_loss 10,.9, ,,.8 20,.7, ,,.6", {10: 0.9, 20: 0.7}, 0),
    ],
)
def test_a_row_without_a_step_is_placed_or_reported(curves_of, text, losses, left_out):
    assert curves_of(table(text))["train/loss"] == losses
    (fragment,) = interpret(text)
    assert [int(note.split()[-1]) for note in fragment.notes] == [left_out][:left_out]


def test_evaluations_without_a_step_sit_at_the_step_before(curves_of):
    text = "step,loss,val_loss 10,.9,.95 20,.8, ,,.85 30,.7, ,,.75 40,.6,.65"
    assert curves_of(table(text))["eval/loss"] == {10: 0.95, 20: 0.85, 30: 0.75, 40: 0.65}
