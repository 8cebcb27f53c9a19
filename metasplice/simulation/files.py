"""Tab-separated files whose bytes depend on their rows alone."""

import gzip
from collections.abc import Iterable
from pathlib import Path


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write one line per row, packed if the name ends in .gz."""
    content = "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
