"""The labeler beside its peers: python benchmarks/labeler.py DATA WORK --peers PYTHON

DATA has annotation/, as docs/labeler.md describes. WORK keeps 1.5 GB of made inputs between runs.
PYTHON has gtfparse, polars-bio and zlib-ng. Contenders take turns, and each figure is the best of the runs.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import labeler_inputs as inputs
import numpy as np
import polars as pl
from timing import fastest, heading, row

from metasplice import labeler

Figures = dict[str, float]


class Benchmark:
    def __init__(self, data: Path, work: Path, peers: str, runs: int) -> None:
        self.data, self.work, self.peers, self.runs = data, work, peers, runs
        self.gencode = data / "annotation/gencode.gtf.gz"

    def race(self, entries: Mapping[str, tuple[str, Path]]) -> dict[str, Figures]:
        """Run each (reader, file) in fresh processes. A peer that cannot read its file is reported and left out."""
        best: dict[str, Figures] = {}
        running = dict(entries)
        for _ in range(self.runs):
            for name, (reader, path) in list(running.items()):
                python = self.peers if reader in ("polars-bio", "gtfparse", "zlib-ng") else sys.executable
                script = Path(__file__).with_name("labeler_peers.py")
                done = subprocess.run([python, script, reader, path], capture_output=True, text=True)
                if done.returncode:
                    print(f"{name} failed on {path.name}: {done.stderr.strip().splitlines()[-1]}", file=sys.stderr)
                    del running[name]
                    continue
                figures = json.loads(done.stdout.splitlines()[-1])
                best[name] = {key: min(value, best.get(name, figures)[key]) for key, value in figures.items()}
        return best

    def seconds(self, *calls: Callable[[], object]) -> list[float]:
        return fastest(*calls, runs=self.runs)

    def annotations(self) -> None:
        published = self.data / "annotation/as_published"
        gtf, gff3 = published / "gencode.v43.chr10.gtf.gz", published / "mane.refseq.chr22.gff.gz"
        files = {
            "GENCODE": inputs.tiled(self.gencode, 1, self.work / "gencode.gtf"),
            "GENCODE, gzip": self.gencode,
            "Published GTF": gtf,
            "Published GTF × 10, unpacked": inputs.tiled(gtf, 10, self.work / "published10.gtf"),
            "Published GFF3": gff3,
            "Published GFF3 × 50, unpacked": inputs.tiled(gff3, 50, self.work / "published.gff3"),
        }
        heading("File", "Reader", "Seconds", "Processor seconds", "Peak MB", "Time ÷ MetaSplice's", "Memory ÷ its")
        for name, path in files.items():
            readers = ["MetaSplice", "Polars", "polars-bio"] + ["gtfparse"] * (".gtf" in path.name)
            best = self.race({reader: (reader, path) for reader in readers})
            for reader, found in best.items():
                ratios = (f"{found[key] / best['MetaSplice'][key]:.1f}" for key in ("seconds", "megabytes"))
                row(name, reader, f"{found['seconds']:.3f}", f"{found['processor']:.2f}", found["megabytes"], *ratios)

    def gct(self) -> None:
        wide, narrow = (inputs.gct(self.work / f"{samples}.gct.gz", samples) for samples in (2000, 200))
        entries = {f"{reader}, 2,000 samples": (reader, wide) for reader in ("MetaSplice GCT", "zlib", "zlib-ng")}
        best = self.race(entries | {"MetaSplice GCT, 200 samples": ("MetaSplice GCT", narrow)})
        own = best["MetaSplice GCT, 2,000 samples"]["seconds"]
        heading("357,000 junctions, 54 tissues", "Seconds", "Processor seconds", "Peak MB", "MetaSplice's speed ÷ its")
        for name, found in best.items():
            share = "" if "MetaSplice" in name else f"{found['seconds'] / own:.0%}"
            row(name, f"{found['seconds']:.2f}", f"{found['processor']:.2f}", found["megabytes"], share)

    def labels(self) -> None:
        gencode = labeler.read_annotation(self.gencode)
        mane = labeler.read_annotation(self.data / "annotation/mane.gtf.gz")
        index = labeler.SiteIndex(labeler.build_site_table({"canonical": mane, "comprehensive": gencode}))
        genes = gencode.genes["gene_id"].to_list()
        lengths = [end0 - start0 for _, start0, end0, _ in map(index.span, genes)]

        def draw() -> None:
            for gene in genes:
                index.gene(gene)

        def fill() -> None:
            for length in lengths:
                np.full(length, 2, np.int8), np.ones(length, np.float32)

        heading("Work", "MetaSplice", "Beside")
        drawn, filled = self.seconds(draw, fill)
        row(f"Labels and weights, {len(genes):,} genes", f"{drawn:.3f} s", f"{drawn / filled:.2f} × numpy's fill")
        some = gencode.genes.sample(300, seed=0).select(
            "gene_id", pl.col("start0") + 1, pl.col("end0") - pl.col("start0")
        )
        as_text = gencode.sites.cast({"gene_id": pl.String})
        for name, table in {"from `read_sites`": gencode.sites, "with ids as String": as_text}.items():

            def build(table: pl.DataFrame = table) -> None:
                for gene_id, start, length in some.iter_rows():
                    labeler.build_splice_labels(gene_id, start, length, table, allow_missing=True)

            row(
                f"`build_splice_labels`, table {name}",
                f"{1000 * self.seconds(build)[0] / some.height:.2f} ms a gene",
                "",
            )
        imports = (f"import {names}" for names in ("metasplice.labeler", "numpy, polars"))
        own, libraries = self.seconds(*(lambda c=code: subprocess.run([sys.executable, "-c", c]) for code in imports))
        row("Start Python and import the labeler", f"{own:.2f} s", f"{libraries:.2f} s for numpy and Polars alone")

    def scaling(self) -> None:
        source = self.data / "annotation/as_published/gencode.v43.chr10.gtf.gz"
        gtfs = [inputs.tiled(source, copies, self.work / f"published{copies}.gtf") for copies in (1, 10)]
        gcts = [inputs.gct(self.work / f"200x{rows}.gct.gz", 200, rows) for rows in (35_700, 357_000)]

        def read(path: Path) -> labeler.Junctions:
            return labeler.read_junctions(path, attributes=path.with_suffix(".tsv"))

        site = pl.DataFrame({"chrom": "1", "position": 999, "strand": "+", "splice_type": "donor"})
        reads = list(map(read, gcts))
        tables = [labeler.build_site_table({"canonical": site, "curated": site}, each) for each in reads]
        work: dict[str, Callable[[int], object]] = {
            "`read_sites`": lambda size: labeler.read_sites(gtfs[size]),
            "`read_junctions`": lambda size: read(gcts[size]),
            "`build_site_table`": lambda size: labeler.build_site_table(
                {"canonical": site, "curated": site}, reads[size]
            ),
            "`SiteIndex`": lambda size: labeler.SiteIndex(tables[size], "junctions", "strength"),
        }
        heading("Work", "Seconds", "With ten times the input", "Ratio")
        for name, call in work.items():
            small, large = self.seconds(*(lambda size=size, call=call: call(size) for size in (0, 1)))
            row(name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}")


if __name__ == "__main__":
    parts = ["annotations", "labels", "gct", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.data, arguments.work, arguments.peers, arguments.runs)
    for part in arguments.only:
        getattr(benchmark, part)()
