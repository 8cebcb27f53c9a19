"""Sites and introns of any contig style as integers, which sort and match far faster than four columns do."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metasplice.inputs.annotation import SPLICE_TYPES, STRANDS
from metasplice.inputs.contigs import by_key, contig_key

Keys = NDArray[np.int64]

_POSITION_BITS = 33


class SiteKeys:
    """Keys over the contigs of some tables. They sort as (contig, position, strand, splice_type) does."""

    def __init__(self, tables: Iterable[pl.DataFrame]) -> None:
        names = [name for table in tables for name in table["chrom"].rle().struct[1].unique().cast(pl.String).sort()]
        self.spellings = by_key(reversed(names))  # each contig's name in the first table that has it
        self.contigs = sorted(self.spellings)
        numbers = {key: number for number, key in enumerate(self.contigs)}
        self._numbers = {name: numbers[contig_key(name)] for name in names}

    def _contig_numbers(self, table: pl.DataFrame) -> Keys:
        runs = table["chrom"].rle().struct.unnest()
        numbers = runs["value"].cast(pl.String).replace_strict(self._numbers, return_dtype=pl.Int64)
        return np.repeat(numbers.to_numpy(), runs["len"].to_numpy())

    def of_sites(self, sites: pl.DataFrame) -> Keys:
        """From chrom, position, strand and splice_type."""
        keys = (self._contig_numbers(sites) << _POSITION_BITS | sites["position"].to_numpy()) << 2
        return keys | (sites["strand"] == "-").to_numpy() << 1 | (sites["splice_type"] == "donor").to_numpy()

    def of_introns(self, introns: pl.DataFrame, is_minus: bool | None = None) -> tuple[Keys, Keys]:
        """The sites before and after each intron, on its own strand or on the one given."""
        minus = (introns["strand"] == "-").to_numpy() if is_minus is None else np.bool_(is_minus)
        contigs = self._contig_numbers(introns) << _POSITION_BITS
        before, after = contigs | introns["start0"].to_numpy(), contigs | introns["end0"].to_numpy() + 1
        return before << 2 | minus << 1 | ~minus, after << 2 | minus << 1 | minus

    def table(self, keys: Keys) -> pl.DataFrame:
        return pl.DataFrame(
            [
                pl.Series("chrom", self.contigs, pl.String).gather(keys >> _POSITION_BITS + 2),
                pl.Series("position", keys >> 2 & (1 << _POSITION_BITS) - 1),
                STRANDS.gather(keys >> 1 & 1),
                SPLICE_TYPES.gather(keys & 1),
            ]
        )


def contigs_not_shared(tables: Mapping[str, pl.DataFrame]) -> dict[str, int]:
    """For each table after the first, how many of its contigs the first lacks. Lacking them all is an error."""
    contigs = {name: set(SiteKeys([table]).contigs) for name, table in tables.items()}
    first, *others = contigs
    for name, own in contigs.items():
        if not own:
            raise ValueError(f"{name} is empty; give a table with at least one row")
        if not own & contigs[first]:
            raise ValueError(
                f"{name} (with {min(own)!r}) and {first} (with {min(contigs[first])!r}) share no contig; "
                "check that they are of one genome"
            )
    return {name: len(contigs[name] - contigs[first]) for name in others}


def on_one_axis(keys: Keys) -> tuple[Keys, NDArray[np.bool_]]:
    """Each site's base on an axis that holds the strands apart, and whether its introns lie after it."""
    minus = keys >> 1 & 1
    return keys >> 2 | minus << 61, (keys & 1) != minus


def moved(keys: Keys, shift: int, swap_strand: bool) -> Keys:
    """The sites `shift` bases on. On the other strand, the same end of an intron is the other type of site."""
    return (keys + (shift << 2)) ^ (3 * swap_strand)


def distinct(*keys: Keys) -> Keys:
    """Sorted. The inputs are mostly sorted runs already, which a stable sort only has to merge."""
    merged = np.sort(np.concatenate([np.empty(0, np.int64), *keys]), kind="stable")
    return merged[np.diff(merged, prepend=-1) != 0]


def among(keys: Keys, sorted_keys: Keys) -> NDArray[np.bool_]:
    return np.append(sorted_keys, -1)[np.searchsorted(sorted_keys, keys)] == keys
