"""Every format that can be read, in the order in which readers are asked."""

from functools import cache

from tlsync.reader import Format

ENTRY_POINT_GROUP = "tlsync.readers"

_BUILT_IN = (
    ("tensorboard", "tensorboard.reader", "TensorBoard event files"),
    ("wandb", "wandb.reader", "Weights & Biases run folders"),
    ("mlflow", "mlflow.reader", "MLflow `mlruns` folders and SQLite stores"),
    ("config", "params.reader", "a run folder's config files and training_args.bin, as params"),
    ("trainer-state", "huggingface.state", "Hugging Face trainer_state.json, also pasted"),
    ("trainer-results", "huggingface.results", "Hugging Face all_results.json and its siblings"),
    ("notebook", "notebooks.reader", "Jupyter notebook outputs"),
    ("json", "tables.json_reader", "JSON Lines and history JSON"),
    ("parquet", "tables.parquet_reader", "Parquet tables, wide or long"),
    ("csv", "tables.csv_reader", "CSV and TSV tables, wide or long"),
    ("trainer-console", "huggingface.console", "Hugging Face Trainer console output"),
    ("text", "text.reader", "any text log: key-value lines, tables and progress bars"),
)


@cache
def formats() -> tuple[Format, ...]:
    """Readers from other packages come first, since the text reader takes almost anything."""
    from importlib.metadata import entry_points

    outside = [
        Format(point.name, point.module, f"from {point.dist.name if point.dist else point.module}")
        for point in entry_points(group=ENTRY_POINT_GROUP)
    ]
    own = [Format(name, f"tlsync.adapters.{module}", text) for name, module, text in _BUILT_IN]
    return (*outside, *own)
