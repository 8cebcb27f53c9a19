"""What a junction source holds: its files, its samples and their tissues, known before any count is read."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from metasplice import _core
from metasplice.inputs.sample_sheets import is_sample_sheet, read_sample_sheet, read_tissues

log = logging.getLogger("metasplice")

POOLED = "all"
MOST_TISSUES = 1000
_ONE_SAMPLE = ("STAR", "BED12", "junc")
_FORMATS = (
    "STAR's SJ.out.tab, regtools BED12, six-column .junc, GCT, LeafCutter counts or Snaptron, with tabs and no title"
)


@dataclass(frozen=True)
class Source:
    """`samples` maps each sample to be read to its tissue.

    A sheet has one of `files` for each sample. A matrix has samples in its `columns`, or under numeric ids.
    """

    path: Path
    samples: dict[str, str]
    files: dict[str, Path] | None = None
    columns: list[str] | None = None

    @property
    def tissues(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.samples.values()))) or (POOLED,)

    def choose(self, names: Collection[str] | None, per_sample: bool) -> Source:
        if not self.samples and (per_sample or names is not None):
            raise ValueError(f"{self.path} does not name its samples; give the attributes file that does")
        if names is not None and (unknown := sorted(set(names) - set(self.samples)) or [""] * (not names)):
            raise ValueError(f"{self.path} has no sample {unknown[0]!r}; its first is {next(iter(self.samples))!r}")
        kept = set(self.samples if names is None else names)
        chosen = {name: name if per_sample else tissue for name, tissue in self.samples.items() if name in kept}
        if not per_sample and (count := len(set(chosen.values()))) > MOST_TISSUES:
            raise ValueError(
                f"the samples of {self.path} are in {count:,} tissues, and the limit is {MOST_TISSUES:,}; "
                "give the samples of one tissue one name in the tissue column"
            )
        return replace(self, samples=chosen)

    def assignments(self) -> list[tuple[Path, int | list[int | None] | dict[int, int]]]:
        """Each file with the numbers of its samples' tissues, as the Rust core takes them."""
        number = {tissue: index for index, tissue in enumerate(self.tissues)}
        numbers = {name: number[tissue] for name, tissue in self.samples.items()}
        if self.files is not None:
            return [(self.files[name], tissue) for name, tissue in numbers.items()]
        if self.columns is not None:
            return [(self.path, [numbers.get(name) for name in self.columns])]
        return [(self.path, {int(name): tissue for name, tissue in numbers.items()} or 0)]


def junction_files(source: str | Path) -> list[str]:
    """The paths that a sample sheet lists, as written. A source that holds its own counts lists none."""
    return [sample.path for sample in read_sample_sheet(Path(source))] if is_sample_sheet(Path(source)) else []


def junction_samples(source: str | Path, attributes: str | Path | None = None) -> dict[str, str]:
    """Each sample's tissue, without reading any counts."""
    if is_sample_sheet(Path(source)):
        return {sample.name: sample.tissue for sample in read_sample_sheet(Path(source))}
    return open_source(Path(source), Path(attributes) if attributes else None, None).samples


def open_source(path: Path, attributes: Path | None, files: Sequence[str | Path] | None) -> Source:
    if is_sample_sheet(path):
        if attributes:
            raise ValueError(f"{path} is a sample sheet, which gives the tissues itself; leave out {attributes}")
        return _open_sheet(path, files)
    kind, columns = _header(path, "a sample sheet with the columns sample, tissue and path; or ")
    if files:
        raise ValueError(f"{path} holds its own counts, so it has no paths to replace; leave out the other files")
    if kind in _ONE_SAMPLE:
        if attributes:
            raise ValueError(f"{path} is one sample, so {attributes} does not apply; list such files in a sample sheet")
        name = path.name.split(".")[0]
        return Source(path, {name: POOLED}, files={name: path})
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise ValueError(f"{path} has two columns for the sample {twice[0]!r}; give each its own name")
    by_id = kind == "Snaptron"
    if not attributes:
        return Source(path, dict.fromkeys(columns, POOLED), columns=None if by_id else columns)
    tissues = read_tissues(attributes, by_rail_id=by_id)
    samples = tissues if by_id else {name: tissues[name] for name in columns if name in tissues}
    if not samples:
        raise ValueError(f"{attributes} gives a tissue for no sample of {path}; name samples alike in both")
    if absent := [name for name in columns if name not in samples]:
        log.warning(
            "%s gives no tissue for %d samples, such as %r: they are left out", attributes, len(absent), absent[0]
        )
    return Source(path, samples, columns=None if by_id else columns)


def _header(path: Path, or_else: str = "") -> tuple[str, list[str]]:
    header = _core.junction_header(path)
    if header is None:
        raise ValueError(f"{path} is not a junction file. Give, as UTF-8 text, {or_else}{_FORMATS}")
    return header


def _open_sheet(path: Path, files: Sequence[str | Path] | None) -> Source:
    samples = read_sample_sheet(path)
    paths = (
        [path.parent / Path(sample.path).expanduser() for sample in samples] if files is None else [*map(Path, files)]
    )
    if len(paths) != len(samples):
        raise ValueError(f"{path} lists {len(samples)} files, and {len(paths)} were given in their place")
    for sample, file in zip(samples, paths, strict=True):
        where = f"{path}, line {sample.line}"
        if not file.is_file():
            raise FileNotFoundError(f"{where}: there is no file {file}; paths are relative to the sheet")
        if (kind := _header(file)[0]) not in _ONE_SAMPLE:
            raise ValueError(f"{where}: {file} is a {kind} matrix; give it by itself, with its attributes file")
    names = [sample.name for sample in samples]
    return Source(path, {sample.name: sample.tissue for sample in samples}, files=dict(zip(names, paths, strict=True)))
