"""Splicing factors' levels in each tissue, and the table of expression that a user would have."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metasplice.simulation.files import write_rows

_LISTED_FACTORS = 174
_OTHER_GENES = 300
# In GTEx's medians, eight components hold 91% of the splicing factors' variance, and a factor's log TPM has a mean
# near 3.1 and a deviation near 0.45.
_PROGRAMS = 8
_PROGRAM_SHARE = 0.85
_MEAN_LOG_TPM, _LOG_TPM_SPREAD = 3.1, 0.45
_MEASUREMENT_NOISE = 0.05
_FAMILY_SHARE = 0.9  # of the variance, between tissues such as brain_1 and brain_2


class Factors(NamedTuple):
    """Only the first few act on splicing, and no file says which."""

    tissues: tuple[str, ...]
    levels: NDArray[np.float64]  # [genes, tissues], in standard deviations of the log; listed factors come first


def draw_factors(rng: np.random.Generator, tissues: tuple[str, ...]) -> Factors:
    """Genes follow a few shared programs. Tissues whose names agree up to an underscore are near copies."""
    genes = _LISTED_FACTORS + _OTHER_GENES
    families, family = np.unique([name.split("_")[0] for name in tissues], return_inverse=True)

    def by_tissue(rows: int) -> NDArray[np.float64]:
        shared, own = rng.normal(size=(rows, len(families)))[:, family], rng.normal(size=(rows, len(tissues)))
        return _mix(shared, own, _FAMILY_SHARE)

    loadings = rng.normal(size=(genes, _PROGRAMS))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    return Factors(tissues, _mix(loadings @ by_tissue(_PROGRAMS), by_tissue(genes), _PROGRAM_SHARE))


def _mix(first: NDArray[np.float64], second: NDArray[np.float64], share: float) -> NDArray[np.float64]:
    return share**0.5 * first + (1 - share) ** 0.5 * second


def write_expression(rng: np.random.Generator, table: Path, gene_list: Path, factors: Factors) -> None:
    """A median-TPM GCT in GTEx's layout, and the symbols of the factors. Both are in random order."""
    genes = len(factors.levels)
    logs = rng.normal(_MEAN_LOG_TPM, 1, (genes, 1)) + _LOG_TPM_SPREAD * factors.levels
    tpm = np.exp(logs + rng.normal(0, _MEASUREMENT_NOISE, logs.shape))
    numbers = rng.permutation(genes) + 1
    symbols = [f"{'SF' if gene < _LISTED_FACTORS else 'OTHER'}{numbers[gene]}" for gene in range(genes)]
    rows = [
        (f"ENSG9{number:010}.{number % 9 + 1}", symbol, *(f"{value:.4g}" for value in values))
        for number, symbol, values in zip(numbers.tolist(), symbols, tpm, strict=True)
    ]
    write_rows(table, [["#1.2"], tpm.shape, ("Name", "Description", *factors.tissues), *sorted(rows)])
    write_rows(gene_list, ([symbol] for symbol in sorted(symbols[:_LISTED_FACTORS])))
