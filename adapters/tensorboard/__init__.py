"""TensorBoard: `reader.py` leads to `reading/`, and `sink.py` to `writing/`."""
