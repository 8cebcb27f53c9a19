"""Writing delta scores into a VCF, a batch of records at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from metasplice.inputs.contigs import contig_key
from metasplice.inputs.genome import Genome
from metasplice.inputs.vcf import Record, Vcf, escape, read_vcf, write_vcf
from metasplice.prediction.alleles import Skip, Variant
from metasplice.prediction.variants import DECIMALS, Effect, VariantScorer
from metasplice.progress import Advance, log, progress

SCORED = "scored"
DELTAS, SCORES, SKIPPED, LACKING = "SpliceAI", "MetaSplice_scores", "MetaSplice_skipped", "MetaSplice_lacking"

_KINDS = ("AG", "AL", "DG", "DL")
#: Only the variants of one batch share work. A cohort's long lines end a batch sooner.
_BATCH_RECORDS, _BATCH_LETTERS = 2048, 64_000_000


def annotate_vcf(scorer: VariantScorer, vcf: str | Path, out: str | Path) -> Counter[str]:
    """Copy `vcf` to `out` with scores added; either may be "-". Returns how many alleles were scored, or why not."""
    counts: Counter[str] = Counter()
    with read_vcf(Path(vcf)) as (source, share_read), progress("Scoring variants", 1) as advance:
        _check_contigs(source, scorer.predictor.genome)
        write_vcf(Path(out), _lines(scorer, source, counts, share_read, advance))
    if counts[Skip.wrong_ref] > counts.total() / 10:
        log.warning(
            "%d alleles have a REF that is not in %s. If %s is of another genome build, its other scores are wrong too",
            *(counts[Skip.wrong_ref], scorer.predictor.genome.path, source.name),
        )
    return counts


def _lines(
    scorer: VariantScorer, vcf: Vcf, counts: Counter[str], share_read: Callable[[], float] | None, advance: Advance
) -> Iterator[str]:
    header, done = _header(scorer, vcf.header), 0.0
    for records in _batches(vcf):
        share = share_read() - done if share_read else 0.0
        done += share
        variants = [Variant(each.chrom, each.position, each.ref, alt) for each in records for alt in each.alts]
        results = iter(scorer.score(variants, lambda part, share=share: advance(part * share)))  # type: ignore[misc]
        yield from header  # held back until now, so that a run which fails at once sends nothing down a pipe
        header = []
        for record in records:
            info: dict[str, list[str]] = {DELTAS: [], SCORES: [], SKIPPED: [], LACKING: []}
            for alt, result in zip(map(escape, record.alts), results, strict=False):
                counts[result if isinstance(result, Skip) else SCORED] += 1
                if isinstance(result, Skip):
                    info[SKIPPED].append(f"{alt}|{result}")
                    continue
                for effect in result:
                    info[DELTAS].append(_deltas(alt, effect))
                    info[SCORES].append(_scores(alt, effect))
            if info[DELTAS] and (chrom := scorer.predictor.genome.name(record.chrom)):
                info[LACKING] = [*map(escape, scorer.predictor.channels.lacking(chrom))]
            yield record.line(info)
        if share_read is None and len(records) == _BATCH_RECORDS:
            log.info("Scoring variants: %s alleles so far", f"{counts.total():,}")
    yield from header


def _batches(vcf: Vcf) -> Iterator[list[Record]]:
    batch, letters = [], 0
    for record in vcf:
        batch.append(record)
        letters += sum(map(len, record.columns))
        if len(batch) == _BATCH_RECORDS or letters >= _BATCH_LETTERS:
            yield batch
            batch, letters = [], 0
    if batch:
        yield batch


def _deltas(alt: str, effect: Effect) -> str:
    scores = (f"{delta.score:.{DECIMALS}f}" for delta in effect.deltas)
    return "|".join([alt, escape(effect.symbol), *scores, *(str(delta.offset) for delta in effect.deltas)])


def _scores(alt: str, effect: Effect) -> str:
    scores = (f"{score:.{DECIMALS}f}" for delta in effect.deltas for score in (delta.ref, delta.alt))
    return "|".join([alt, escape(effect.symbol), *scores])


def _header(scorer: VariantScorer, lines: list[str]) -> list[str]:
    base, checkpoint = scorer.predictor.base, scorer.predictor.checkpoint
    model = f"{base.name} ({base.context} bases of context, weights {base.fingerprint[:16]})"
    if checkpoint:
        (tissue,) = scorer.predictor.prefixes
        name = " for ".join(escape(part) for part in (checkpoint.record.get("name"), tissue.removesuffix("_")) if part)
        name = name.replace("\\", "\\\\").replace('"', '\\"')
        model = f"the meta-model {name} on {model}"
    options = f"-D {scorer.distance} -M {scorer.mask:d}{'' if scorer.normalise else ' --no-normalise'}"
    options += " --half" * scorer.half
    fields = {
        DELTAS: (
            f"Delta scores (DS) and their offsets from POS (DP) for acceptor gain (AG), acceptor loss (AL), donor gain "
            f"(DG) and donor loss (DL), by MetaSplice with {model} and {options}",
            ["SYMBOL", *(f"{part}_{kind}" for part in ("DS", "DP") for kind in _KINDS)],
        ),
        SCORES: (
            "Each allele's score at the four offsets of the SpliceAI field",
            ["SYMBOL", *(f"{part}_{kind}" for kind in _KINDS for part in ("REF", "ALT"))],
        ),
        SKIPPED: (f"Why an allele has no score: {', '.join(Skip)}", ["REASON"]),
    }
    descriptions = {key: f"{meaning}. Format: ALLELE|{'|'.join(parts)}" for key, (meaning, parts) in fields.items()}
    descriptions[LACKING] = "The model's channels that have nothing on this contig, and so were zero"
    kept = [line for line in lines[:-1] if not line.startswith(tuple(f"##INFO=<ID={key}," for key in descriptions))]
    if not any(line.startswith("##fileformat=") for line in kept):
        kept.insert(0, "##fileformat=VCFv4.2")
    added = (f'##INFO=<ID={key},Number=.,Type=String,Description="{text}">' for key, text in descriptions.items())
    return [*kept, *added, lines[-1]]


def _check_contigs(vcf: Vcf, genome: Genome) -> None:
    """With another build, a quarter of all REFs would still match."""
    declared = vcf.contig_lengths
    shared = {contig: name for contig in declared if (name := genome.name(contig))}
    if declared and not shared:
        raise ValueError(f"{vcf.name} and {genome.path} have no contig in common")
    for contig, name in shared.items():
        # hg19 and GRCh37 differ in their mitochondrion alone.
        if declared[contig] not in (None, genome.lengths[name]) and contig_key(contig) != "MT":
            raise ValueError(
                f"{contig} has {declared[contig]:,} bases in {vcf.name} and {genome.lengths[name]:,} in {genome.path}: "
                "they are of different genome builds"
            )
