"""The channels that a model takes. They are built only for the contigs asked for, and are never zero unannounced."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.features.channels import Channel, PeakChannel, TrackChannel
from metasplice.features.gene_context import GeneContext
from metasplice.features.gene_expression import GeneExpression
from metasplice.features.junction_channel import JunctionChannel
from metasplice.features.layers import Runs
from metasplice.features.loci import Locus
from metasplice.features.store import side_by_side
from metasplice.inputs.contigs import contig_key
from metasplice.inputs.genome import Genome
from metasplice.inputs.tracks import has_signal
from metasplice.labeler import SiteTable
from metasplice.labeler.usage import Usage
from metasplice.prediction.known import Known
from metasplice.prediction.targets import some_of
from metasplice.progress import log

_OR_ZERO = "or accept poorer scores with --zero-missing-channels"
#: Tracks hold files open, so only the last few contigs' channels are kept.
_CONTIGS_KEPT = 4

#: The base model's probabilities [L, 3] over some spans, from the genome's own bases and flanks.
Scored = Mapping[Locus, NDArray[np.float32]]


class Source(NamedTuple):
    """Which of some contigs of the genome a channel has anything on, and a channel that serves one of those.

    `prepare` does beforehand whatever some spans need of the base model.
    """

    covered: Callable[[list[str]], list[str]]
    channel: Callable[[str], Channel]
    prepare: Callable[[Iterable[Locus], Scored], None] = lambda spans, scored: None


class ModelChannels:
    """`columns` are a checkpoint's. On a contig where a channel has nothing it is zero, as in training, with a warning.

    Only with `zero_missing` may a channel lack a source, or have nothing on any of the genome's `contigs`.
    """

    def __init__(
        self,
        columns: Mapping[str, list[str]],
        sources: Mapping[str, Source],
        zero_missing: bool = False,
        contigs: Iterable[str] = (),
    ) -> None:
        self.columns, self._zero_missing = columns, zero_missing
        self._sources, self._contigs = sources, list(contigs)
        self._present: dict[str, set[str]] = {}  # the channels that each contig has
        self._announced: set[str] = set()
        self._channel = {name: lru_cache(_CONTIGS_KEPT)(source.channel) for name, source in sources.items()}
        if (missing := [name for name in columns if name not in sources]) and not zero_missing:
            raise ValueError(
                f"the model needs the channels {', '.join(missing)}: score a genome with an experiment that has them, "
                f"use the base model or a model without them, {_OR_ZERO}"
            )

    def _has(self, name: str, chrom: str) -> bool:
        self._look_at([chrom])
        return name in self._present[chrom]

    def _look_at(self, contigs: list[str]) -> None:
        if new := [chrom for chrom in contigs if chrom not in self._present]:
            covered = {name: set(source.covered(new)) for name, source in self._sources.items()}
            self._present |= {chrom: {name for name in covered if chrom in covered[name]} for chrom in new}

    def lacking(self, chrom: str) -> list[str]:
        """The channels that have nothing on a contig."""
        return [name for name in self.columns if not self._has(name, chrom)]

    def _announce(self, contigs: list[str]) -> None:
        """Say once of each contig which channels it lacks, and refuse a channel that the whole genome lacks."""
        self._look_at(new := [chrom for chrom in contigs if chrom not in self._announced])
        gaps = {name: empty for name in self.columns if (empty := [each for each in new if not self._has(name, each)])}
        if not self._zero_missing:
            unfit = [name for name in gaps if not any(self._has(name, each) for each in self._contigs)]
            if unfit:
                raise ValueError(
                    f"the model needs the channels {', '.join(unfit)}, which have nothing on any contig of the genome "
                    f"({some_of(self._contigs, 3)}): check the genome and its contig names, {_OR_ZERO}"
                )
        for name, empty in gaps.items():
            log.warning("The channel %s is zero on %s, so the model sees nothing of it there", name, some_of(empty))
        self._announced.update(new)

    def check(self, spans: Sequence[Locus]) -> None:
        """Before long work: name any channel with nothing on one of the spans' contigs, or nothing in the spans."""
        self._announce(list(dict.fromkeys(span.chrom for span in spans)))
        for name in self.columns:
            covered = [span for span in spans if self._has(name, span.chrom)]
            if covered and not any(self._touches(name, span) for span in covered):
                log.warning("The channel %s is zero in all of these regions, so the model sees nothing of it", name)

    def _touches(self, name: str, span: Locus) -> bool:
        channel = self._channel[name](span.chrom)
        # The values of a gene's context may cost a pass of the base model, and are never all zero.
        return bool(channel.genes(span) if isinstance(channel, GeneContext) else self.runs(name, span).values.any())

    def prepare(self, spans: Sequence[Locus], scored: Scored) -> None:
        """Call this before a model takes the cores, as the base model would then be left with one for these spans."""
        for source in self._sources.values():
            source.prepare(spans, scored)

    def dense(self, span: Locus) -> NDArray[np.float16]:
        """[L, the model's columns], in the direction of transcription."""
        self._announce([span.chrom])
        return side_by_side([self.runs(name, span).dense() for name in self.columns], (span.length,))

    def unplaced(self, length: int) -> NDArray[np.float16]:
        """As `dense`, for a sequence that is in no genome."""
        if self.columns and not self._zero_missing:
            raise ValueError(
                f"the model needs the channels {', '.join(self.columns)}, which a bare sequence lacks: "
                f"use the base model or a model without channels, {_OR_ZERO}"
            )
        return np.zeros((length, sum(map(len, self.columns.values()))), np.float16)

    def runs(self, name: str, span: Locus) -> Runs:
        wanted = self.columns[name]
        if not self._has(name, span.chrom):
            return Runs(np.zeros((1, len(wanted)), np.float16), np.array([span.length]))
        channel = self._channel[name](span.chrom)
        if unknown := [column for column in wanted if column not in channel.columns]:
            raise ValueError(
                f"the model takes a column {unknown[0]!r} that the channel {name} lacks: upgrade MetaSplice"
            )
        values, lengths = channel.runs(span)
        return Runs(values[:, [channel.columns.index(column) for column in wanted]], lengths)


