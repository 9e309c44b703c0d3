"""From a file's bytes to a `Table`: cells, rows and nesting."""
