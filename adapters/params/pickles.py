"""`training_args.bin` as inert data.

`pickle` is never asked to load it. `pickletools` lists its instructions, and the few that build
plain data are followed here, so there is no code that could import or call what the file names.
"""

import io
import pickletools
import zipfile
import zlib
from typing import Any

from tlsync.adapters.params.objects import Budget, called, contents

MAX_PICKLE_BYTES = 4 * 1024**2
# torch's format before 1.6 is this number, a version, a description of the machine, the object.
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
# What the process found at run time, which nobody set.
_NOT_SETTINGS = ("distributed_state", "deepspeed_plugin")


def load(content: bytes) -> Any:
    """The object in a file of `torch.save` or `pickle.dump`, as dicts, lists and scalars."""
    stream = io.BytesIO(_unzipped(content) if content.startswith(b"PK") else content)
    try:
        value = _Machine().run(stream)
        if value == _LEGACY_MAGIC:
            value = [_Machine().run(stream) for _ in range(3)][-1]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a well-formed pickle") from error
    if not isinstance(value, dict):
        return value
    return contents({key: value[key] for key in value if key not in _NOT_SETTINGS})


def _unzipped(content: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            member = next(one for one in archive.infolist() if one.filename.endswith("data.pkl"))
            # zipfile unpacks its other methods with no bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with archive.open(member) as stream:
                pickled = stream.read(MAX_PICKLE_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, StopIteration, EOFError, RuntimeError) as error:
        raise ValueError("not a whole archive of torch.save") from error
    if len(pickled) > MAX_PICKLE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_PICKLE_BYTES >> 20} MB when unpacked")
    return pickled


class _Machine:
    """Every sequence becomes a list, every object a dict, and a class or function its name."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.budget = Budget()

    def run(self, stream: io.BytesIO) -> Any:
        for opcode, argument, _ in pickletools.genops(stream):
            self.budget.spend(1)
            self.follow(opcode.name, argument)
        return self.stack.pop()

    def follow(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self.marks.append(len(stack))
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self.memo[len(self.memo) if argument is None else argument % 2**32] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case "POP" | "POP_MARK":
                self.take(1 if name == "POP" else None)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self.take(1 if name == "APPEND" else None)
                if isinstance(stack[-1], list):
                    stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                items = self.take(2 if name == "SETITEM" else None)
                stack[-1].update(_pairs(items))
            case "BUILD":
                self.build(stack.pop())
            case _:
                stack.append(self.make(name, argument))

    def make(self, name: str, argument: Any) -> Any:
        match name:
            case "EMPTY_DICT" | "DICT":
                return _pairs(self.take(None if name == "DICT" else 0))
            case "EMPTY_LIST" | "EMPTY_SET":
                return []
            case "LIST" | "TUPLE" | "FROZENSET":
                return self.take(None)
            case "GLOBAL":
                return argument.replace(" ", ".")
            case "STACK_GLOBAL":
                return self.take(2)[1]
            case "NEWOBJ" | "REDUCE":
                function, arguments = self.take(2)
                return called(function[-100:], arguments, self.budget)
            case "BINPERSID":  # a tensor's storage
                self.take(1)
                return None
        if name in _TUPLES:
            return self.take(_TUPLES[name])
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if argument is None or name in ("INST", "EXT1", "EXT2", "EXT4"):
            raise ValueError(f"it uses the pickle instruction {name}, which makes no plain data")
        return argument if isinstance(argument, str | int | float) else None

    def build(self, state: Any) -> None:
        # An object with slots has a pair of states.
        for part in state[:2] if isinstance(state, list) else [state]:
            if isinstance(part, dict) and isinstance(self.stack[-1], dict):
                self.budget.spend(len(part))
                self.stack[-1].update(part)

    def take(self, count: int | None) -> list[Any]:
        """The top `count` values, or else those since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise IndexError(start)
        taken = self.stack[start:]
        del self.stack[start:]
        return taken


def _pairs(items: list[Any]) -> dict[str, Any]:
    """Keys become text, because a tuple or number can be made slow to hash."""
    pairs = zip(items[::2], items[1::2], strict=True)
    return {
        str(key): value
        for key, value in pairs
        if isinstance(key, str) or (isinstance(key, int) and key.bit_length() < 64)
    }
