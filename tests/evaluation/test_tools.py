import numpy as np
import polars as pl
import pytest

from metasplice.evaluation import tools
from metasplice.evaluation.histogram import sigmoid
from metasplice.evaluation.tools import Agreement, ToolScores
from metasplice.inputs import score_tables
from metasplice.inputs.score_tables import Convention, read_scores
from tests.evaluation.toy import Toy

TOY = Toy(loci=6, length=3000, sites=20, tiers=(0, 0, 1))
SCORES = TOY.scores(12, 5)
PLAIN = Convention()


def long_table(lowest=-np.inf):
    rows = []
    for locus, own in zip(TOY.loci, SCORES, strict=True):
        offsets, types = np.nonzero(own >= lowest)
        positions = locus.start0 + offsets + 1 if locus.strand == "+" else locus.end0 - offsets
        columns = {"position": positions, "site_type": np.array(["donor", "acceptor"])[types]}
        table = pl.DataFrame(columns | {"score": sigmoid(own[offsets, types])})
        rows.append(table.with_columns(chrom=pl.lit("NC_000001.11"), strand=pl.lit(locus.strand)))
    return pl.concat(rows).sample(fraction=1, shuffle=True, seed=0)


def laid_out(table, folder, convention=PLAIN, name="scores.parquet"):
    path, scratch = folder / name, folder / f"scratch{len(list(folder.iterdir()))}"
    scratch.mkdir()
    if name.endswith("parquet"):
        table.write_parquet(path)
    else:
        table.write_csv(
            path, separator="\t" if "tsv" in name else ",", compression="gzip" if "gz" in name else "uncompressed"
        )
    return ToolScores(read_scores(path, convention), TOY.loci, scratch, convention.scale == "rank")


def fault(table, folder, convention=PLAIN):
    return Agreement(TOY.truth, TOY.loci, laid_out(table, folder, convention)).fault(convention)


@pytest.mark.parametrize("name", ["scores.parquet", "scores.tsv", "scores.csv.gz"])
@pytest.mark.parametrize("wide", [False, True])
def test_any_layout_order_and_batch_size_gives_the_scores_and_absent_ones_rank_lowest(
    tmp_path, monkeypatch, name, wide
):
    monkeypatch.setattr(tools, "_BASES_PER_FILE", 4000)
    monkeypatch.setattr(score_tables, "_LETTERS_AT_ONCE", 10_000)
    table = long_table(-3)
    lower, outside = table.with_columns(pl.col("score") / 2), table.with_columns(pl.col("position") + 10**6)
    parts = [part.pivot("site_type", values="score") if wide else part for part in (table, lower, outside)]
    found = np.array(list(laid_out(pl.concat(parts), tmp_path, name=name)))
    np.testing.assert_allclose(found, np.where(SCORES >= -3, SCORES, -np.inf), atol=1e-5)


# The intron's base is the one after a donor and the one before an acceptor, in the direction of transcription.
INTO_INTRON = pl.when((pl.col("site_type") == "donor") == (pl.col("strand") == "+")).then(1).otherwise(-1)


@pytest.mark.parametrize("lowest", [-np.inf, -2])
@pytest.mark.parametrize(
    ("shift", "convention"),
    [(-1, Convention(0, "exon")), (INTO_INTRON, Convention(1, "intron")), (INTO_INTRON - 1, Convention(0, "intron"))],
)
def test_another_convention_is_named_and_then_read_rightly(tmp_path, lowest, shift, convention):
    table = long_table(lowest)
    moved = table.with_columns(pl.col("position") + shift)
    assert f"`first_position: {convention.first_position}` and `site_base: {convention.site_base}`" in fault(
        moved, tmp_path
    )
    assert fault(moved, tmp_path, convention) is None
    assert "`first_position: 1` and `site_base: exon`" in fault(table, tmp_path, convention)
    assert np.array_equal(list(laid_out(moved, tmp_path, convention)), list(laid_out(table, tmp_path)))


@pytest.mark.parametrize("lowest", [-np.inf, -2])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("position") + 137, "genome's build"),
        (pl.col("position") + 5 * (pl.col("strand") == "-"), "on the - strand"),
        (pl.col("site_type").replace({"donor": "acceptor", "acceptor": "donor"}), "Swap its donors and acceptors"),
        (pl.lit("chr2").alias("chrom"), "no score in 6 of the 6"),
    ],
)
def test_misplaced_scores_are_noticed(tmp_path, lowest, change, message):
    assert message in fault(long_table(lowest).with_columns(change), tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,x,+,0.1,0.1", "line 5: the position is 'x'"),
        ("1,5,.,0.1,0.1", "line 5: the strand is '.'"),
        ("1,5,+,0.1,high", "line 5: the acceptor is 'high'"),
        ("1,5,+,-3.2,0.1", "line 5: the donor is '-3.2'.*scale: rank"),
        ("1,5,+,0,1,0,1", "cannot be read as a table"),
    ],
)
def test_a_bad_cell_is_named_with_its_line(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(score_tables, "_LETTERS_AT_ONCE", 1)
    (tmp_path / "s.csv").write_text(f"# a tool\nChr,Pos,Strand,Donor score,Acceptor score\n1,4,+,NA,\n\n{line}\n")
    with pytest.raises(ValueError, match=message):
        list(read_scores(tmp_path / "s.csv", PLAIN))


def test_ranks_may_be_any_numbers(tmp_path):
    table = long_table(-3).with_columns(pl.col("score") * 100 - 50)
    found = np.array(list(laid_out(table, tmp_path, Convention(scale="rank"))))
    np.testing.assert_allclose(found, np.where(SCORES >= -3, sigmoid(SCORES) * 100 - 50, -np.inf), atol=1e-4)
