"""The stages before training. Each takes its input files by role and an empty folder to fill, then its settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from metasplice.features import loci
from metasplice.features.channels import Channel, PeakChannel, TrackChannel
from metasplice.features.checks import check_inputs
from metasplice.features.extraction import write_base_scores, write_channel, write_sequence
from metasplice.features.junction_channel import JUNCTIONS, JunctionChannel, is_input
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.genome import Genome
from metasplice.labeler import ROLES, SiteTable, build_site_table, read_annotation, read_gene_spans, read_junctions

Inputs = Mapping[str, list[Path]]

FINDINGS = "findings.json"


def site_table(inputs: Inputs, genome: Genome | None = None, *, min_reads: int = 1) -> SiteTable:
    annotations = {role: read_annotation(inputs[role][0]) for role in ROLES if role in inputs}
    if "junctions" not in inputs:
        return build_site_table(annotations)
    junctions = read_junctions(
        inputs["junctions"][0],
        attributes=inputs["attributes"][0] if "attributes" in inputs else None,
        files=inputs.get("samples"),
        annotations=annotations.values(),
        genome=genome or Genome(inputs["genome"][0]),
        min_reads=min_reads,
    )
    return build_site_table(annotations, junctions)


def read_loci(inputs: Inputs, genome: Genome) -> list[loci.Locus]:
    if "regions" in inputs:
        return loci.from_regions(inputs["regions"][0], genome)
    return loci.from_genes({path: read_gene_spans(path) for role in ROLES for path in inputs.get(role, [])}, genome)


def file_channel(inputs: Inputs, name: str, genome: str, contig_lengths: Mapping[str, int]) -> Channel:
    if "peaks" in inputs:
        return PeakChannel(name, inputs["peaks"], genome, contig_lengths)
    return TrackChannel(name, inputs["tracks"], genome, contig_lengths)


def sites(inputs: Inputs, out: Path, *, min_reads: int) -> None:
    """Annotations, and any junctions, to the site table."""
    site_table(inputs, min_reads=min_reads).save(out)


def sequence(inputs: Inputs, out: Path, *, shards: int | None) -> None:
    """The genome, with regions or annotations, to one sequence layer per shard."""
    genome = Genome(inputs["genome"][0])
    write_sequence(out, genome, read_loci(inputs, genome), shards)


def channel(inputs: Inputs, out: Path, *, name: str, genome: str) -> None:
    """Tracks, peaks or the site table to one layer for each of the sequence `layers`."""
    lengths = Store(inputs["layers"][:1]).manifest(SEQUENCE)["contig_lengths"]
    if name == JUNCTIONS:
        source: Channel = JunctionChannel(SiteTable.load(inputs["sites"][0]))
    else:
        source = file_channel(inputs, name, genome, lengths)
    write_channel(out, inputs["layers"], name, source)


def check(
    inputs: Inputs,
    out: Path,
    *,
    splits: dict[str, list[str]],
    junctions_as_input: bool | Literal["auto"],
    paths: dict[str, str],
) -> None:
    """Refuse inputs that do not belong together, before any long work, and write down what the report says of them."""
    from metasplice.networks.base import BaseModel
    from metasplice.networks.devices import pick_device

    store, table = Store(inputs["layers"]), SiteTable.load(inputs["sites"][0])
    findings = check_inputs(store, table, splits, is_input(table, junctions_as_input), paths)
    model = BaseModel.load(inputs["weights"][0], pick_device("cpu"))
    findings.facts["Base model"] = {"Bases of context": model.context, "Fingerprint": model.fingerprint[:16]}
    (out / FINDINGS).write_text(json.dumps(findings._asdict() | {"splits": splits}, indent=1))


def base(inputs: Inputs, out: Path, *, device: str, half: bool) -> None:
    """One sequence layer and the base model's weights to that shard's base scores."""
    from metasplice.networks.base import BaseModel
    from metasplice.networks.devices import pick_device

    write_base_scores(out, inputs["layers"][0], BaseModel.load(inputs["weights"][0], pick_device(device), half))
