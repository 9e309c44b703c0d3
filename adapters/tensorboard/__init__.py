"""TensorBoard: `reader.py` leads to `reading/`, and `sink.py` to `writing/`."""

HPARAMS_TAG = "_hparams_/session_start_info"
