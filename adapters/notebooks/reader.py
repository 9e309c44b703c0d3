"""Jupyter notebooks, and the log that Kaggle keeps of a notebook's run."""

import re
from collections.abc import Iterable

from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

_NOTEBOOK_KEY = re.compile(rb'"(?:cell_type|nbformat|worksheets)"\s*:')
_KAGGLE_LOG = re.compile(rb'\s*\[\s*\{\s*"stream_name"\s*:')


def sniff(file: File) -> bool:
    if file.start[:100].lstrip().startswith(b"{"):
        # Colab can put megabytes of widget state before the first cell.
        return file.name.lower().endswith(".ipynb") or bool(_NOTEBOOK_KEY.search(file.start))
    return bool(_KAGGLE_LOG.match(file.start))


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    from tlsync.adapters.notebooks.cells import kaggle_cells, notebook_cells
    from tlsync.adapters.notebooks.trainings import trainings_in

    cells_of = kaggle_cells if _KAGGLE_LOG.match(file.start) else notebook_cells
    return trainings_in(cells_of(file), file, hints)
