"""From a `Table` to fragments, whatever the file's format. It starts in `interpret.py`."""
