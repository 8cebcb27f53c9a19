import gzip
import shutil
from dataclasses import replace

import numpy as np
import pyBigWig
import pytest
from polars.testing import assert_frame_equal

from metasplice import load_predictor
from metasplice.features.junction_channel import JUNCTIONS, JunctionChannel
from metasplice.inputs.genome import Genome
from metasplice.prediction.channels import ModelChannels, junction_source
from metasplice.prediction.known import Known


@pytest.fixture
def model(tiny_run):
    return tiny_run / "models" / "m2c"


def test_channels_equal_those_that_the_model_was_trained_on(tiny_folder, tiny_store, model):
    channels = load_predictor(model=model, experiment=tiny_folder / "experiment.yaml").channels
    for index in range(0, len(tiny_store.loci), 5):
        stored = tiny_store.whole_locus(index, list(channels.columns), 0).channels
        np.testing.assert_array_equal(channels.dense(tiny_store.loci[index]), stored)


def test_columns_are_taken_by_name_and_do_not_depend_on_other_contigs(tiny_folder, tiny_table, tiny_store):
    junctions = tiny_table.junctions
    junctions = junctions.with_columns(junctions["samples"].scatter(-1, 99))
    table = replace(tiny_table, junctions=junctions, summary=tiny_table.summary | {"samples": {}})
    source = junction_source(lambda: table, Known({}, lambda: table), Genome(tiny_folder / "genome.fa"))
    whole, locus = JunctionChannel(table), tiny_store.loci[0]
    backwards = ModelChannels({JUNCTIONS: whole.columns[:0:-1]}, {JUNCTIONS: source})
    np.testing.assert_array_equal(backwards.dense(locus), whole.runs(locus).dense()[:, :0:-1])
    with pytest.raises(ValueError, match="a column 'from a later release'"):
        ModelChannels({JUNCTIONS: ["from a later release"]}, {JUNCTIONS: source}).dense(locus)


def only_on_chr2(edited, channel):
    folder = edited().parent
    if channel == "atac":  # its header still lists every contig
        with pyBigWig.open(str(folder / "tracks" / "atac_1.bw"), "w") as track:
            track.addHeader(list(Genome(folder / "genome.fa").lengths.items()))
            track.addEntries("chr2", [0], values=[1.0], span=1)
    elif channel == "rbp_count":
        (folder / "peak.bed").write_text("chr2\t0\t5\n")
        return edited(rbp_peaks="peak.bed")
    else:
        for path in (folder / "junctions" / "star").iterdir():
            lines = path.read_text().splitlines(keepends=True)
            path.write_text("".join(line for line in lines if line.removeprefix("chr").startswith("2\t")))
    return edited()


@pytest.mark.parametrize("channel", ["atac", "rbp_count", JUNCTIONS])
def test_a_contig_that_a_channel_lacks_is_scored_with_a_warning(edited, model, metasplice, tmp_path, caplog, channel):
    out = tmp_path / "out.tsv"
    command = "predict", "--model", model, "--experiment", only_on_chr2(edited, channel), "--out", out
    tables = []
    for genes in ("SIM1G001", "SIM1G001,SIM2G001"):
        caplog.clear()
        assert metasplice(*command, "--gene", genes) is None
        assert caplog.text.count(f"{channel} is zero on chr1,") == 1 and "phylop" not in caplog.text
        tables.append([line for line in out.read_text().splitlines() if line.startswith("chr1\t")])
    assert tables[0] and tables[0] == tables[1]
    assert channel == JUNCTIONS or f"{channel} is zero in all of these regions" in caplog.text


def test_every_annotated_gene_is_scored_though_the_mitochondrion_has_no_channel(edited, model, caplog):
    experiment = edited(regions=None)
    with (experiment.parent / "genome.fa").open("a") as genome:
        genome.write(">chrM\n" + "ACGTTGCA" * 50 + "\n")
    (experiment.parent / "genome.fa.fai").unlink(missing_ok=True)
    with gzip.open(experiment.parent / "comprehensive.gtf.gz", "at") as genes:
        genes.write('chrM\t.\texon\t11\t300\t.\t+\t.\tgene_id "MT1"; transcript_id "MT1";\n')
    predictor = load_predictor(model=model, experiment=experiment)
    loci = predictor.loci()
    predictor.check(loci)
    assert predictor.sites([locus for locus in loci if locus.chrom == "chrM"], 0).height == 290
    assert all(caplog.text.count(f"{name} is zero on chrM,") == 1 for name in predictor.channels.columns)


