"""Scalars that are stored as tensors, as TensorFlow 2 does. See tensor.proto and types.proto."""

import numpy as np

from tlsync.adapters.tensorboard.wire import FIXED32, FIXED64, NESTED, VARINT, Spans, spread
from tlsync.model import Floats, Ints

_FLOAT, _DOUBLE, _INT32, _INT64, _BFLOAT16, _HALF = 1, 2, 3, 9, 14, 19
_CONTENT = 4
# By DataType: the layout in `tensor_content`, and the field and encoding of the typed list.
_TYPES = {
    _FLOAT: ("<f4", 5, FIXED32),
    _DOUBLE: ("<f8", 6, FIXED64),
    _INT32: ("<i4", 7, VARINT),
    _INT64: ("<i8", 10, VARINT),
    _BFLOAT16: ("<u2", 13, VARINT),
    _HALF: ("<f2", 13, VARINT),
}


def single_numbers(tensors: Spans) -> list[tuple[Ints, Floats]]:
    """The indexes of the tensors that hold one number, and those numbers, in a few batches."""
    if not tensors:
        return []
    fields = tensors.fields()
    declared = fields.get(1, VARINT)
    types = spread(declared.varints(), declared.owners, len(tensors))
    batches = []
    for data_type, (layout, number, kind) in _TYPES.items():
        if not (ours := types == data_type).any():
            continue
        stores = (
            (fields.get(_CONTENT), False),
            *((fields.get(number, packing), kind == VARINT) for packing in (NESTED, kind)),
        )
        for store, as_varint in stores:
            size = store.varint_sizes() if as_varint else np.dtype(layout).itemsize
            store = store.only(ours[store.owners] & (store.sizes == size))
            if as_varint:
                numbers = store.varints().astype(f"<u{layout[-1]}").view(layout)
            else:
                numbers = store.numbers(layout)
            if data_type == _BFLOAT16:
                numbers = (numbers.astype("<u4") << 16).view("<f4")
            batches.append((store.owners, numbers.astype(np.float64)))
    return batches
