"""The stages before training. Each takes its input files by role and an empty folder to fill, then its settings."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from metasplice.evaluation.novel import novel_sites, samples_in_use
from metasplice.features import loci
from metasplice.features.channels import Channel, PeakChannel, TrackChannel
from metasplice.features.checks import Facts, check_inputs
from metasplice.features.extraction import write_base_scores, write_channel, write_gene_context, write_sequence
from metasplice.features.gene_expression import GeneExpression
from metasplice.features.junction_channel import JUNCTIONS, JunctionChannel, is_input
from metasplice.features.store import SEQUENCE, Store
from metasplice.inputs.genome import Genome
from metasplice.labeler import (
    ROLES,
    Annotation,
    Junctions,
    SiteTable,
    build_site_table,
    junction_samples,
    read_annotation,
    read_gene_spans,
    read_junctions,
)
from metasplice.progress import log

Inputs = Mapping[str, list[Path]]

FINDINGS = "findings.json"
NOVEL_SITES = "sites.parquet"


def write_findings(out: Path, facts: Mapping[str, Facts], notes: Sequence[str]) -> None:
    """What the report is to say: `facts` in its section on the inputs, and `notes` at its top."""
    for note in notes:
        log.warning(note)
    (out / FINDINGS).write_text(json.dumps({"facts": facts, "notes": notes}, indent=1))


def read_findings(folders: Iterable[Path]) -> tuple[dict[str, Facts], list[str]]:
    found = [json.loads((folder / FINDINGS).read_text()) for folder in folders]
    facts = {title: own for each in found for title, own in each["facts"].items()}
    return facts, [note for each in found for note in each["notes"]]


def site_table(
    inputs: Inputs, genome: Genome | None = None, *, min_reads: int = 1, held_back: Sequence[str] = ()
) -> SiteTable:
    """Every input, label, weight and baseline that draws on junctions draws on this table, which lacks `held_back`."""
    samples = None
    if held_back:
        source = inputs["junctions"][0]
        samples = samples_in_use(junction_samples(source, *inputs.get("attributes", [])), held_back, source)
    annotations = _annotations(inputs)
    if "junctions" not in inputs:
        return build_site_table(annotations)
    return build_site_table(annotations, _junctions(inputs, annotations, genome, samples=samples, min_reads=min_reads))


def site_tables_of(inputs: Inputs, groups: Iterable[Sequence[str]], min_reads: int) -> Iterator[SiteTable]:
    """The site table that each group of samples would give by itself."""
    annotations = _annotations(inputs)
    for samples in groups:
        yield build_site_table(annotations, _junctions(inputs, annotations, None, samples=samples, min_reads=min_reads))


def _annotations(inputs: Inputs) -> dict[str, Annotation]:
    return {role: read_annotation(inputs[role][0]) for role in ROLES if role in inputs}


def _junctions(inputs: Inputs, annotations: Mapping[str, Annotation], genome: Genome | None, **which: Any) -> Junctions:
    return read_junctions(
        inputs["junctions"][0],
        attributes=inputs["attributes"][0] if "attributes" in inputs else None,
        files=inputs.get("samples"),
        annotations=annotations.values(),
        genome=genome or Genome(inputs["genome"][0]),
        **which,
    )


def read_loci(inputs: Inputs, genome: Genome) -> list[loci.Locus]:
    if "regions" in inputs:
        return loci.from_regions(inputs["regions"][0], genome)
    return loci.from_genes({path: read_gene_spans(path) for role in ROLES for path in inputs.get(role, [])}, genome)


def file_channel(inputs: Inputs, name: str, genome: str, contig_lengths: Mapping[str, int]) -> Channel:
    if "tpm" in inputs:
        return GeneExpression(inputs["tpm"][0], read_gene_spans(inputs["canonical"][0]))
    if "peaks" in inputs:
        peaks = PeakChannel(name, inputs["peaks"], genome, contig_lengths)
        for path in peaks.unused:
            log.warning("%s has no peak on any contig of the loci", path)
        return peaks
    return TrackChannel(name, inputs["tracks"], genome, contig_lengths)


def sites(inputs: Inputs, out: Path, *, min_reads: int, held_back: list[str]) -> None:
    """Annotations, and any junctions, to the site table."""
    site_table(inputs, min_reads=min_reads, held_back=held_back).save(out)


def novel(inputs: Inputs, out: Path, *, held_back: list[str]) -> None:
    """Annotations and the held-back samples to the positives of Eval-Novel. No other stage reads those samples."""
    annotations = _annotations(inputs)
    found = novel_sites(annotations, _junctions(inputs, annotations, None, samples=held_back, per_sample=True))
    found.rechunk().write_parquet(out / NOVEL_SITES)
    facts: Facts = {"Held-back samples": ", ".join(held_back), "Novel sites, on all contigs": found.height}
    write_findings(out, {"Eval-Novel": facts}, [])


def sequence(inputs: Inputs, out: Path, *, shards: int | None) -> None:
    """The genome, with regions or annotations, to one sequence layer per shard."""
    genome = Genome(inputs["genome"][0])
    write_sequence(out, genome, read_loci(inputs, genome), shards)


def channel(inputs: Inputs, out: Path, *, name: str, genome: str) -> None:
    """Tracks, peaks, expression or the site table to one layer for each of the sequence `layers`."""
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
    written = (file for folder in (*inputs["layers"], *inputs["sites"]) for file in folder.iterdir())
    stored_bytes = sum(file.stat().st_size for file in written if file.suffix in (".npy", ".parquet"))
    findings.sizes.update(bytes=stored_bytes, base_context=model.context, base_networks=model.network_count)
    (out / FINDINGS).write_text(json.dumps(findings._asdict() | {"splits": splits}, indent=1))


def base(inputs: Inputs, out: Path, *, device: str, half: bool) -> None:
    """One sequence layer and the base model's weights to that shard's base scores."""
    from metasplice.networks.base import BaseModel
    from metasplice.networks.devices import pick_device

    write_base_scores(out, inputs["layers"][0], BaseModel.load(inputs["weights"][0], pick_device(device), half))


def context(inputs: Inputs, out: Path) -> None:
    """The `canonical` genes, with every shard's sequence and base `layers`, to a layer of gene context for each."""
    write_gene_context(out, inputs["layers"], read_gene_spans(inputs["canonical"][0]))
