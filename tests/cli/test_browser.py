"""Follow what a sync prints, in Chromium. SCREENSHOTS=folder keeps pictures of the pages."""

import os
import shlex
import shutil
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from logs import cli, wait_until
from mlflow_servers import free_port, running
from tensorboard_server import serving

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"
RUNS = ["digits-adam", "digits-sgd", "slurm-4127", "trainer-run"]

# TensorBoard's text lies in shadow trees, where `innerText` does not look.
ALL_TEXT = """
const textOf = node => node.nodeType === Node.TEXT_NODE ? node.data
  : ["SCRIPT", "STYLE"].includes(node.nodeName) ? ""
  : [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])].map(textOf).join("");
return textOf(document.body);
"""
# The number of points in each line that is drawn.
LINES = """
const pathsIn = root => [...root.querySelectorAll("*")].flatMap(
  node => node.shadowRoot ? pathsIn(node.shadowRoot) : node.matches(arguments[0]) ? [node] : []);
return pathsIn(document).map(path => (path.getAttribute("d") ?? "").split("L").length);
"""


@pytest.fixture
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,900",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def expect(browser, picture, words, lines=None):
    def absent():
        text = browser.execute_script(ALL_TEXT)
        return [word for word in words if word not in text]

    try:
        wait_until(absent, [], 90)
        if lines:
            wait_until(lambda: max(browser.execute_script(LINES, lines), default=0) > 3, True, 90)
    finally:
        if folder := os.environ.get("SCREENSHOTS"):
            browser.save_screenshot(f"{folder}/{picture}.png")


def test_the_printed_command_shows_curves_and_hparams_in_tensorboard(browser, tmp_path):
    printed = cli("to-tensorboard", EXAMPLES, cwd=tmp_path).stdout.splitlines()[-1]
    with serving([*shlex.split(printed), "--host", "127.0.0.1", "--port", "0"]) as (board, _):
        wait_until(lambda: set(RUNS) <= set(board.scalars()), True)
        browser.get(
            f"{board.url}#scalars&tagFilter=(train%7Ceval)%2F(loss%7Caccuracy)%24&_smoothingWeight=0"
        )
        expect(browser, "tensorboard-scalars", [*RUNS, "train/loss", "eval/loss"], "path.line")
        browser.get(f"{board.url}#hparams")
        browser.refresh()
        expect(browser, "tensorboard-hparams", ["trainer-run", "logging_steps"])


def test_the_printed_link_shows_the_runs_and_their_charts_in_mlflow(browser, tmp_path):
    *_, printed, link = cli("to-mlflow", EXAMPLES, cwd=tmp_path).stdout.splitlines()
    port = free_port()
    command = [*shlex.split(printed), "--port", port, "--workers", 1]
    quiet = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def is_ready():
        return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health").status == 200

    with running(command, tmp_path / "ui.log", is_ready, cwd=tmp_path, env=quiet):
        link = link.replace(":5000", f":{port}")
        browser.get(link)
        expect(browser, "mlflow-runs", RUNS)
        browser.get(f"{link}&compareRunsMode=CHART")
        browser.refresh()
        expect(browser, "mlflow-charts", [*RUNS, "loss"], "path.js-line")
