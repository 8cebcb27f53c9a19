"""The table of distinct sites with their evidence, and its stored form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.labeler.usage import Usage
from metasplice.storage import Format, save_array, undamaged

ROLES = ("canonical", "curated", "comprehensive")
CURATED_ONLY = 3
TIER_NAMES = {0: "Tier 0", 1: "Tier 1", 2: "Tier 2", CURATED_ONLY: "Curated only"}
SUPPORT_READS = 3

FORMAT = Format("site table", 1)


@dataclass(frozen=True, eq=False)
class SiteTable:
    """Everything that labels and weights are drawn from. Contigs have their style-free names.

    `sites` has a sorted row for each distinct site, annotated or not, and `usage` has the same rows. `junctions` has a
    row for each intron, and so has `junction_reads`. Both arrays have a column for each of `tissues`. `roles` are the
    annotations that were supplied, and `evidence` names the further sources, each with a column `in_NAME`.
    `contig_names` gives each contig's name in the first input that has it.
    """

    sites: pl.DataFrame
    genes: pl.DataFrame
    usage: Usage
    junctions: pl.DataFrame | None
    junction_reads: NDArray[np.uint32]
    tissues: tuple[str, ...]
    roles: tuple[str, ...]
    evidence: tuple[str, ...]
    summary: dict[str, Any]
    contig_names: dict[str, str]

    def save(self, folder: str | Path) -> None:
        """Write into a new or empty folder. The manifest comes last, so half a table cannot be loaded."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError(f"{folder} is not empty; give an empty folder")
        for name, table in {"sites": self.sites, "genes": self.genes, "junctions": self.junctions}.items():
            if table is not None:
                table.rechunk().write_parquet(folder / f"{name}.parquet", row_group_size=1 << 18)
        save_array(folder / "site_reads.npy", self.usage.reads)
        save_array(folder / "site_competing_reads.npy", self.usage.competing_reads)
        save_array(folder / "junction_reads.npy", self.junction_reads)
        FORMAT.write(
            folder,
            roles=self.roles,
            evidence=self.evidence,
            tissues=self.tissues,
            min_usage_reads=self.usage.min_reads,
            summary=self.summary,
            contig_names=self.contig_names,
        )

    @classmethod
    def load(cls, folder: str | Path) -> SiteTable:
        """The arrays are memory-mapped, so a caller that needs only `sites` does not pay for them."""
        folder = Path(folder)
        manifest = FORMAT.read(folder, roles=list, evidence=list, tissues=list, min_usage_reads=int, summary=dict)
        tissues, remedy = tuple(manifest["tissues"]), "copy the site table again, or build it again"

        def table(name: str) -> pl.DataFrame:
            with undamaged(folder / f"{name}.parquet", remedy) as path:
                return pl.read_parquet(path, glob=False)

        def array(name: str, rows: int) -> NDArray[np.uint32]:
            with undamaged(folder / f"{name}.npy", remedy) as path:
                values = np.asarray(np.load(path, mmap_mode="r"))
            if values.shape != (rows, len(tissues)):
                raise ValueError(f"{path} does not belong with the files beside it: {remedy}")
            return values

        sites, junctions = table("sites"), table("junctions") if tissues else None
        reads, competing_reads = (array(name, sites.height) for name in ("site_reads", "site_competing_reads"))
        return cls(
            sites=sites,
            genes=table("genes"),
            usage=Usage(reads, competing_reads, manifest["min_usage_reads"]),
            junctions=junctions,
            junction_reads=array("junction_reads", 0 if junctions is None else junctions.height),
            tissues=tissues,
            roles=tuple(manifest["roles"]),
            evidence=tuple(manifest["evidence"]),
            summary=manifest["summary"],
            contig_names=manifest.get("contig_names", {}),
        )
