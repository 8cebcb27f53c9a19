"""Writing a track's layer beside pyBigWig's bare reads of the same spans, on simulated tracks; and the store's size."""

import tempfile
from pathlib import Path

import numpy as np
import pyBigWig
from timing import at_most, fastest, heading, row

from metasplice.features.channels import TrackChannel
from metasplice.features.extraction import write_channel
from metasplice.features.junction_channel import JUNCTIONS
from metasplice.features.layers import Runs, write_layer
from metasplice.features.loci import Locus
from metasplice.features.store import MARGIN, SEQUENCE, Store

_BASES, _LOCUS = 10_000_000, 50_000
#: The bases that each value covers, and the distance from one to the next.
_TRACKS = {
    "a value for each base, like PhyloP": (1, 1),
    "a value for each 25 bases, like fold change": (25, 25),
    "a peak in each 20 kb": (500, 20_000),
}


def extraction() -> list[float]:
    """Returns the bytes a base of each track's layer."""
    rng, sizes = np.random.default_rng(0), []
    starts0 = range(MARGIN, _BASES - _LOCUS, _LOCUS)
    loci = [Locus("chr1", start0, start0 + _LOCUS - 1, "+-"[number % 2]) for number, start0 in enumerate(starts0)]
    heading(f"Simulated track, {_BASES // 10**6} Mb", "Layer, ms", "Bare reads, ms", "Times the reads", "Bytes a base")
    with tempfile.TemporaryDirectory() as scratch:
        shard, path = Path(scratch, "shard-000"), Path(scratch, "track.bw")
        blocks, lengths = [Runs(np.zeros((each.length, 1), np.uint8)) for each in loci], {"chr1": _BASES}
        write_layer(shard, SEQUENCE, loci, 0, blocks, loci=loci, contig_lengths=lengths)

        def ours() -> None:
            channel = TrackChannel("track", [path], "the genome", lengths)
            write_channel(Path(scratch, "track"), [shard], "track", channel)

        def bare() -> None:
            with pyBigWig.open(str(path)) as file:
                for locus in loci:
                    file.values(*locus.widened(MARGIN)[:3], numpy=True)

        for name, (span, step) in _TRACKS.items():
            with pyBigWig.open(str(path), "w") as file:
                file.addHeader([("chr1", _BASES)], maxZooms=0)
                file.addEntries("chr1", 0, values=rng.normal(size=_BASES // step).round(3), span=span, step=step)
            own, theirs = fastest(ours, bare)
            sizes.append(_bytes_in(Path(scratch, "track")) / sum(locus.length for locus in loci))
            row(name, f"{1e3 * own:.0f}", f"{1e3 * theirs:.0f}", at_most(own / theirs, 1.5), f"{sizes[-1]:.2f}")
    return sizes


def store_size(run: Path, track_sizes: list[float]) -> None:
    """The nine channels are the junctions, which count as two, the peaks, two conservation tracks and four others."""
    store = Store.open(run / "store")
    bases = sum(locus.length for locus in store.loci)
    whole = _bytes_in(run / "store") / bases
    heading(f"Store of {len(store.loci):,} loci, {bases / len(store.loci) / 1e3:.0f} kb on average", "Bytes a base")
    row(f"as it is, with {', '.join(store.channels)}", at_most(whole, 16))
    tracks = [path for path in (run / "store/channels").iterdir() if path.name not in (JUNCTIONS, "rbp_count")]
    full = whole - sum(map(_bytes_in, tracks)) / bases + 2 * track_sizes[0] + 4 * track_sizes[1]
    row("with nine channels: as its tracks, two of the first kind above and four of the second", at_most(full, 16))


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
