"""The ready experiments, on simulated data that is written out as each publisher writes the real data."""

import gzip
import re
from collections import defaultdict
from pathlib import Path

import pysam
import pytest

from metasplice.fetch.catalogue import EXPERIMENTS, SOURCES, TRACKS
from metasplice.fetch.experiments import MIN_READS
from metasplice.inputs.sample_sheets import read_sample_sheet
from metasplice.labeler import read_sites
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.local import check_experiment
from metasplice.workflow.plan import make_plan
from metasplice.workflow.preparation import site_table

DEPTH = 10  # GTEx has far more reads than the simulation


def rows(path):
    content = path.read_bytes()
    text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode()
    return [line.split("\t") for line in text.splitlines()]


def table(lines):
    return "".join("\t".join(map(str, line)) + "\n" for line in lines).encode()


def ensembl_gtf(path):
    lines = [[chrom[3:], *rest[:-1], rest[-1].replace("_type", "_biotype")] for chrom, *rest in rows(path)]
    return table([["#!genome-build GRCh38.p14"], *lines])


def refseq_gtf(path):
    """Contigs go by accession, and some are patches that the primary assembly lacks."""
    lines = [
        [f"NC_{int(chrom[3:]):06}.11", *rest[:-1], rest[-1] + ' transcript_id "";' * (rest[1] == "gene")]
        for chrom, *rest in rows(path)
    ]
    return table([["#gtf-version 2.2"], *lines, *(["NW_025791756.1", *line[1:]] for line in lines[:30]), ["###"]])


def mane_gff(path):
    lines = [["##gff-version 3"]]
    for chrom, _, kind, *place, text in rows(path):
        gene, *transcript = re.findall(r'(?:gene|transcript)_id "(.*?)"', text)
        rna = f"rna-{''.join(transcript)}"
        ids = {"gene": f"ID=gene-{gene}", "transcript": f"ID={rna};Parent=gene-{gene}", "exon": f"Parent={rna}"}[kind]
        lines.append([chrom, "BestRefSeq", kind.replace("transcript", "mRNA"), *place, f"{ids};gene={gene}"])
    return table(lines)


def snaptron(sheet, scratch):
    """junctions.bgz and samples.tsv, and the reads by tissue of each junction that has enough."""
    samples = dict(enumerate(read_sample_sheet(sheet), 50_000))
    counts = defaultdict(dict)
    for rail_id, sample in samples.items():
        for chrom, start, end, strand, _, _, reads, *_ in rows(sheet.parent / sample.path):
            counts[chrom, int(start), int(end), "?+-"[int(strand)]][rail_id] = DEPTH * int(reads)
    spike_in = ("ERCC-00002", 100, 300, "?"), {50_000: 999}
    lines, expected = [], {}
    for number, ((chrom, start, end, strand), reads) in enumerate([spike_in, *sorted(counts.items())]):
        pairs = "".join(f",{rail_id}:{count}" for rail_id, count in ({7: 500} | reads).items())
        place = f"chr{chrom}" if number else chrom, start, end, end - start + 1, strand
        lines.append([number, *place, 0, "GT", "AG", "aC19,gC26", 0, pairs, len(reads), sum(reads.values()), 1.5, 1, 0])
        if number and sum(reads.values()) >= MIN_READS:
            expected[chrom, start - 1, end, strand] = by_tissue = dict.fromkeys(
                sorted({s.tissue for s in samples.values()}), 0
            )
            for rail_id, count in reads.items():
                by_tissue[samples[rail_id].tissue] += count
    with pysam.BGZFile(str(scratch / "junctions.bgz"), "wb") as packed:
        packed.write(table(lines))
    attributes = [
        ["rail_id", "run_acc", "study", "SAMPID", "SMPTHNTS", "SMTS", "SMTSD"],
        [7, "K-562", "STUDY_NA", *[""] * 4],
    ]
    attributes += (
        [key, f"{s.name}.1", "X", s.name, '2 pieces, 5" x 3; clean', "X", s.tissue] for key, s in samples.items()
    )
    return [(scratch / "junctions.bgz").read_bytes(), table(attributes)], expected


