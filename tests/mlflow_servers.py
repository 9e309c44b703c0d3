"""Real servers on loopback, for tests and scripts: MLflow's, PostgreSQL, and a faulty proxy."""

import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

HOST = "127.0.0.1"
START_SECONDS = 180


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def mlflow_server(folder, backend=None, *, workers=2, python=sys.executable):
    """Yields the URL of `mlflow server`, on `backend` or else a SQLite store in `folder`."""
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    port = free_port()
    command = [python, "-m", "mlflow", "server", "--host", HOST, "--port", port]
    command += ["--workers", workers, "--artifacts-destination", folder / "artifacts"]
    command += ["--backend-store-uri", backend or f"sqlite:///{folder}/server.db"]
    environment = {
        **os.environ,
        "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        # The job runner is several more processes, each importing MLflow.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }

    def is_ready():
        with closing(http.client.HTTPConnection(HOST, port, timeout=START_SECONDS)) as connection:
            connection.request("GET", "/api/2.0/mlflow/experiments/get?experiment_id=0")
            return connection.getresponse().status == 200

    with running(command, folder / "server.log", is_ready, cwd=folder, env=environment):
        yield f"http://{HOST}:{port}"


@contextmanager
def postgres(folder):
    """Yields the URI, with a password, of an empty database. The server's log goes in `folder`."""
    import psycopg2

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    programs = _postgres_programs()
    port, password = free_port(), f"pw{uuid.uuid4().hex[:12]}"
    # PostgreSQL refuses to run as root, and no other user may be able to enter `folder`.
    with tempfile.TemporaryDirectory(prefix="tlsync-postgres-") as home:
        how = {"cwd": home}
        if os.geteuid() == 0:
            shutil.chown(home, "nobody")
            how["user"] = "nobody"
        Path(home, "password").write_text(password)
        Path(home, "password").chmod(0o644)
        initdb = [programs / "initdb", "-D", "data", "-U", "tlsync", "--pwfile", "password"]
        initdb += ["-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **how)

        def is_ready():
            with suppress(psycopg2.OperationalError):
                psycopg2.connect(uri.replace("+psycopg2", "")).close()
                return True

        uri = f"postgresql+psycopg2://tlsync:{password}@{HOST}:{port}/postgres"
        command = [programs / "postgres", "-D", "data", "-h", HOST, "-p", port, "-k", ""]
        with running(command, folder / "postgres.log", is_ready, signal.SIGQUIT, **how):
            yield uri


def new_database(uri):
    """The URI of another empty database on the same PostgreSQL server."""
    import psycopg2

    name = f"db_{uuid.uuid4().hex[:12]}"
    with closing(psycopg2.connect(uri.replace("+psycopg2", ""))) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name}")
    return f"{uri.rpartition('/')[0]}/{name}"


def _postgres_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        raise RuntimeError(
            "PostgreSQL is not installed; on Debian, run `apt-get install postgresql`"
        )
    return Path(found).resolve().parent


@contextmanager
def running(command, log, is_ready, stop=signal.SIGKILL, **how):
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **how
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if is_ready():
                    break
            time.sleep(0.1)
        else:
            raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        process.wait()


class Proxy(ThreadingHTTPServer):
    """Passes requests on, but for those that `fault(path, body)` picks by returning:

    a status  to answer with it instead (429 comes with Retry-After),
    DROP      to hang up before the server sees the request,
    LOSE      to hang up after the server has carried it out.
    """

    DROP, LOSE = "drop", "lose"

    def __init__(self, upstream, fault):
        super().__init__((HOST, 0), _Relay)
        self.upstream = urlsplit(upstream).netloc
        self.uri = f"http://{HOST}:{self.server_port}"
        self.fault = fault
        # (path, headers, body) of every request so far.
        self.seen = []

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        fault = self.server.fault(self.path, body)
        if fault == Proxy.DROP:
            return
        status, answer = fault, b"a fault made by the proxy"
        if fault in (None, Proxy.LOSE):
            with closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                status, answer = response.status, response.read()
        if fault != Proxy.LOSE:
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            if status == 429:
                self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        """Silent."""


@contextmanager
def fault_proxy(upstream, fault=lambda path, body: None, tls=None):
    """Yields a `Proxy` in front of the server at `upstream`. `tls` is a server's SSLContext."""
    with Proxy(upstream, fault) as proxy:
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
            proxy.uri = proxy.uri.replace("http:", "https:")
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
