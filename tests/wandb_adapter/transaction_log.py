"""Writing .wandb files, for the cases that the recorded run does not cover."""

import json
import struct
from zlib import crc32

BLOCK = 32 * 1024


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def row(step, values):
    """As older clients wrote it: plain keys, with nested dicts as JSON."""
    values = values | {"_step": step, "_timestamp": 1.7e9 + step}
    items = (field(1, field(1, key) + field(16, json.dumps(values[key]))) for key in values)
    return field(2, b"".join(items))


def exit_with(code):
    return field(18, field(1, code) if code else b"")


def log_of(records):
    content = bytearray(b":W&B\xe1\xbe\0")
    for rest in records:
        first = True
        while first or rest:
            if (room := BLOCK - len(content) % BLOCK) < 7:
                content += bytes(room)
                room = BLOCK
            piece, rest = rest[: room - 7], rest[room - 7 :]
            kind = (2 if rest else 1) if first else (3 if rest else 4)
            content += struct.pack("<IHB", crc32(bytes([kind]) + piece), len(piece), kind) + piece
            first = False
    return bytes(content)