@pytest.fixture
def published(tiny_folder, mirror, unpinned, tmp_path):
    """Fills the mirror, and gives the junction reads that should be found."""
    tiny = read_experiment(tiny_folder / "experiment.yaml")
    canonical, curated, comprehensive = (tiny_folder / path for path in tiny.annotations.model_dump().values())
    fasta = re.sub(
        rb">chr(\w+)", rb">\1 dna:chromosome chromosome:GRCh38:\1 REF", (tiny_folder / tiny.genome).read_bytes()
    )
    junctions, expected = snaptron(tiny_folder / tiny.junctions.path, tmp_path)
    contents = {
        "genome": [gzip.compress(fasta + b">KI270728.1 dna:scaffold\nACGTN\n", 1)],
        "mane": [gzip.compress(mane_gff(canonical))],
        "ensembl": [gzip.compress(ensembl_gtf(curated))],
        "refseq": [gzip.compress(refseq_gtf(curated))],
        "gencode": [comprehensive.read_bytes()],
        "openspliceai": [min((tiny_folder / tiny.base_model).glob("*.pt")).read_bytes()],
        "junctions": junctions,
        "eclip": [path.read_bytes() for path in sorted(tiny_folder.glob(tiny.rbp_peaks[0]))],
        "expression": [gzip.compress((tiny_folder / tiny.gene_expression).read_bytes())],
        **{name: [(tiny_folder / path).read_bytes() for path in tiny.tracks[name]] for name in TRACKS},
    }
    for name, source in SOURCES.items():
        mirror.files |= {file.path: contents[name][n % len(contents[name])] for n, file in enumerate(source.files)}
    return expected


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_ready_experiment_works_as_written_and_wherever_it_is_moved(fetch, published, tiny_folder, tmp_path, name):
    assert fetch(name) is None
    experiment = fetch.out.rename(tmp_path / "moved [1]") / f"{name}.yaml"
    facts = check_experiment(experiment)
    assert set(facts["Bases that each channel covers"]) >= {*TRACKS, "junctions", "rbp_count"}

    step = make_plan(read_experiment(experiment)).sites
    found = site_table(find_files(step, experiment.parent), min_reads=step.settings["min_reads"])
    introns = found.junctions.select("chrom", "start0", "end0", "strand").rows()
    reads = (dict(zip(found.tissues, row, strict=True)) for row in found.junction_reads.tolist())
    assert dict(zip(introns, reads, strict=True)) == published
    assert found.summary["dropped_junctions"]["few_reads"] > 0
    key = "chrom", "position", "strand", "splice_type"
    for role in found.roles:
        simulated = {
            (chrom[3:], *rest) for chrom, *rest in read_sites(tiny_folder / f"{role}.gtf.gz").select(key).rows()
        }
        assert {row for row in found.sites.filter(role).select(key).rows() if row[0].isdecimal()} == simulated


def test_the_forms_share_their_files_and_an_edited_experiment_is_kept(fetch, published, mirror, caplog):
    experiment = fetch.out / "grch38-refseq.yaml"
    assert fetch("grch38-refseq", "--without", "junctions,eclip,expression", "--without", " ".join(TRACKS)) is None
    assert read_experiment(experiment).channels() == ["gene_context"]
    assert fetch("grch38-refseq") is None
    assert len(read_experiment(experiment).channels()) >= 8
    mirror.requests.clear()
    assert fetch("grch38-ensembl") is None
    assert {name for name, _ in mirror.requests} == {SOURCES["ensembl"].files[0].path}

    experiment.write_text(edited := experiment.read_text() + "models: [m2c]\n")
    assert fetch("grch38-refseq") is None
    assert experiment.read_text() == edited
    assert "left as it is" in caplog.text


def test_no_experiment_is_written_until_every_file_has_come(fetch, published, mirror):
    mirror.files[SOURCES["eclip"].files[-1].path] = b"<html>"
    assert "web page" in fetch("grch38-refseq")
    assert not list(fetch.out.glob("*.yaml"))


@pytest.mark.parametrize(("name", "folder"), [("openspliceai", "models/openspliceai-mane/10000nt"), ("eclip", "eclip")])
def test_the_checksums_are_those_of_the_real_files(fetch, mirror, real_data, name, folder):
    mirror.files = {file.path: (real_data / folder / Path(file.path).name).read_bytes() for file in SOURCES[name].files}
    assert all(file.checksum for file in SOURCES[name].files)
    assert fetch(name) is None


def test_the_listing_and_the_page_name_every_source(metasplice, capsys):
    assert metasplice("fetch") is None
    listing, page = capsys.readouterr().out, (Path(__file__).parents[2] / "docs" / "fetch.md").read_text()
    assert [name for name in EXPERIMENTS | SOURCES if f"  {name}" not in listing or f"`{name}`" not in page] == []


@pytest.mark.parametrize("address", ["s3://bucket/a.bw", "https://127.0.0.1/a.bw"])
@pytest.mark.parametrize("in_sheet", [False, True])
def test_an_address_in_a_local_experiment_points_to_the_pipeline(edited, address, in_sheet):
    experiment = edited(junctions="sheet.tsv") if in_sheet else edited(tracks={"atac": address})
    (experiment.parent / "sheet.tsv").write_bytes(table([["sample", "tissue", "path"], ["a", "b", address]]))
    with pytest.raises(ValueError, match=f"{address} is an address.*Nextflow"):
        check_experiment(experiment)
