import numpy as np
import polars as pl
import pytest

from metasplice.features.loci import Locus
from metasplice.report.drawing import style, svg
from metasplice.report.gene_view import gene_view


@pytest.mark.parametrize("strand", "+-")
def test_scores_stand_at_their_positions_hollow_where_unannotated_and_only_on_their_own_strand(strand):
    other = "+-".replace(strand, "")
    rows = [
        ("1", 120, strand, 0.9, 0.0),
        ("1", 150, strand, 0.4, 0.0),
        ("1", 160, other, 0.7, 0.0),
        ("2", 170, strand, 0.7, 0.0),
    ]
    scores = pl.DataFrame(rows, ["chrom", "position", "strand", "donor", "acceptor"], orient="row")
    sites = scores.head(1).with_columns(splice_type=pl.lit("donor"), tier=2)
    with style():
        figure = gene_view(Locus("chr1", 100, 200, strand), {"mine": scores}, title="<b>$x$", sites=sites)
        assert "&lt;b&gt;$x$" in svg(figure)
    panel = figure.axes[-1]
    heads = [(*point, line.get_mfc() == "white") for line in panel.lines for point in line.get_xydata().tolist()]
    assert sorted(heads) == [(120, 0.9, False), (150, 0.4, True)]
    assert panel.xaxis_inverted() == (strand == "-")


def test_a_one_base_peak_shows_at_its_place_in_a_long_gene_on_the_minus_strand():
    values = np.zeros(150_000, np.float16)
    values[250] = 3
    heights, edges, _ = (
        gene_view(Locus("1", 0, 150_000, "-"), {}, signals={"atac": values}).axes[0].patches[0].get_data()
    )
    assert heights.sum() == 3 and edges[heights.argmax()] < 149_750 < edges[heights.argmax() + 1]
