"""What is particular to SQLite and PostgreSQL, which are written without MLflow's client."""

import pickle
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan
from pathlib import Path

import pytest
import sqlalchemy
from mlflow_adapter.making import (
    assert_holds,
    change_for,
    curve,
    database,
    make_run,
    make_unfamiliar,
    write,
)
from mlflow_servers import free_port, new_database

from tlsync.adapters.mlflow import client
from tlsync.adapters.mlflow.databases import Database
from tlsync.adapters.mlflow.sink import MlflowSink
from tlsync.errors import SinkError
from tlsync.model import Status

each_kind = pytest.mark.parametrize(
    "kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
)
# The times of the call itself, and the column that `make_unfamiliar` adds.
NOT_COMPARED = {"creation_time", "last_update_time", "remark"}


def every_row(uri, run_ids=()):
    """Each table's rows as text, with run ids replaced by their position in `run_ids`."""
    tables = {}
    with database(uri) as run:
        for table in sqlalchemy.inspect(sqlalchemy.create_engine(uri)).get_table_names():
            rows = run(f"SELECT * FROM {table}")
            texts = [repr({k: v for k, v in row.items() if k not in NOT_COMPARED}) for row in rows]
            for position, run_id in enumerate(run_ids):
                texts = [text.replace(run_id, f"run{position}") for text in texts]
            # A claim is a digest, of run ids among other things.
            tables[table] = sorted(text.partition("tlsync.claim")[0] for text in texts)
    return tables


@each_kind
def test_the_rows_are_those_of_mlflows_client(kind, new_store, open_sink):
    def rows_after_a_life(uri):
        sink = open_sink(uri, user="ada", tags={"team": "vision"})
        odd = {"a": curve([nan, inf, -inf, -0.0, 5e-324, nan]), "b:é": curve([inf], first=2**62)}
        odd["b:é"].times[:] = -1
        first = write(sink, make_run("odd", series=odd, status=Status.KILLED))
        live = write(sink, make_run(params={"n": 1}, status=Status.RUNNING))
        live = write(sink, make_run(points=1300, params={"n": 2, "m": ""}), target=live)
        hole = change_for(make_run(points=1300), live)
        hole.points = {"train/loss": curve([9.0], first=0)}
        (live,) = sink.write([hole])
        last = write(sink, make_run(status=Status.RUNNING), replaces=[live])
        return every_row(uri, [first.id, live.id, last.id])

    direct = rows_after_a_life(new_store(kind))
    assert len(direct["metrics"]) == 7 + 1301 + 3
    assert direct == rows_after_a_life(make_unfamiliar(new_store(kind)))


@each_kind
@pytest.mark.parametrize(
    ("revision", "advice"), [("97727af70f4d", "mlflow db upgrade"), ("0123abc", "upgrade MLflow")]
)
def test_a_store_of_another_version_is_refused_untouched(
    kind, revision, advice, new_store, open_sink
):
    with database(uri := new_store(kind)) as run:
        run(f"UPDATE alembic_version SET version_num = '{revision}'")
        run("DROP TABLE input_tags")  # a missing table is what makes MLflow migrate
    before = every_row(uri)
    sink = open_sink(uri)
    for call in (sink.runs, lambda: write(sink, make_run())):
        with pytest.raises(SinkError, match=advice):
            call()
    assert every_row(uri) == before


