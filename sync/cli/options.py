"""The options that several commands share."""

import inspect
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from typer import Argument, BadParameter, Option

Command = TypeVar("Command", bound=Callable[..., Any])

Paths = Annotated[
    list[str],
    Argument(
        metavar="PATH",
        help="Files, folders, archives or URLs. - is standard input.",
        show_default=False,
    ),
]


class MetricNames(StrEnum):
    canonical = "canonical"
    original = "original"


def option(panel: str, name: str, metavar: str | None, text: str) -> Any:
    return Option(
        name, metavar=metavar or " ", help=text, rich_help_panel=panel, show_default=False
    )


_FILES, _NAMES, _DETECTION = "Finding files", "Names", "When detection needs help"
_SYNC, _OUTPUT = "Syncing", "Output"


def reading(
    include: Annotated[
        list[str] | None, option(_FILES, "--include", "GLOB", "Read only paths that match.")
    ] = None,
    exclude: Annotated[
        list[str] | None, option(_FILES, "--exclude", "GLOB", "Leave out paths that match.")
    ] = None,
    jobs: Annotated[
        int | None, option(_FILES, "--jobs", "N", "Processes to read with. Default: all cores.")
    ] = None,
    metric_names: Annotated[
        MetricNames,
        option(_NAMES, "--metric-names", "STYLE", "canonical (train/loss), or the log's original."),
    ] = MetricNames.canonical,
    rename: Annotated[
        list[str] | None, option(_NAMES, "--rename", "OLD=NEW", "Rename a metric.")
    ] = None,
    run_name: Annotated[
        str | None, option(_NAMES, "--run-name", "NAME", "Use this instead of the path.")
    ] = None,
    reader: Annotated[
        str | None, option(_DETECTION, "--reader", "NAME", "One from 'tlsync formats'.")
    ] = None,
    pattern: Annotated[
        str | None,
        option(
            _DETECTION, "--pattern", "REGEX", "A line, with named groups: step, epoch, metrics."
        ),
    ] = None,
    log_every: Annotated[
        int | None, option(_DETECTION, "--log-every", "N", "Steps between two records.")
    ] = None,
    steps_per_epoch: Annotated[
        int | None, option(_DETECTION, "--steps-per-epoch", "N", "Optimizer steps in an epoch.")
    ] = None,
    json: Annotated[bool, option(_OUTPUT, "--json", None, "Print one report object.")] = False,
) -> None:
    """Of every command that reads."""


def syncing(
    dry_run: Annotated[
        bool, option(_SYNC, "--dry-run", None, "Print the plan and write nothing.")
    ] = False,
    verify: Annotated[
        bool, option(_SYNC, "--verify", None, "Read every point back and compare it.")
    ] = False,
    watch: Annotated[
        bool, option(_SYNC, "--watch", None, "Follow growing and new logs until Ctrl-C.")
    ] = False,
    replace: Annotated[
        bool, option(_SYNC, "--replace", None, "Replace stale runs. The old ones are kept aside.")
    ] = False,
    scheduler: Annotated[
        str | None, option(_SYNC, "--scheduler", "ADDRESS", "Work on this Dask cluster.")
    ] = None,
    report: Annotated[
        str | None,
        option(_OUTPUT, "--report", "FILE.jsonl", "Write a line a run and skipped file."),
    ] = None,
) -> None:
    """Of both `to-` commands."""


def with_options(*groups: Callable[..., None]) -> Callable[[Command], Command]:
    """Give a command the parameters of `groups`. Their values arrive in its `**options`."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        shared = [p for group in groups for p in inspect.signature(group).parameters.values()]
        parameters = [*(p for p in own if p.kind is not p.VAR_KEYWORD), *shared]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def pairs(texts: Sequence[str] | None, name: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text[1:]:
            raise BadParameter(f"{text!r} needs an = between two names", param_hint=name)
    return dict(text.split("=", 1) for text in texts or ())


def for_library(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None and name != "json"}
    rename = pairs(options["rename"], "--rename")
    return given | {"rename": rename, "metric_names": str(options["metric_names"])}
