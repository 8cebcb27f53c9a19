"""The tasks of predict.nf: `metasplice predict` and `metasplice variants`, cut into shards and joined again.

Each takes its files by role and the path to write, then its settings. A channel's role is NAME:tracks or NAME:peaks.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from metasplice.features.junction_channel import JUNCTIONS
from metasplice.features.loci import Locus
from metasplice.inputs.sequences import Sequences
from metasplice.inputs.vcf import merge_vcfs, split_vcf
from metasplice.labeler import ROLES
from metasplice.labeler.writers import write_parts
from metasplice.prediction.blocks import blocks_of, even_runs
from metasplice.prediction.writers import write_sites
from metasplice.workflow.preparation import Inputs, site_table
from metasplice.workflow.sources import Sources

if TYPE_CHECKING:
    from metasplice.prediction.sites import Predictor

_LENGTHS = "lengths.json"


def table(inputs: Inputs, out: Path, **settings: Any) -> None:
    """The experiment's annotations and junctions to the site table, which all shards then share."""
    site_table(inputs, **settings).save(out)


def split_loci(
    inputs: Inputs, out: Path, *, predictor: dict[str, Any], genes: str, strand: str | None, shard_bases: int
) -> None:
    """Refuse what no shard could score, then write each shard's loci and the genome's contig lengths."""
    opened = _site_predictor(inputs, predictor | {"device": "cpu"})
    loci = opened.loci(genes or (), bed=_one(inputs, "regions"), strand=strand)
    opened.check(loci)
    blocks = blocks_of(loci)
    sizes = [sum(span.length for span in block) for block in blocks]
    out.mkdir()
    (out / _LENGTHS).write_text(json.dumps(opened.genome.lengths))
    for number, shard in enumerate(even_runs(blocks, sizes, -(-sum(sizes) // shard_bases))):
        (out / f"shard-{number:06}.json").write_text(json.dumps([span for block in shard for span in block]))


def score_loci(inputs: Inputs, out: Path, *, predictor: dict[str, Any], min_score: float) -> None:
    loci = [Locus(*fields) for fields in json.loads(inputs["shard"][0].read_bytes())]
    write_parts(_site_predictor(inputs, predictor).stream(loci, min_score), out)


def join_loci(inputs: Inputs, out: Path) -> None:
    parts = (pl.read_parquet(part, glob=False) for shard in inputs["shards"] for part in sorted(shard.iterdir()))
    write_sites(parts, out, json.loads(inputs["lengths"][0].read_bytes()))


def split_variants(inputs: Inputs, out: Path, *, shard_variants: int) -> None:
    split_vcf(inputs["vcf"][0], out, shard_variants)


def score_variants(inputs: Inputs, out: Path, *, predictor: dict[str, Any], **options: Any) -> None:
    from metasplice.prediction.variant_files import annotate_vcf
    from metasplice.prediction.variants import VariantScorer

    scorer = VariantScorer(_predictor(inputs, **predictor), _one(inputs, "annotations"), **options)
    annotate_vcf(scorer, inputs["shard"][0], out)


def join_variants(inputs: Inputs, out: Path) -> None:
    merge_vcfs(inputs["shards"], out)


TASKS: dict[str, Callable[..., None]] = {
    task.__name__: task
    for task in (table, split_loci, score_loci, join_loci, split_variants, score_variants, join_variants)
}


def _one(inputs: Inputs, role: str) -> Path | None:
    return inputs[role][0] if role in inputs else None


def _predictor(
    inputs: Inputs, *, junctions: bool, zero_missing_channels: bool, tissues: str = "", **settings: Any
) -> Predictor:
    from metasplice.workflow.predictors import assemble

    channels: dict[str, dict[str, list[Path]]] = {JUNCTIONS: {}} if junctions else {}
    for role, files in inputs.items():
        name, colon, kind = role.partition(":")
        if colon:
            channels.setdefault(name, {})[kind] = files
    sources = Sources(
        inputs["weights"][0],
        _one(inputs, "genome"),
        sites={role: inputs[role] for role in ROLES if role in inputs},
        stored_sites=_one(inputs, "sites"),
        channels=channels,
        **settings,
    )
    sequences = Sequences(inputs["fasta"][0]) if "fasta" in inputs else None
    predictor = assemble(sources, _one(inputs, "model"), None, zero_missing_channels, sequences)
    # Not commas, which tissues' names often hold.
    predictor.choose_tissues([name for name in tissues.split(";") if name.strip()], _one(inputs, "expression"))
    return predictor


def _site_predictor(inputs: Inputs, settings: dict[str, Any]) -> Predictor:
    from metasplice.workflow.predictors import read_known

    predictor = _predictor(inputs, **settings)
    if "annotations" in inputs:
        predictor.known = read_known(inputs["annotations"])
    return predictor
