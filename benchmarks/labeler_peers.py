"""One timed reading of a file, in a process of its own: python labeler_peers.py READER FILE

Prints the seconds, the processor seconds, the peak memory and the rows as JSON. Imports are not timed. The peers do
less than MetaSplice: they stop at distinct sites or, for gtfparse, at the parsed table.
"""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Reader = Callable[[str], Any]


def peak_megabytes() -> int:
    """The high-water mark of this program alone; getrusage would include the parent that forked it."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) >> 10


def _distinct_sites(exons: Any) -> Any:
    """From a lazy table of chrom, start, end, strand and transcript."""
    import polars as pl

    transcript, plus = ["chrom", "transcript"], pl.col("strand") == "+"
    exons = exons.with_columns(
        is_last=pl.col("end") == pl.col("end").max().over(transcript),
        is_first=pl.col("start") == pl.col("start").min().over(transcript),
    ).collect()
    before = exons.filter(~pl.col("is_last")).select("chrom", "strand", position="end", is_donor=plus)
    after = exons.filter(~pl.col("is_first")).select("chrom", "strand", position="start", is_donor=~plus)
    return pl.concat([before, after]).unique()


def metasplice() -> Reader:
    import numpy.ma  # noqa: F401  (Polars imports it on first meeting an array, and imports are not timed)

    from metasplice.labeler import read_sites

    return read_sites


def polars() -> Reader:
    import polars as pl

    def read(path: str) -> pl.DataFrame:
        text, number = pl.String, pl.Int64
        schema = {"chrom": text, "source": text, "type": text, "start": number, "end": number, "score": text}
        schema |= {"strand": text, "phase": text, "attributes": text}
        lines = pl.scan_csv(path, separator="\t", has_header=False, comment_prefix="#", quote_char=None, schema=schema)
        patterns = {"transcript": 'transcript_id "([^"]+)"', "gene": 'gene_id "([^"]+)"'}
        if ".gff" in path:
            patterns = {"transcript": "Parent=([^;]+)", "gene": "gene(?:_id)?=([^;]+)"}
        ids = {name: pl.col("attributes").str.extract(pattern) for name, pattern in patterns.items()}
        return _distinct_sites(lines.filter(type="exon").select("chrom", "start", "end", "strand", **ids))

    return read


def polars_bio() -> Reader:
    import polars as pl
    import polars_bio as pb

    def read(path: str) -> pl.DataFrame:
        scan, parent = (pb.scan_gff, "Parent") if ".gff" in path else (pb.scan_gtf, "transcript_id")
        lines = scan(path, attr_fields=[parent]).filter(pl.col("type") == "exon")
        exons = lines.select(["chrom", "start", "end", "strand", parent]).collect()
        return _distinct_sites(exons.lazy().rename({parent: "transcript"}))

    return read


def gtfparse() -> Reader:
    from gtfparse import read_gtf

    return lambda path: read_gtf(path, features={"exon"}, result_type="polars")


def metasplice_gct() -> Reader:
    from metasplice.labeler import read_junctions

    return lambda path: read_junctions(path, attributes=Path(path).with_suffix(".tsv")).table


def unpacking(module: str) -> Reader:
    """Bare decompression, with the bytes thrown away."""
    library = import_module(module)

    def read(path: str) -> bytes:
        with library.open(path) as file:
            while file.read(1 << 18):
                pass
        return b""

    return read


READERS: dict[str, Callable[[], Reader]] = {
    "MetaSplice": metasplice,
    "Polars": polars,
    "polars-bio": polars_bio,
    "gtfparse": gtfparse,
    "MetaSplice GCT": metasplice_gct,
    "zlib": lambda: unpacking("gzip"),
    "zlib-ng": lambda: unpacking("zlib_ng.gzip_ng"),
}

if __name__ == "__main__":
    reader = READERS[sys.argv[1]]()
    started, used = time.perf_counter(), time.process_time()
    rows = len(reader(sys.argv[2]))
    seconds, processor = time.perf_counter() - started, time.process_time() - used
    print(json.dumps({"seconds": seconds, "processor": processor, "megabytes": peak_megabytes(), "rows": rows}))
