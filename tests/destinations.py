"""Both sinks behind one face, each judged by its own reader and none of tlsync's."""

import shutil
from pathlib import Path

import tlsync


def _rounded(pairs):
    """To four decimals, which float32 keeps for a loss."""
    return [(step, round(value, 4)) for step, value in pairs]


class TensorBoard:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.arguments = ["to-tensorboard", "--out", str(folder)]

    def sync(self, sources, **options):
        return tlsync.to_tensorboard(sources, self.folder, **options)

    def events(self, metric):
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

        found = {}
        for folder in {file.parent for file in self.folder.rglob("*tfevents*")}:
            loaded = EventAccumulator(str(folder), {"scalars": 0}).Reload()
            if metric in loaded.Tags()["scalars"]:
                found[folder.relative_to(self.folder).as_posix()] = loaded.Scalars(metric)
        return found

    def curves(self, metric="train/loss"):
        """`{run: [(step, value), ...]}` as a user sees it, in the order that it is served."""
        return {
            name: _rounded((event.step, event.value) for event in events)
            for name, events in self.events(metric).items()
        }

    def times(self, name):
        return [event.wall_time for event in self.events("train/loss")[name]]

    def kept_aside(self):
        from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

        files = sorted(
            file
            for file in self.folder.rglob("*")
            if file.is_file() and "tfevents" not in file.name and ".json" not in file.name
        )
        curves = [
            _rounded(
                (event.step, value.simple_value)
                for event in LegacyEventFileLoader(str(file)).Load()
                for value in event.summary.value
                if value.tag == "train/loss"
            )
            for file in files
        ]
        return [curve for curve in curves if curve]

    def snapshot(self):
        return _snapshot(self.folder.rglob("*"))


class Mlflow:
    def __init__(self, uri, experiment=None):
        self.uri, self.experiment = uri, experiment
        self.arguments = ["to-mlflow", "--tracking-uri", uri]
        self.arguments += ["--experiment", experiment] if experiment else []

    @classmethod
    def copy_of(cls, empty_store, path):
        shutil.copy(empty_store, path)
        return cls(f"sqlite:///{path}")

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri.replace("postgresql://", "postgresql+psycopg2://"))

    def sync(self, sources, **options):
        return tlsync.to_mlflow(sources, self.uri, **{"experiment": self.experiment, **options})

    def runs(self, *, superseded=False):
        ids = [
            experiment.experiment_id
            for experiment in self.client.search_experiments()
            if self.experiment in (None, experiment.name)
        ]
        runs = self.client.search_runs(ids, max_results=10_000) if ids else []
        return [run for run in runs if ("tlsync.superseded_by" in run.data.tags) == superseded]

    def run(self, name):
        (run,) = (run for run in self.runs() if run.info.run_name == name)
        return run

    def curves(self, metric="train/loss"):
        runs = [run for run in self.runs() if metric in run.data.metrics]
        curves = {run.info.run_name: self._curve(run, metric) for run in runs}
        assert len(curves) == len(runs), "two runs have one name"
        return curves

    def times(self, name):
        history = self.client.get_metric_history(self.run(name).info.run_id, "train/loss")
        return [point.timestamp / 1000 for point in history]

    def kept_aside(self):
        return [self._curve(run, "train/loss") for run in self.runs(superseded=True)]

    def snapshot(self):
        return _snapshot([Path(self.uri.removeprefix("sqlite:///"))])

    def _curve(self, run, metric):
        history = self.client.get_metric_history(run.info.run_id, metric)
        return _rounded((point.step, point.value) for point in history)


def _snapshot(paths):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}