@each_kind
def test_an_interrupted_write_leaves_nothing(kind, new_store, open_sink, monkeypatch):
    sink = open_sink(new_store(kind))
    old = write(sink, run := make_run())
    insert = Database.insert

    def interrupt(db, into, rows, suffix=""):
        if any("tlsync.superseded_by" in row for row in rows):
            raise KeyboardInterrupt
        insert(db, into, rows, suffix)

    monkeypatch.setattr(Database, "insert", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sink.write([change_for(make_run("other")), change_for(make_run(points=2), replaces=[old])])
    assert [vars(stored) for stored in sink.runs()] == [vars(old)]
    assert_holds(sink, old, run)


def test_an_existing_store_is_written_without_importing_mlflow(new_store):
    script = (
        "import sys, pickle; sink, change = pickle.load(sys.stdin.buffer);"
        "sink.view(sink.write([change])); print(len(sink.runs()), 'mlflow' in sys.modules)"
    )
    job = pickle.dumps((MlflowSink(new_store("sqlite")), change_for(make_run())))
    assert subprocess.check_output([sys.executable, "-c", script], input=job).split() == [
        b"1",
        b"False",
    ]


def test_only_a_write_creates_the_store(open_sink, tmp_path):
    sink = open_sink("sqlite:///new folder/50%.db")
    with sink.lock():
        assert sink.runs() == sink.write([]) == []
        sink.view([])
    assert list(tmp_path.iterdir()) == []

    (tmp_path / "new folder").mkdir()
    (tmp_path / "new folder/50%.db-journal").write_text("left by a store since deleted")
    others = [open_sink(sink.location) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        stored, _ = pool.map(write, others, runs := [make_run("a"), make_run("b")])
    assert len(sink.runs()) == 2
    assert_holds(sink, stored, runs[0])
    assert list(tmp_path.rglob("*.db*")) == [tmp_path / "new folder/50%.db"]


def test_a_creation_cut_short_leaves_no_store(open_sink, tmp_path, monkeypatch):
    def create_half(uri):
        with database(uri) as run:
            run("CREATE TABLE experiments (name)")
        raise OSError("No space left on device")

    monkeypatch.setattr(client, "create_store", create_half)
    with pytest.raises(SinkError, match="No space left"):
        write(open_sink(), make_run())
    assert list(tmp_path.iterdir()) == []


def test_another_kind_of_file_is_left_alone(open_sink):
    Path("notes.db").write_text("not a database, but precious\n" * 9)
    sqlite3.connect("shop.db").execute("CREATE TABLE orders (id)").connection.close()
    for name in ("notes.db", "shop.db"):
        before = Path(name).read_bytes()
        with pytest.raises(SinkError, match=r"not a database|not an MLflow store"):
            write(open_sink(f"sqlite:///{name}"), make_run())
        assert Path(name).read_bytes() == before


def test_a_damaged_record_is_named(new_store, open_sink, connect):
    sink = open_sink(uri := new_store("sqlite"))
    stored = write(sink, make_run())
    connect(uri).set_tag(stored.id, "tlsync.record", "edited by hand")
    with pytest.raises(SinkError, match=f"{stored.id}.*delete that tag"):
        sink.runs()


@pytest.mark.slow
def test_an_empty_postgres_database_gets_its_tables_on_the_first_write(postgres_server, open_sink):
    uri = new_database(postgres_server)
    sinks = [open_sink(uri.replace("+psycopg2", "")) for _ in range(2)]
    assert sinks[0].runs() == []
    assert every_row(uri) == {}
    with ThreadPoolExecutor(2) as pool:
        stored, _ = pool.map(write, sinks, runs := [make_run("a"), make_run("b")])
    assert_holds(sinks[1], stored, runs[0])


@pytest.mark.parametrize("scheme", ["postgresql", "http"])
def test_a_password_is_in_no_message(scheme, open_sink):
    sink = open_sink(f"{scheme}://me:s3%2Fcret@127.0.0.1:{free_port()}/db")
    with pytest.raises(SinkError, match=r"refused|nobody answers") as caught:
        sink.runs()
    assert "cret" not in f"{caught.value} {caught.value.__cause__} {sink.location}"


def test_among_many_runs_sqlite_finds_a_history_by_its_run(new_store, open_sink):
    uri = new_store("sqlite")
    open_sink(uri).write([change_for(make_run(f"run{n}", points=50 + n)) for n in range(50)])
    history = "SELECT * FROM metrics WHERE run_uuid = 'a' AND key = 'b' ORDER BY timestamp, step"
    with database(uri) as run:
        assert "run_uuid=?" in run(f"EXPLAIN QUERY PLAN {history}")[0]["detail"]
