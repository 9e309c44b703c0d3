"""The command line: a thin layer over the library."""

import gc
import os
import sys


def main() -> None:
    # Start-up is most of a small job. We do no linear algebra, so BLAS needs no threads, and
    # imports make many objects but no garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    from tlsync.cli.commands import app

    try:
        app(prog_name="tlsync")
    finally:
        gc.freeze()  # spares the collection at exit
