"""Find the training runs in old logs and replay them into MLflow or TensorBoard."""

__version__ = "0.1.0"
