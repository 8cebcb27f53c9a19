"""What the ready experiments cost before any model runs, on simulated files: python benchmarks/fetch.py

Times are CPU seconds of a fresh process, less those of its imports. The download's peer is curl, from this machine.
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pysam

from metasplice.fetch.catalogue import SOURCES

BASES, DOWNLOAD_BYTES = 60_000_000, 500_000_000
SAMPLES, TISSUES, JUNCTIONS = 19_000, 54, (100_000, 400_000)
_IMPORTS = """
import re, time
from pathlib import Path
from metasplice.fetch.job import fetch
from metasplice.inputs.genome import Genome
from metasplice.labeler import build_site_table, read_junctions
start = time.process_time()
"""
_REPORT = r"""
print(time.process_time() - start, re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
"""


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def measure(title: str, code: str, folder: Path) -> float:
    command = [sys.executable, "-c", _IMPORTS + code + _REPORT]
    seconds, peak_kb = map(float, subprocess.check_output(command, cwd=folder).split())
    print(f"{title}: {seconds:.3f} s, {peak_kb / 1e3:.0f} MB at most")
    return seconds


def write_junctions(folder: Path, count: int, rng: np.random.Generator) -> None:
    """No two junctions share an end, which makes the most sites and so takes the most memory."""
    lists = ["".join(f",{each}:{rng.integers(2, 9)}" for each in np.sort(rng.choice(SAMPLES, 60))) for _ in range(997)]
    with pysam.BGZFile(str(folder / "junctions.bgz"), "wb") as file:
        for n in range(count):
            place = f"chr1\t{100 * n + 101}\t{100 * n + 1050}\t950\t+"
            file.write(f"{n}\t{place}\t0\tGT\tAG\t0\t0\t{lists[n % len(lists)]}\t60\t300\t5\t5\t0\n".encode())
    (folder / "samples.tsv").write_text("rail_id\tSMTSD\n" + "".join(f"{n}\tT{n % TISSUES}\n" for n in range(SAMPLES)))
    (folder / "sites.tsv").write_text("chrom\tposition\tstrand\tsplice_type\nchr1\t100\t+\tdonor\n")


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    genome, track = (folder / SOURCES[name].files[0].path for name in ("genome", "phastcons"))
    for path in (genome, track):
        path.parent.mkdir(parents=True)
    lines = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(BASES // 60, 61), dtype=np.uint8)]
    lines[:, -1] = ord("\n")
    genome.write_bytes(gzip.compress(b">1\n" + lines.tobytes(), 1))
    with track.open("wb") as file:
        file.truncate(DOWNLOAD_BYTES)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder)))
    server.handle_error = lambda *_: None  # asking for a size hangs up early
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    subprocess.run(["curl", "-sSfo", folder / "by_curl", f"{url}/{track.relative_to(folder)}"], check=True)
    curl = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ours = measure(f"Fetch {DOWNLOAD_BYTES:,} bytes", f"fetch('phastcons', Path('out'), mirror={url!r})", folder)
    print(f"  {ours / curl:.2f} times curl's")

    measure(f"Fetch, unpack and index {BASES:,} bases", f"fetch('genome', Path('out'), mirror={url!r})", folder)
    packed = genome.relative_to(folder)
    measure("Open them as published", f"Genome(Path('{packed}'))", folder)
    measure("Open them as fetched", f"Genome(Path('out/{packed.with_suffix('')}'))", folder)

    for count in JUNCTIONS:
        write_junctions(folder, count, rng)
        read = "read_junctions('junctions.bgz', attributes='samples.tsv', min_reads=100)"
        packed_mb = (folder / "junctions.bgz").stat().st_size / 1e6
        measure(f"Read {count:,} junctions in {TISSUES} tissues ({packed_mb:.0f} MB packed)", read, folder)
        measure(
            "  and count usage", f"build_site_table(dict(canonical='sites.tsv', curated='sites.tsv'), {read})", folder
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
