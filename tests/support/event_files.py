"""Reads the outline of an events file as docs/files.md describes it, with none of the product's code."""

import ctypes
import io
from collections.abc import Iterator

THREADS_COLUMN = 4
NUMBERS_IN_THREAD = 5


def read_number(stream: io.BytesIO) -> int:
    """A signed number comes out wrong, but is passed over whole."""
    value = shift = 0
    while True:
        byte, = stream.read(1)
        value, shift = value | (byte & 0x7f) << shift, shift + 7
        if byte < 0x80:
            return value


def unpack(packed: bytes) -> bytes:
    if not packed:
        return b""
    zstd = ctypes.CDLL("libzstd.so.1")
    size = zstd.ZSTD_getFrameContentSize(packed, ctypes.c_size_t(len(packed)))
    column = ctypes.create_string_buffer(size)
    assert zstd.ZSTD_decompress(column, ctypes.c_size_t(size), packed, ctypes.c_size_t(len(packed))) == size
    return column.raw


def blocks(data: bytes) -> Iterator[list[bytes]]:
    """Each block's columns, unpacked. Fails unless the file is whole."""
    stream = io.BytesIO(data)
    while stream.tell() < max(len(data), 1):
        assert stream.read(8) == b"EBPEVENT" and read_number(stream) == 1
        yield [unpack(stream.read(read_number(stream))) for _ in range(read_number(stream))]


def count_events(data: bytes) -> int:
    count = 0
    for columns in blocks(data):
        threads = io.BytesIO(columns[THREADS_COLUMN])
        while threads.tell() < len(columns[THREADS_COLUMN]):
            *_, spans, samples = (read_number(threads) for _ in range(NUMBERS_IN_THREAD))
            count += spans + samples
    return count
