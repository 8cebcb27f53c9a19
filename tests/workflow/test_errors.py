"""Bad input ends in a message that names the cause, before the base model scores anything."""

import gzip
import re
import subprocess
import sys

import pytest

from metasplice.workflow.experiment import read_experiment

ANNOTATIONS = {"canonical": "canonical.gtf.gz", "comprehensive": "comprehensive.gtf.gz"}
SHEET = "junctions/samples.tsv"
SAMPLES = [f"{tissue}_rep{number}" for tissue in ("brain", "liver", "muscle") for number in (1, 2)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"genome": "absent.fa"}, r"no file .*absent\.fa"),
        ({"genome": None}, "genome is missing"),
        ({"genome": "*.gtf.gz"}, "matches 3 files"),
        ({"base_model": "tracks"}, r"no \.pt files"),
        ({"rbp_peaks": "eclip/*.txt"}, r"no file .*\*\.txt"),
        ({"junctions": "lost.tsv"}, r"lost\.tsv lists .*absent\.tab"),
        ({"tracks": {"x": "genome.fa"}}, "not a bigWig"),
        ({"tracks": {"../x": "tracks/atac_1.bw"}}, "folder's name"),
        ({"tracks": {"base": "tracks/atac_1.bw"}}, "cannot be called base"),
        ({"modles": ["m2c"]}, r"unknown setting modles \(did you mean models"),
        ({"training": {"epoch": 1}}, r"unknown setting training\.epoch"),
        ({"training": {"epochs": 0}}, "training.epochs: .*greater than 0"),
        ({"models": ["m9"]}, "no model 'm9': choose from m1-s"),
        ({"presets": {"x": {"like": "m2c", "constants": {"tier9": 1}}}}, "no constant 'tier9'"),
        ({"presets": {"x": {"like": "m2c", "channels": ["y"]}}, "models": "x"}, "channel 'y'"),
        ({"models": ["m3-s"], "junctions": None}, "m3-s cannot be trained without junctions"),
        ({"seeds": [1, 1]}, "seeds: .*different seeds"),
        ({"seeds": 0}, "seeds: give a number of seeds from 1"),
        ({"per_model": {"m2d": {"seeds": 2}}}, "per_model names 'm2d', which is not among the models"),
        ({"per_model": {"m2c": {"training": {"epoch": 2}}}}, r"per_model\.m2c\.training\.epoch \(did you mean epochs"),
        ({"ablation": {"retrain": "m9"}}, r"ablation\.retrain names 'm9'"),
        ({"ablation": {"channels": "y"}}, r"ablation\.channels names 'y'"),
        ({"junctions": {"path": SHEET, "held_back": "brain_rep1"}}, "held_back needs a list of 2 or more"),
        ({"junctions": {"path": SHEET, "held_back": ["brain_rep1", "b2"]}}, "'b2', which is no sample.*brain_rep2"),
        ({"junctions": {"path": SHEET, "held_back": SAMPLES}}, "every sample"),
        ({"tools": {"m2c": "x.tsv"}}, "tool cannot be called m2c"),
        ({"tools": {"x": "elsewhere.tsv"}}, r"tools\.x: elsewhere\.tsv .*no score in (\d+) of the \1 "),
        ({"paralogs": "lost.tsv"}, r"lost\.tsv names no gene"),
        ({"genes": "SIM2G001"}, "'SIM2G001', which is not evaluated"),
        ({"genes": "BRCA9"}, "'BRCA9', which no annotation has"),
        ({"annotations": {"canonical": "canonical.gtf.gz"}}, "give curated or comprehensive"),
        ({"annotations": ANNOTATIONS | {"curated": "one_exon.gtf"}}, r"one_exon\.gtf.* no .*sites"),
        ({"annotations": ANNOTATIONS | {"curated": "shifted.gtf"}}, r"shifted\.gtf .*genome\.fa.*genome build"),
        ({"splits": {"test": [1], "validation": ["chr1"]}}, "both test and validation"),
        ({"splits": {"test": [9]}}, "no locus falls in the test split"),
        ({"splits": {"test": [1, "chr3 chr5"]}}, "splits.test names 'chr3 chr5'"),
        ({"rbp_peaks": ["eclip/*.gz", "far_peak.bed"]}, r"far_peak\.bed, line 1.*genome\.fa.*genome builds"),
        ({"rbp_peaks": "empty.bed"}, "rbp_count has no peak"),
        ({"rbp_peaks": "one_peak.bed"}, "rbp_count covers nothing"),
    ],
)
def test_a_bad_experiment_is_refused_before_any_long_work(edited, metasplice, tmp_path, changes, message):
    experiment = edited(**changes)
    folder = experiment.parent
    (folder / "lost.tsv").write_text("sample\ttissue\tpath\na\tliver\tabsent.tab\n")
    (folder / "one_exon.gtf").write_text('chr1\tx\texon\t1\t9\t.\t+\t.\tgene_id "g"; transcript_id "t";\n')
    (folder / "one_peak.bed").write_text("chr1\t0\t5\n")
    (folder / "far_peak.bed").write_text("chr1\t900000000\t900000050\n")
    (folder / "elsewhere.tsv").write_text("chrom\tposition\tstrand\tdonor\tacceptor\nchr2\t5\t+\t0.5\t0\n")
    (folder / "empty.bed").touch()
    curated = gzip.decompress((folder / "curated.gtf.gz").read_bytes()).decode()
    (folder / "shifted.gtf").write_text(re.sub(r"(?<=\t)\d+(?=\t)", lambda number: str(int(number[0]) + 1), curated))
    assert re.match(f"error: .*{message}", metasplice("run", experiment, "--out", tmp_path / "out"))
    assert not (tmp_path / "out" / "store" / "base").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no settings"), ("genome: [a", "not valid YAML"), ("genome: a\ngenome: b", "given twice")],
)
def test_a_file_that_is_no_experiment_gives_one_message_and_exit_1(tmp_path, text, message):
    (tmp_path / "e.yaml").write_text(text)
    code = "from metasplice.cli.main import main; main()"
    command = [sys.executable, "-c", code, "run", tmp_path / "e.yaml", "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stderr and "Traceback" not in done.stderr


def test_annotations_are_named_for_their_projects(edited):
    files = {"canonical": "MANE.v1.3.refseq.gff", "curated": "gencode/Homo.112.gtf", "comprehensive": "gencode.v47.gtf"}
    names = read_experiment(edited(annotations=files, annotation_names=None)).names()
    assert names == {"canonical": "MANE", "curated": "Curated", "comprehensive": "GENCODE"}


def test_check_gives_the_facts_of_good_inputs_and_the_error_of_bad_ones(edited, metasplice, capsys):
    assert metasplice("check", edited()) is None
    printed = capsys.readouterr().out
    assert "Test loci\n  Contigs: chr1, chr3\n" in printed
    assert re.search(r"Estimate.*\n  Disk: about [\d.]+ MB\n  Time: ", printed)
    assert "no locus falls in the test split" in metasplice("check", edited(splits={"test": [9]}))
