"""Runs a command and writes its time and peak memory: `launcher.py RESULT COMMAND...`.

A child starts with its parent's peak memory as its own, so the parent has to be this small.
"""

import os
import signal
import sys
import time

result, *command = sys.argv[1:]
signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
seconds = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(result, "w") as file:
    print(seconds, usage.ru_utime + usage.ru_stime, peak, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
