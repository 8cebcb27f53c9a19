"""Usage (PSI): the reads that use a site, as a percentage of those reads and their competitors'."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metasplice import _core
from metasplice.inputs.site_keys import Keys, on_one_axis

_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Usage:
    """Reads as [sites, tissues], in the order of the site table. Under `min_reads` in all, usage is not measured."""

    reads: NDArray[np.uint32]
    competing_reads: NDArray[np.uint32]
    min_reads: int

    @classmethod
    def count(cls, sites: Keys, introns: tuple[Keys, Keys], intron_reads: NDArray[np.uint32], min_reads: int) -> Usage:
        """`introns` are the keys of the sites before and after each junction."""
        reads, competing = (np.zeros((len(sites), intron_reads.shape[1]), np.uint32) for _ in range(2))
        starts0, ends0 = on_one_axis(introns[0])[0] + 1, on_one_axis(introns[1])[0]
        _core.count_usage(on_one_axis(sites), (starts0, ends0, np.ascontiguousarray(intron_reads)), reads, competing)
        return cls(reads, competing, min_reads)

    def psi_percent(self, rows: slice = slice(None), tissues: int | slice = slice(None)) -> NDArray[np.float64]:
        """[rows, tissues], with NaN where usage is not measured."""
        own = self.reads[rows, tissues].astype(np.float64)
        total = own + self.competing_reads[rows, tissues]
        total[total < max(self.min_reads, 1)] = np.nan
        return 100 * own / total

    def _psi_in_parts(self) -> Iterator[NDArray[np.float64]]:
        sites, tissues = self.reads.shape
        step = max(_CELLS_AT_ONCE // max(tissues, 1), 1)
        return (self.psi_percent(slice(start, start + step)) for start in range(0, max(sites, 1), step))

    def highest_psi_percent(self) -> NDArray[np.float64]:
        """Each site's maximum over the tissues in which it is measured, or NaN."""
        return np.concatenate([np.fmax.reduce(psi, axis=1, initial=np.nan) for psi in self._psi_in_parts()])

    def tissues_over(self, psi_percent: float) -> NDArray[np.int64]:
        """For each site, the number of tissues in which its usage exceeds the threshold."""
        return np.concatenate([(psi > psi_percent).sum(axis=1) for psi in self._psi_in_parts()])
