"""Tables and JSON: readers for CSV, Parquet and JSON, and the `export` writer.

    *_reader.py  ->  parsing/  ->  table.py  ->  meaning/  ->  fragments

A new name for a step, a clock or a metric goes in `vocabulary.py`, and a framework's habits go in
`dialects.py`. A new file format needs only to fill a `Table`.
"""
