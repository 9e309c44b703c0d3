"""Tables and JSON: readers for CSV, Parquet and JSON, and the `export` writer."""
