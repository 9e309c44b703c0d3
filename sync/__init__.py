"""Find the training runs in old logs and replay them into MLflow or TensorBoard."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from tlsync.api import export as export
    from tlsync.api import formats as formats
    from tlsync.api import from_frame as from_frame
    from tlsync.api import open_tensorboard as open_tensorboard
    from tlsync.api import read as read
    from tlsync.api import to_mlflow as to_mlflow
    from tlsync.api import to_tensorboard as to_tensorboard
    from tlsync.errors import NotALog as NotALog
    from tlsync.errors import ReadError as ReadError
    from tlsync.errors import TlsyncError as TlsyncError
    from tlsync.errors import UsageError as UsageError
    from tlsync.files.file import File as File
    from tlsync.fragment import Column as Column
    from tlsync.fragment import Fragment as Fragment
    from tlsync.journal import Listener as Listener
    from tlsync.model import Run as Run
    from tlsync.model import Series as Series
    from tlsync.model import Status as Status
    from tlsync.model import StepBasis as StepBasis
    from tlsync.model import TimeBasis as TimeBasis
    from tlsync.names import canonical as canonical
    from tlsync.reader import Hints as Hints
    from tlsync.report import Report as Report

# Loaded on first use, so that `tlsync --help` does not wait for numpy.
_MODULES = {
    "api": "export formats from_frame open_tensorboard read to_mlflow to_tensorboard",
    "errors": "NotALog ReadError TlsyncError UsageError",
    "files.file": "File",
    "fragment": "Column Fragment",
    "journal": "Listener",
    "model": "Run Series Status StepBasis TimeBasis",
    "names": "canonical",
    "reader": "Hints",
    "report": "Report",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'tlsync' has no attribute {name!r}")
        return getattr(import_module(f"tlsync.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
