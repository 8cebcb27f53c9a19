"""Writing a track's layer beside pyBigWig's bare reads of the same spans, and the store's size."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyBigWig
from timing import at_most, fastest, heading, row

from metasplice.features.channels import TrackChannel
from metasplice.features.extraction import write_channel
from metasplice.features.gene_expression import GENE_EXPRESSION
from metasplice.features.junction_channel import JUNCTIONS
from metasplice.features.layers import Runs, write_layer
from metasplice.features.loci import Locus
from metasplice.features.store import MARGIN, SEQUENCE, Store
from metasplice.workflow.experiment import RBP_COUNT

#: One shard of the default size. Its loci cover half of the contig, as genes do.
_BASES, _LOCUS = 40_000_000, 50_000
_NO_TRACKS = (JUNCTIONS, RBP_COUNT, GENE_EXPRESSION)
#: The bases that each value covers, and the distance from one to the next.
_TRACKS = {
    "a value for each base, like PhyloP": (1, 1),
    "a value for each 25 bases, like fold change": (25, 25),
    "a peak in each 20 kb": (500, 20_000),
}


def extraction(run: Path, tracks: Mapping[str, Sequence[Path]]) -> list[float]:
    """Simulated tracks, then the `tracks` of `run`. Returns the bytes a base of each simulated track's layer."""
    rng, sizes = np.random.default_rng(0), []
    starts0 = range(_LOCUS, _BASES - _LOCUS, 2 * _LOCUS)
    loci = [Locus("chr1", start0, start0 + _LOCUS, "+-"[number % 2]) for number, start0 in enumerate(starts0)]
    heading("Track", "Mb of loci", "Layer, ms", "Bare reads, ms", "Times the reads", "Bytes a base")
    with tempfile.TemporaryDirectory() as scratch:
        shard, path = Path(scratch, "shard-000"), Path(scratch, "track.bw")
        blocks = [Runs(np.zeros((each.length, 1), np.uint8)) for each in loci]
        write_layer(shard, SEQUENCE, loci, 0, blocks, loci=loci, contig_lengths={"chr1": _BASES})
        for name, (span, step) in _TRACKS.items():
            with pyBigWig.open(str(path), "w") as file:
                file.addHeader([("chr1", _BASES)], maxZooms=0)
                file.addEntries("chr1", 0, values=rng.normal(size=_BASES // step).round(3), span=span, step=step)
            sizes.append(_compare(f"simulated, {name}", [path], [shard]))
    for name, files in tracks.items():
        _compare(name, files, sorted(run.glob("store/sequence/shard-*")))
    return sizes


def _compare(name: str, files: Sequence[Path], shards: Sequence[Path]) -> float:
    store = Store(shards)
    lengths, bases = store.manifest(SEQUENCE)["contig_lengths"], sum(locus.length for locus in store.loci)
    spans = [locus.widened(MARGIN) for locus in store.loci]

    def bare() -> None:
        for path in files:
            with pyBigWig.open(str(path)) as file:
                contigs = file.chroms()
                for chrom, start0, end0, _ in spans:
                    if chrom in contigs:
                        file.values(chrom, max(start0, 0), min(end0, contigs[chrom]), numpy=True)

    with tempfile.TemporaryDirectory() as out:
        own, theirs = fastest(
            lambda: write_channel(Path(out), shards, "track", TrackChannel("track", files, "the genome", lengths)), bare
        )
        size = _bytes_in(Path(out)) / bases
    row(
        name, f"{bases / 1e6:.0f}", f"{1e3 * own:.0f}", f"{1e3 * theirs:.0f}", at_most(own / theirs, 1.5), f"{size:.2f}"
    )
    return size


def store_size(run: Path, track_sizes: list[float]) -> None:
    """The nine channels are the junctions, which count as two, the peaks, two conservation tracks and four others."""
    store = Store.open(run / "store")
    bases = sum(locus.length for locus in store.loci)
    whole = _bytes_in(run / "store") / bases
    heading(f"Store of {len(store.loci):,} loci, {bases / len(store.loci) / 1e3:.0f} kb on average", "Bytes a base")
    row(f"as it is, with {', '.join(store.channels)}", at_most(whole, 16))
    tracks = [path for path in (run / "store/channels").iterdir() if path.name not in _NO_TRACKS]
    full = whole - sum(map(_bytes_in, tracks)) / bases + 2 * track_sizes[0] + 4 * track_sizes[1]
    row("with nine channels: as its tracks, two of the first kind above and four of the second", at_most(full, 16))


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
