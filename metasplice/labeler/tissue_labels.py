"""Every tissue's label at every annotated site, worked out from the site table whenever it is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.site_files import SITE_KEY
from metasplice.labeler.site_table import SUPPORT_READS, SiteTable
from metasplice.labeler.tissues import TissueRules, tissue_states
from metasplice.labeler.usage import Usage


@dataclass(frozen=True, eq=False)
class TissueLabels:
    """`table` has only the annotated sites and only `tissues`, so nothing drawn from it can depend on another's reads.

    `states` is [sites, tissues] of ACTIVE, INACTIVE and UNDECIDED.
    """

    table: SiteTable
    states: NDArray[np.int8]

    @classmethod
    def of(cls, table: SiteTable, tissues: Sequence[str], rules: TissueRules | None = None) -> TissueLabels:
        annotated = table.sites["tier"].is_not_null()
        cells = np.ix_(np.flatnonzero(annotated.to_numpy()), np.array([*map(table.tissues.index, tissues)]))
        usage = Usage(table.usage.reads[cells], table.usage.competing_reads[cells], table.usage.min_reads)
        sites = table.sites.filter(annotated).drop("reads", "competing_reads", "junction_psi", "breadth")
        own = replace(table, sites=sites, usage=usage, tissues=tuple(tissues), junctions=None)
        return cls(own, np.column_stack([tissue_states(own, name, rules) for name in tissues]))

    @property
    def tissues(self) -> tuple[str, ...]:
        return self.table.tissues

    def rows_of(self, sites: pl.DataFrame) -> NDArray[np.int64]:
        """Where annotated sites, given by the columns of SITE_KEY, stand in `states`."""
        own = self.table.sites.select(SITE_KEY)
        asked = sites.select(pl.col(name).cast(kind) for name, kind in own.schema.items())
        found = asked.join(own.with_row_index("row"), on=SITE_KEY, how="left", maintain_order="left")["row"]
        if found.has_nulls():
            raise ValueError("the scores and the tissues' labels come from different site tables")
        return found.to_numpy().astype(np.int64)


def supported_junctions(table: SiteTable) -> dict[str, int]:
    """How many junctions have support in each tissue."""
    return {
        name: int(np.count_nonzero(table.junction_reads[:, column] >= SUPPORT_READS))
        for column, name in enumerate(table.tissues)
    }
