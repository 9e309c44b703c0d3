"""The commands."""

import signal
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Thread
from typing import Annotated, Any, NoReturn, TypeVar

from typer import Exit, Option, Typer

import tlsync
from tlsync.cli import summary
from tlsync.cli.options import Paths, for_library, option, pairs, reading, syncing, with_options
from tlsync.cli.progress import Progress
from tlsync.errors import TlsyncError, UsageError
from tlsync.report import FAILED, WRONG_USAGE, Report

INTERRUPTED = 130

T = TypeVar("T")

app = Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print local variables, which may hold secrets
    context_settings={"help_option_names": ["--help", "-h"]},
)
_destination = partial(option, "Destination")


def _examples(*commands: str) -> str:
    return "\n\n".join(["Examples:", *(f"tlsync {command}" for command in commands)])


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tlsync {tlsync.__version__}")
        raise Exit


@app.callback(epilog=_examples("inspect logs/", "to-tensorboard logs/ --open", "to-mlflow logs/"))
def tlsync_(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the training runs in old logs and replay them into MLflow or TensorBoard."""


@app.command(epilog=_examples("to-tensorboard logs/ --open", "to-tensorboard slurm-42.out --watch"))
@with_options(syncing, reading)
def to_tensorboard(
    paths: Paths,
    out: Annotated[
        str, _destination("--out", "FOLDER", "A folder or bucket. Default: tensorboard_logs.")
    ] = "tensorboard_logs",
    open_: Annotated[bool, _destination("--open", None, "Then start TensorBoard on it.")] = False,
    **options: Any,
) -> None:
    """Write the runs as event files. Run it again, and only what is new is added."""
    serve = partial(_guarded, lambda: tlsync.open_tensorboard(out))
    if open_ and options["watch"]:
        Thread(target=serve, daemon=True).start()
    report = _run(partial(tlsync.to_tensorboard, paths, out), options)
    if open_ and report.view and not options["watch"]:
        serve()
    raise Exit(report.exit_status)


@app.command(
    epilog=_examples(
        "to-mlflow outputs/ --tracking-uri http://localhost:5000",
        "to-mlflow archive/ --experiment '{2}' --tag 'team={1}'",
    )
)
@with_options(syncing, reading)
def to_mlflow(
    paths: Paths,
    tracking_uri: Annotated[
        str | None,
        _destination(
            "--tracking-uri", "URI", "Default: MLFLOW_TRACKING_URI, or sqlite:///mlflow.db."
        ),
    ] = None,
    experiment: Annotated[
        str | None,
        _destination(
            "--experiment",
            "NAME",
            "Default: MLFLOW_EXPERIMENT_NAME, or the folder's name. "
            "Here and in --tag and --user, {1} and {2} stand for the folders below PATH.",
        ),
    ] = None,
    tag: Annotated[list[str] | None, _destination("--tag", "K=V", "Tag each run.")] = None,
    user: Annotated[str | None, _destination("--user", "NAME", "The runs' owner.")] = None,
    attach_logs: Annotated[
        bool, _destination("--attach-logs", None, "Upload the logs, with secrets masked.")
    ] = False,
    restore_deleted: Annotated[
        bool, _destination("--restore-deleted", None, "Bring back runs deleted in MLflow.")
    ] = False,
    **options: Any,
) -> None:
    """Write the runs to MLflow. Run it again, and only what is new is added."""
    sync = partial(
        tlsync.to_mlflow,
        paths,
        tracking_uri,
        experiment=experiment,
        tags=pairs(tag, "--tag"),
        user=user,
        attach_logs=attach_logs,
        restore_deleted=restore_deleted,
    )
    raise Exit(_run(sync, options).exit_status)


@app.command(epilog=_examples("export logs/ --out points.parquet"))
@with_options(reading)
def export(
    paths: Paths,
    out: Annotated[str, _destination("--out", "FILE", "A .csv, .parquet or .jsonl file.")],
    **options: Any,
) -> None:
    """Write one row a point: run, metric, step, value, epoch, wall_time."""
    raise Exit(_run(partial(tlsync.export, paths, out), options).exit_status)


@app.command(epilog=_examples("inspect logs/", "inspect logs/slurm-42.out"))
@with_options(reading)
def inspect(paths: Paths, **options: Any) -> None:
    """Show what was found, and how. Writes nothing."""
    from tlsync.cli.inspection import Inspection

    found = Inspection()
    _run(partial(found.read, paths), options, found.show, found.to_dict)
    raise Exit(found.report.exit_status)


@app.command()
def formats() -> None:
    """List what can be read."""
    from tlsync.api import formats

    width = max(len(format.name) for format in formats())
    for format in formats():
        print(f"{format.name:<{width}}  {format.description}")


def _run(
    work: Callable[..., Report],
    options: dict[str, Any],
    show: Callable[[Report], None] = summary.show,
    to_dict: Callable[[Report], dict[str, Any]] = Report.to_dict,
) -> Report:
    if options.get("watch"):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(Progress()) as progress:
        report = _guarded(partial(work, listener=progress, **for_library(options)))
    if options["json"]:
        summary.show_json(report, to_dict(report))
    else:
        show(report)
    sys.stdout.flush()
    return report


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except TlsyncError as error:
        _stop(f"error: {error}", WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except KeyboardInterrupt:
        _stop("Interrupted. Run the same command again to finish.", INTERRUPTED)


def _stop(message: str, status: int) -> NoReturn:
    summary.warn(message)
    raise Exit(status)
