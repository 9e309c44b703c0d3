import random

import pytest
from file_trees import log
from hypothesis import given
from hypothesis import strategies as st

from tlsync.errors import NotALog
from tlsync.files import text
from tlsync.files.file import File

BODY = log(40).decode()
BARS = "".join(f"\r {n}%|████▏     | {n}/100 [00:01<00:02]" for n in range(100)) + "\n"


def decoded(content):
    file = File.from_bytes(content)
    assert file.encoding
    assert file.text() == b"".join(file.blocks())
    return file.text().decode(errors="replace")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        *((BARS, e) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("\x1b[32m\x1b[1m\x1b[0m\b\b" * 300 + "━━\n", "utf-8"),
        ("✓ 开始 → 🚀\n", "utf-8"),
        ("Modèle entraîné à 20°C\n", "cp1252"),
        ("Эпоха обучения модели\n", "cp1251"),
        ("开始训练模型 损失 准确率\n", "gb18030"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_encodings(title, encoding, newline):
    assert decoded((title + BODY).replace("\n", newline).encode(encoding)) == title + BODY


def test_a_stray_byte_spoils_only_itself():
    assert decoded(BARS.encode() + b"\xe2\x96" + BODY.encode()) == BARS + "\ufffd" + BODY


def test_a_hole_of_nuls_and_appended_utf16_are_text():
    assert decoded(bytes(5000) + BODY.encode()) == BODY
    assert decoded(BODY.encode() + BODY.encode("utf-16-le")) == BODY * 2


@pytest.mark.parametrize(
    "content", [bytes(9000), b"\0" + random.Random(1).randbytes(9000)], ids=len
)
def test_binary(content):
    assert File.from_bytes(content).encoding is None


@given(st.text("ab█\r\n", max_size=60), st.integers(1, 9), st.sampled_from(["utf_8", "utf_16"]))
def test_blocks_do_not_depend_on_their_size(content, size, encoding):
    file = File.from_bytes(content.encode(encoding))
    file.encoding = encoding
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", size)
        blocks = list(file.blocks())
    assert b"".join(blocks) == content.replace("\r\n", "\n").encode()
    assert all(block.endswith((b"\n", b"\r")) for block in blocks[:-1])


def test_a_line_has_a_limit():
    with pytest.raises(NotALog, match="limit of 16 MB"):
        list(File.from_bytes(b"x" * (text.MAX_LINE_BYTES + 1)).blocks())
