"""The files that the labeler's benchmark reads. Each is made once, in the work folder."""

import gzip
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from metasplice.storage import atomic

GTEX_JUNCTIONS, GTEX_TISSUES = 357_000, 54
_DISTINCT_ROWS = 4000


def _made(path: Path, parts: Iterable[bytes]) -> Path:
    if not path.exists():
        print(f"Making {path}", flush=True)
        with atomic(path) as draft, gzip.open(draft, "wb", 4) if path.suffix == ".gz" else draft.open("wb") as file:
            file.writelines(parts)
    return path


def tiled(source: Path, copies: int, path: Path) -> Path:
    """A gzipped annotation repeated under new contig names and ids, since one chromosome is too quick to time."""

    def parts() -> Iterator[bytes]:
        text = gzip.decompress(source.read_bytes())
        for copy in range(copies):
            renamed = re.sub(rb"(?m)^chr", b"c%d_" % copy, text)
            yield re.sub(rb'("ENS[GTE])0\d', rb"\g<1>%02d" % copy, renamed).replace(b"NM_", b"NM%d_" % copy)

    return _made(path, parts() if copies > 1 else (gzip.decompress(each.read_bytes()) for each in [source]))


def gct(path: Path, samples: int, junctions: int = GTEX_JUNCTIONS) -> Path:
    """Counts as uneven as GTEx's: most junctions are rare, and a few have thousands of reads in a sample."""
    random = np.random.default_rng(0)
    names = [f"GTEX-{number:05}" for number in range(samples)]
    tissues = random.integers(GTEX_TISSUES, size=samples)
    attributes = pl.DataFrame({"SAMPID": names, "SMTSD": [f"tissue {number}" for number in tissues]})
    _made(path.with_suffix(".tsv"), [attributes.write_csv(separator="\t").encode()])

    def parts() -> Iterator[bytes]:
        yield "\t".join([f"#1.2\n{junctions}\t{samples}\nName", "Description", *names]).encode() + b"\n"
        levels = random.lognormal(0.5, 2.2, (_DISTINCT_ROWS, 1)) * random.gamma(1, 1, (_DISTINCT_ROWS, GTEX_TISSUES))
        counts = pl.DataFrame(random.poisson(levels[:, tissues] * random.gamma(4, 0.25, samples)))
        # Rows recur only megabytes apart, far beyond gzip's window, so they pack as fresh ones would.
        rows = counts.write_csv(separator="\t", include_header=False).encode().splitlines(keepends=True)
        for row in range(junctions):
            start = 1000 + row % 17_000 // 2 * 3000
            name = b"chr%d:%d-%d:+" % (1 + row // 17_000, start, start + (2000, 5000)[row % 2])
            yield b"%s\tENSG%011d.1\t%s" % (name, row // 18, rows[row % _DISTINCT_ROWS])

    return _made(path, parts())
