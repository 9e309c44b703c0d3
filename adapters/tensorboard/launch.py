"""Starting TensorBoard."""

import os
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress

from tlsync.errors import SinkError


def command_line(logdir: str) -> str:
    """What to type, whether or not tlsync's environment is activated."""
    ours = shutil.which("tensorboard", path=sysconfig.get_path("scripts"))
    if ours is None:
        program = [sys.executable, "-m", "tensorboard.main"]
    else:
        on_path = shutil.which("tensorboard")
        program = ["tensorboard" if on_path and os.path.samefile(on_path, ours) else ours]
    return shlex.join([*program, "--logdir", logdir])


def serve(out: str) -> None:
    """Show `out` in the browser, from a free port on loopback, until Ctrl-C."""
    import logging
    import time
    import webbrowser

    from tensorboard.program import TensorBoard, TensorBoardServerException

    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # else a line for each request
    board = TensorBoard()
    board.configure(logdir=out, host="127.0.0.1", port=0)
    try:
        url = board.launch() + "#scalars"
    except TensorBoardServerException as error:
        raise SinkError(f"TensorBoard did not start: {error.msg}") from error
    with suppress(KeyboardInterrupt):
        print(f"TensorBoard is at {url} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        webbrowser.open(url)
        while True:
            time.sleep(3600)
