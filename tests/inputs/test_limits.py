"""Input past a limit of docs/inputs.md is refused by a process that has far too little memory to hold it."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SPARE_BYTES = 900 << 20
EXON = 'chr1\tx\texon\t1\t9\t.\t+\t.\ttranscript_id "T";\n'
STAR = "1\t11\t20\t1\t1\t1\t5\t0\t30\n"
SAMPLES = [f"s{number}" for number in range(1001)]
#: Each reader's call, a good start for its file, and its longest line in MiB. Starts outlast the search for a header.
READERS = {
    "annotation": ("annotation.read_annotation(path)", EXON * 30, 16),
    "site table": (
        "annotation.read_annotation(path)",
        "chrom,position,strand,splice_type\n" + "1,5,+,donor\n" * 30,
        16,
    ),
    "junctions": ("junctions.read_junctions(path)", STAR * 30, 16),
    "sample sheet": ("junctions.read_junctions(path)", "sample,tissue,path\na,b,c\n", 16),
    "attributes": ("sample_sheets.read_tissues(path)", "sample,tissue\na,b\n", 16),
    "BED": ("bed.read_bed(path)", "1\t5\t9\n", 16),
    "expression": ("expression.read_expression(path)", "gene,Liver\n" + "QKI,1\n" * 90, 16),
    "gene list": ("gene_lists.read_gene_list(path)", "QKI\n", 16),
    "scores": (
        "list(score_tables.read_scores(path, score_tables.Convention()))",
        "chrom,position,strand,donor,acceptor\n1,5,+,0,1\n",
        16,
    ),
    "VCF": ("vcf.split_vcf(path, path.parent, 9)", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", 128),
    "genome": ("genome.Genome(path)", ">chr1\n", 256),
    "sequences": ("sequences.Sequences(path)", ">mine\n", 256),
}
LONG_LINES = {
    f"{name}, {where}": (call, text, f"limit of {mib} MiB")
    for name, (call, start, mib) in READERS.items()
    for where, text in (("first line", ""), ("later line", start))
    if text or mib == 16
}
OTHERS = {
    "unpacked genome": ("genome.Genome(path)", ">chr1\nACGT\n", "limit of 256 MiB"),
    "experiment": ("read_experiment(path)", "genome: ", "limit of 1 MiB"),
    "cell": ("sample_sheets.read_tissues(path)", "sample,tissue\na," + "b" * 140_000 + "\n", "limit (131072)"),
    "tissues": (
        "junctions.read_junctions(path, attributes=path.with_name('samples.csv'))",
        "#1.2\n9\t1001\n" + "\t".join(["Name", "Description", *SAMPLES]) + "\n" * 30,
        "in 1,001 tissues, and the limit is 1,000",
    ),
    "factors": (
        "expression.read_expression(path)",
        "gene,Liver\n" + "".join(f"G{number},1\n" for number in range(5001)),
        "over 5,000 genes",
    ),
    "coordinate": (
        "junctions.read_junctions(path)",
        STAR * 30 + STAR.replace("20", "4294967296") * 90_000,
        "4294967295",
    ),
    "allele": ("as_change(Variant('1', 1, 'A' * 50_000_000, 'A'), genome.Genome(path), True)", "", "too_long"),
}
CAPPED = """
import json, re, resource, sys
from pathlib import Path
from metasplice.inputs import annotation, bed, expression, gene_lists, genome, junctions, sample_sheets, score_tables
from metasplice.inputs import sequences, vcf
from metasplice.prediction.alleles import Variant, as_change
from metasplice.workflow.experiment import read_experiment

cap = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024 + int(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for name, call, path in json.load(sys.stdin):
    try:
        outcome = repr(eval(call, globals() | {"path": Path(path)}))[:100]
    except (ValueError, MemoryError) as error:
        outcome = repr(error)
    print(json.dumps([name, outcome]), flush=True)
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """What each case ends in. Unless it says otherwise, its text is followed by a line of 4 GiB."""
    if not Path("/proc/self/status").exists():
        pytest.skip("the cap on memory is Linux's")
    folder, endless, jobs = tmp_path_factory.mktemp("limits"), gzip.compress(b"A" * 2**24) * 256, []
    (folder / "samples.csv").write_text("sample,tissue\n" + "".join(f"{each},{each}\n" for each in SAMPLES))
    for name, (call, text, _) in (LONG_LINES | OTHERS).items():
        path = folder / name
        path.write_bytes(gzip.compress(text.encode()) + endless)
        if name in ("unpacked genome", "experiment"):
            path.write_text(text)
            os.truncate(path, 2**32)
        elif name == "allele":
            path.write_text(">1\nAAAA\n")
        jobs.append([name, call, str(path)])
    columns = "\t".join(["Name", "Description", *map(str, range(17_382))])
    rows = gzip.compress(("chr1:11-20:+\tG" + "\t10000" * 17_382 + "\n").encode() * 100)
    (folder / "wide.gct").write_bytes(gzip.compress(f"#1.2\n10000\t17382\n{columns}\n".encode()) + rows * 100)
    jobs.append(["matrix", "junctions.read_junctions(path).table['reads'].item()", str(folder / "wide.gct")])
    one_thread = {f"{library}_THREADS": "1" for library in ("POLARS_MAX", "OMP_NUM", "OPENBLAS_NUM", "RAYON_NUM")}
    command = [sys.executable, "-c", CAPPED, str(SPARE_BYTES)]
    done = subprocess.run(command, input=json.dumps(jobs), env=os.environ | one_thread, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", LONG_LINES | OTHERS)
def test_input_past_a_limit_is_refused_by_name_in_little_memory(outcomes, name):
    assert (LONG_LINES | OTHERS)[name][2] in outcomes[name]
    assert name in outcomes[name] or name == "allele"


def test_a_matrix_that_is_larger_than_the_memory_is_streamed(outcomes):
    assert outcomes["matrix"] == str(17_382 * 10_000)


def test_the_page_states_the_limits_that_are_enforced():
    from metasplice.inputs import expression, genome, junction_sources, text, vcf
    from metasplice.prediction.alleles import LONGEST_CHANGE
    from metasplice.workflow.settings_file import LARGEST_SETTINGS

    page = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text().partition("# Limits")[2]
    stated = {row[1].strip(): row[2].strip() for line in page.splitlines() if len(row := line.split("|")) > 3}
    assert stated.items() >= {
        ("a line", f"{text.LONGEST_LINE >> 20} MiB"),
        ("a line of VCF", f"{vcf.LONGEST_VCF_LINE >> 20} MiB"),
        ("a line of FASTA", f"{genome.LONGEST_FASTA_LINE >> 20} MiB"),
        ("the experiment file", f"{LARGEST_SETTINGS >> 20} MiB"),
        ("tissues", f"{junction_sources.MOST_TISSUES:,}"),
        ("values of the genes that are read from an expression table", f"{expression.MOST_VALUES:,}"),
        ("splicing factors", f"{expression.MOST_FACTORS:,}"),
        ("bases that an allele takes out or puts in", f"{LONGEST_CHANGE:,}"),
    }
