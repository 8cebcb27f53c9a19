"""The tissues of an experiment: which are trained on, which are held out, and their factors' expression."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from metasplice.inputs.expression import read_expression
from metasplice.inputs.gene_lists import read_gene_list
from metasplice.inputs.tissue_names import find_tissue
from metasplice.labeler import SiteTable, TissueRules
from metasplice.labeler.tissue_labels import TissueLabels, supported_junctions
from metasplice.storage import Format

LEAST_JUNCTIONS = 100

_FORMAT = Format("list of tissues", 1)
_LEAST_FOUND_SHARE = 0.5


@dataclass(frozen=True)
class Tissues:
    """`factors` gives each gene's id and symbol, and `tpm` each tissue's values for them. `notes` go in the report."""

    trained: list[str]
    held_out: list[str] = field(default_factory=list)
    rules: dict[str, float] = field(default_factory=dict)
    factors: list[list[str]] = field(default_factory=list)
    tpm: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.trained, *self.held_out]

    def labels(self, table: SiteTable, tissues: Sequence[str]) -> TissueLabels:
        return TissueLabels.of(table, tissues, TissueRules(**self.rules))  # type: ignore[arg-type]

    def save(self, folder: Path) -> None:
        _FORMAT.write(folder, tissues=asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Tissues:
        return cls(**_FORMAT.read(folder)["tissues"])


def choose_tissues(
    table: SiteTable,
    held_out: Sequence[str] = (),
    left_out: Sequence[str] = (),
    least_junctions: int = LEAST_JUNCTIONS,
    rules: Mapping[str, float] | None = None,
) -> Tissues:
    """Every tissue of the junctions, less those that the user leaves out and those with too few reads to label."""
    held, left = ({find_tissue(name, table.tissues, "junctions") for name in each} for each in (held_out, left_out))
    thin = {name: count for name, count in supported_junctions(table).items() if count < least_junctions}
    notes = []
    if named := [f"{name} ({count})" for name, count in thin.items() if name not in left]:
        notes.append(f"Left out, with under {least_junctions} supported junctions: {', '.join(named)}.")
    kept = [name for name in table.tissues if name not in left and name not in thin]
    if not (trained := [name for name in kept if name not in held]):
        raise ValueError(
            f"no tissue is left to train on: of {len(table.tissues)}, {len(thin)} have under {least_junctions} "
            "supported junctions. Add samples, or shorten tissues.held_out and tissues.left_out"
        )
    return Tissues(trained, [name for name in kept if name in held], dict(rules or {}), notes=notes)


def with_expression(tissues: Tissues, table: Path, gene_list: Path | None, columns: Mapping[str, str]) -> Tissues:
    """Add the factors that have a value in every tissue. `columns` heads the tissues that the table calls otherwise."""
    listed = None if gene_list is None else [[name] for name in read_gene_list(gene_list)]
    if listed == []:
        raise ValueError(f"{gene_list} lists no genes; give one id or symbol to a line")
    expression = read_expression(table, listed)
    headings = {find_tissue(name, tissues.names, "junctions"): heading for name, heading in columns.items()}
    remedy = "Give its heading in tissues.columns, or name it in tissues.left_out"
    samples = expression.samples
    tpm = np.array(
        [expression.tpm(find_tissue(headings.get(name, name), samples, str(table), remedy)) for name in tissues.names]
    )
    kept = ~np.isnan(tpm).any(axis=0)
    missing = [gene[0] for gene, has_values in zip(expression.genes, kept, strict=True) if not has_values]
    if kept.mean() < _LEAST_FOUND_SHARE:
        raise ValueError(
            f"{table} lacks values for {len(missing)} of {len(kept)} factors, such as {missing[0]!r}; "
            "list them by the ids or symbols that it uses"
        )
    notes = [f"{table.name} lacks values for {len(missing)} factors: {', '.join(missing)}."] * bool(missing)
    # In the order of their names, so that the order of neither file changes a model.
    # A gene that is listed by both its id and its symbol counts once.
    distinct = {expression.rows[place][0][0]: place for place in np.flatnonzero(kept).tolist()}
    order = sorted(distinct.values(), key=lambda place: sorted(expression.genes[place]))
    return replace(
        tissues,
        factors=[sorted(expression.genes[place]) for place in order],
        tpm=dict(zip(tissues.names, tpm[:, order].tolist(), strict=True)),
        notes=tissues.notes + notes,
    )
