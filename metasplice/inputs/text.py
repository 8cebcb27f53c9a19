"""From a user's file to text: unpacked, seen to be whole, and with no line so long that it could fill the memory."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

#: The Rust core, which reads annotations and junctions, has the same limit.
LONGEST_LINE = 16 << 20

_CHUNK_BYTES = 1 << 16
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BGZIP_SIGN = slice(10, 16)
#: How the files begin that people give in place of text, and what to do about each.
_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive; unzip it, or save the sheet as CSV UTF-8",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "packed with bzip2, xz or zstd; unpack it, or pack it with gzip",
    rb"\x1f\x8b": "packed with gzip twice; unpack it once",
    rb"\xff\xfe|\xfe\xff|([^\0]\0){4}": "UTF-16, not UTF-8; save it as UTF-8 text",
    rb"\s*<(?i:!doctype html|html)": "a web page, as a failed download leaves; fetch it again",
    rb"\{\\rtf": "rich text; save it as plain text",
    rb"BCF\x02": "BCF; pipe it through `bcftools view`, and give - as the VCF",
    rb"\xeb\xf2\x89\x87": "bigBed; turn it into BED with bigBedToBed",
    rb"[^\n\r]{0,100}\0\0": "binary, such as a tar archive, a BAM or a bigWig; give the text file",
}


def is_packed(raw: io.BufferedReader) -> bool:
    return raw.peek(1)[:1] == b"\x1f"


def require_whole(raw: io.BufferedReader, name: str) -> None:
    """A bgzip writer that was killed leaves whole blocks, and only the missing end marker shows it."""
    if raw.seekable() and is_packed(raw) and raw.peek(1)[_BGZIP_SIGN] == _BGZIP_END[_BGZIP_SIGN]:
        last = max(os.fstat(raw.fileno()).st_size - len(_BGZIP_END), 0)
        if os.pread(raw.fileno(), len(_BGZIP_END), last) != _BGZIP_END:
            raise ValueError(f"{name} is cut off, as it lacks bgzip's end marker: fetch or write it again")


def chunks(raw: io.BufferedReader, name: str, longest_line: int = LONGEST_LINE) -> Iterator[bytes]:
    """The bytes of a plain, gzip or bgzip file or pipe, less byte-order marks, which joined files have within them."""
    require_whole(raw, name)
    stream = gzip.GzipFile(fileobj=raw) if is_packed(raw) else raw
    line_bytes = 0
    try:
        start = stream.peek(_CHUNK_BYTES)
        for sign, remedy in _NOT_TEXT.items():
            if re.match(sign, start):
                raise ValueError(f"{name}: it is {remedy}")
        while chunk := stream.read1(_CHUNK_BYTES):
            if codecs.BOM_UTF8[0] in chunk[-2:]:
                chunk += stream.read(2)
            end = chunk.rfind(b"\n")
            end = chunk.rfind(b"\r") if end < 0 else end
            line_bytes = len(chunk) + (line_bytes if end < 0 else -end - 1)
            if line_bytes > longest_line:
                raise ValueError(
                    f"{name}: a line is longer than the limit of {longest_line >> 20} MiB; "
                    "check that it is the right file, and that it has its line ends"
                )
            yield chunk.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in chunk else chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name}: the gzip stream is cut off or damaged ({error}); fetch it again") from error


class _Joined(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._rest = filter(None, parts), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._parts, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def as_text(parts: Iterator[bytes], newline: str | None = "") -> TextIO:
    """Bytes that are not UTF-8 become surrogates, so they matter only in a cell that is used: see `is_garbled`."""
    return io.TextIOWrapper(io.BufferedReader(_Joined(parts)), "utf-8", "surrogateescape", newline)


def is_garbled(text: str) -> bool:
    return bool(re.search("[\udc80-\udcff]", text))


@contextmanager
def open_chunks(path: Path, longest_line: int = LONGEST_LINE) -> Iterator[Iterator[bytes]]:
    if path.is_fifo():
        raise ValueError(f"{path} is a pipe, and it has to be read more than once; give a file, packed or not")
    with path.open("rb") as raw:
        yield chunks(raw, str(path), longest_line)


def read_bytes(path: Path) -> bytes:
    content = io.BytesIO()  # joining a list would hold it all twice
    with open_chunks(path) as parts:
        content.writelines(parts)
    return content.getvalue()


@contextmanager
def open_text(path: Path, longest_line: int = LONGEST_LINE) -> Iterator[TextIO]:
    """Lines keep their own endings."""
    with open_chunks(path, longest_line) as parts:
        yield as_text(parts)