def track_source(name: str, files: Sequence[Path], genome: Genome) -> Source:
    @cache
    def covering(chrom: str) -> list[Path]:
        return [path for path in files if has_signal(path, chrom)]

    return Source(
        lambda contigs: list(filter(covering, contigs)),
        lambda chrom: TrackChannel(name, covering(chrom), str(genome.path), {chrom: genome.lengths[chrom]}),
    )


def peak_source(name: str, files: Sequence[Path], genome: Genome) -> Source:
    """Peak files have no index. Those on the contigs first asked for are kept, and if others follow, all of them."""
    read: dict[str, Channel] = {}

    def on(contigs: Iterable[str]) -> dict[str, Channel]:
        lengths = {chrom: genome.lengths[chrom] for chrom in contigs}
        return dict.fromkeys(lengths, PeakChannel(name, files, str(genome.path), lengths))

    def covered(contigs: list[str]) -> list[str]:
        if not read:
            with suppress(ValueError):  # they have no peak; a fault in a file comes up again below
                read.update(on(contigs))
        if not read.keys() >= set(contigs):
            read.update(on(genome.lengths))
        whole = (Locus(chrom, 0, genome.lengths[chrom], strand) for chrom in contigs for strand in "+-")
        return [span.chrom for span in whole if read[span.chrom].runs(span).values.any()]

    return Source(covered, read.__getitem__)


def gene_source(known: Known, genome: Genome, build: Callable[[pl.DataFrame], GeneContext | GeneExpression]) -> Source:
    """A channel over the canonical genes, built on first use."""
    built = cache(lambda: build(known.genes.filter(role="canonical")))

    def channel(chrom: str) -> Channel:
        known.check(genome, chrom)  # the predictor checks only the annotations that it was given, which may be others
        return built()

    return Source(lambda contigs: list(filter(built().spans.covers, contigs)), channel)


def junction_source(table: Callable[[], SiteTable], known: Known, genome: Genome) -> Source:
    """`known` has the table's own annotations, which show whether its coordinates are the genome's."""

    @cache
    def keys() -> set[str]:
        junctions = table().junctions
        return set() if junctions is None else set(junctions["chrom"].unique())

    def channel(chrom: str) -> Channel:
        known.check(genome, chrom)
        return JunctionChannel(_on_contig(table(), contig_key(chrom)))

    return Source(lambda contigs: [chrom for chrom in contigs if contig_key(chrom) in keys()], channel)


def _on_contig(table: SiteTable, key: str) -> SiteTable:
    assert table.junctions is not None
    sites, junctions = ((rows["chrom"] == key).to_numpy(writable=True) for rows in (table.sites, table.junctions))
    # Where the samples are not listed, the channel takes their number from the junction that most of them have.
    junctions[table.junctions["samples"].arg_max()] = True
    return replace(
        table,
        sites=table.sites.filter(sites),
        usage=Usage(table.usage.reads[sites], table.usage.competing_reads[sites], table.usage.min_reads),
        junctions=table.junctions.filter(junctions),
        junction_reads=table.junction_reads[junctions],
    )