def test_a_channel_that_the_whole_genome_lacks_needs_the_flag(edited, model, metasplice, tmp_path, caplog):
    with pyBigWig.open(str(edited().parent / "tracks" / "atac_1.bw"), "w") as track:
        track.addHeader([("scaffold", 10)])
        track.addEntries("scaffold", [0], values=[1.0], span=1)
    command = "predict", "--model", model, "--experiment", edited(), "--gene", "SIM1G001", "--out", tmp_path / "out.tsv"
    assert "channels atac, which have nothing on any contig" in metasplice(*command)
    assert not (tmp_path / "out.tsv").exists()
    assert metasplice(*command, "--zero-missing-channels") is None and "atac is zero on chr1," in caplog.text


def test_a_bare_sequence_needs_the_flag(tiny_folder, model, metasplice, tmp_path):
    (tmp_path / "mine.fa").write_text(">chr1\n" + "ACGT" * 20)
    experiment = tiny_folder / "experiment.yaml"
    for base in (("--experiment", experiment), ("--base-model", tiny_folder / "base_model")):
        command = "predict", "--model", model, *base, "--fasta", tmp_path / "mine.fa", "--out", tmp_path / "out.tsv"
        assert "needs the channels junctions, atac" in metasplice(*command)
        assert metasplice(*command, "--zero-missing-channels") is None
    with pytest.raises(ValueError, match="which a bare sequence lacks"):
        load_predictor(model=model, experiment=experiment).score("ACGT")
    assert load_predictor(model=model, experiment=experiment, zero_missing_channels=True).score("ACGT").shape == (4, 3)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("chr1", lambda bases: bases[7:] + bases[:7], "have GT or AG"),
        ("chr1", lambda bases: bases[:4000], "past that contig's end"),
        ("scaffold_1", lambda bases: bases, "have nothing on any contig|has no peak"),
    ],
)
def test_another_genome_is_refused(tiny_folder, model, tmp_path, name, change, message):
    genome = Genome(tiny_folder / "genome.fa")
    bases = "".join("ACGTN"[code] for code in genome.fetch("chr1", 0, genome.lengths["chr1"]))
    (tmp_path / "other.fa").write_text(f">{name}\n{change(bases)}\n")
    predictor = load_predictor(model=model, experiment=tiny_folder / "experiment.yaml", genome=tmp_path / "other.fa")
    with pytest.raises(ValueError, match=message):
        predictor.sites(predictor.loci(regions=f"{name}:2,000-3,000"))


def test_junctions_that_the_experiment_keeps_from_models_are_refused(edited, model):
    experiment = edited(junctions={"path": "junctions/samples.tsv", "as_input": False})
    predictor = load_predictor(model=model, experiment=experiment)
    with pytest.raises(ValueError, match="as_input"):
        predictor.sites(predictor.loci("SIM1G001"))


def test_the_runs_site_table_is_reused_only_while_its_inputs_are_unchanged(edited, model, tmp_path, caplog):
    caplog.set_level("INFO", "metasplice")

    def predict(model, **changes):
        caplog.clear()
        predictor = load_predictor(model=model, experiment=edited(**changes))
        return predictor.sites(predictor.loci("SIM1G001"), 0.01), "Reading the annotations" not in caplog.text

    stored, reused = predict(model)
    fresh, copy_reused = predict(shutil.copytree(model, tmp_path / "elsewhere" / "m2c"))
    assert reused and not copy_reused
    assert_frame_equal(stored, fresh)
    assert not predict(model, junctions={"path": "junctions/samples.tsv", "min_reads": 5})[1]
    assert not predict(model, annotations={"canonical": "canonical.gtf.gz", "curated": "curated.gtf.gz"})[1]
    sample = min((edited().parent / "junctions" / "star").iterdir())
    sample.write_text("".join(sample.read_text().splitlines(keepends=True)[20:]))
    changed, reused = predict(model)
    assert not reused and not changed.equals(stored)
