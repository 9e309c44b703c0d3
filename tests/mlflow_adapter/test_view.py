"""The command and the link that a sync prints, tried as a user would."""

import os
import shlex
import shutil
import subprocess

import pytest
from mlflow_adapter.making import make_run, write


def test_the_command_runs_without_an_activated_environment(new_store, open_sink):
    sink = open_sink(uri := new_store("sqlite"))
    command, link = sink.view([write(sink, make_run())])
    program, *arguments = shlex.split(command)
    assert os.path.isabs(program) and os.access(program, os.X_OK)
    assert arguments[-3:] == ["ui", "--backend-store-uri", uri]
    assert link.startswith("http://127.0.0.1:5000/#/experiments/1/runs")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_link_lands_on_the_runs_table(server, open_sink, experiment, tmp_path):
    sink = open_sink(server, experiment=experiment)
    (link,) = sink.view([write(sink, make_run("wide-resnet-sweep"))])
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += [f"--user-data-dir={tmp_path}", "--window-size=1400,900"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    browse = ["chromium", *flags, "--virtual-time-budget=20000", "--dump-dom", link]
    assert b"wide-resnet-sweep" in subprocess.run(browse, capture_output=True, timeout=180).stdout
