import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from metasplice.features.extraction import write_gene_context
from metasplice.features.gene_context import COLUMNS, GENE_CONTEXT, GeneContext, Landmarks
from metasplice.features.loci import Locus
from metasplice.features.store import Store
from metasplice.training.presets import PRESETS
from metasplice.training.windows import Labels, SequenceLevelDataset


def table(*genes):
    return pl.DataFrame(genes, Locus._fields, orient="row")


def steps(distance):
    return sum(distance >= 64 * 2**power for power in range(13))


def plainly(scores, at):
    values = [np.log1p(len(scores)), steps(at), steps(len(scores) - 1 - at)]
    for least, counted in ((0, False), (-4, False), (0, True)):
        for side in (scores[:at][::-1], scores[at + 1 :]):
            for calls in (np.flatnonzero(own > least) for own in side.T):
                values.append(np.log1p(len(calls)) if counted else steps(calls[0] + 1) if len(calls) else 13)
    return values


@given(st.integers(1, 900), st.integers(0, 8), st.sampled_from("+-"), st.integers(0, 1100), st.integers(1, 400))
def test_any_span_has_the_values_of_a_plain_search(length, calls, strand, start0, size):
    rng, scores = np.random.default_rng(length), np.full((length, 2), -9, np.float32)
    scores[rng.integers(length, size=calls), rng.integers(2, size=calls)] = rng.choice([-2, 2], calls)
    gene, span = Locus("chr1", 200, 200 + length, strand), Locus("chr1", start0, start0 + size, strand)
    found = GeneContext(table(gene._replace(chrom="1")), lambda _: Landmarks.of(scores)).runs(span).dense()
    offsets = gene.offsets(span.positions0(np.arange(size)))
    expected = [plainly(scores, at) if 0 <= at < length else [0] * len(COLUMNS) for at in offsets]
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_the_shortest_gene_on_the_strand_counts():
    genes = Locus("1", 0, 1000, "+"), Locus("1", 400, 500, "+"), Locus("1", 100, 110, "-")
    context = GeneContext(table(*genes), lambda gene: Landmarks.of(np.zeros((gene.length, 2))))
    lengths = np.expm1(context.runs(genes[0]).dense()[[105, 399, 400, 499, 500], 0].astype(float))
    np.testing.assert_allclose(lengths, [1000, 1000, 100, 100, 1000], rtol=0.01)


def test_a_gene_that_the_loci_cut_gets_no_context(tiny_run, tiny_store, tmp_path, caplog):
    whole, cut = tiny_store.loci[0], tiny_store.loci[-1]
    layers = [*tiny_run.glob("store/sequence/shard-*"), *tiny_run.glob("store/base/shard-*")]
    write_gene_context(tmp_path, layers, table(whole.widened(1), cut._replace(end0=cut.end0 + 600)))
    covered = Store([*layers, *tmp_path.iterdir()]).covered_bases(GENE_CONTEXT)
    assert (covered[0], covered[-1]) == (whole.length, 0)
    assert "cut through 1 of 2" in caplog.text


def test_canonical_labels_cannot_be_read_off_a_lack_of_context(tiny_run, tiny_store, tiny_table, tmp_path):
    layers = [*tiny_run.glob("store/sequence/shard-*"), *tiny_run.glob("store/base/shard-*")]
    write_gene_context(tmp_path, layers, table(tiny_store.loci[0]))
    store = Store([*layers, *tmp_path.iterdir()])

    def taught(preset, locus):
        dataset = SequenceLevelDataset(store, Labels.for_preset(tiny_table, PRESETS[preset]), [locus])
        return dataset.lesson(np.arange(len(dataset)), np.random.default_rng(0)).targets.weights.count_nonzero()

    assert taught("m1-s", -1) == 0 < taught("m2c", -1)
    assert taught("m1-s", 0) > 0.98 * store.loci[0].length
