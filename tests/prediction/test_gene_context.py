import shutil

import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal

from metasplice import load_predictor
from metasplice.features.gene_context import COLUMNS, GENE_CONTEXT, LANDMARKS
from metasplice.features.loci import Locus, merge
from metasplice.inputs.genome import Genome
from metasplice.prediction.channels import ModelChannels
from metasplice.prediction.gene_context import gene_context_source
from metasplice.prediction.variants import Variant, VariantScorer


@pytest.mark.parametrize("carried", [True, False])
def test_any_part_of_a_gene_gets_the_context_of_the_store(tiny_folder, tiny_run, tiny_store, tmp_path, carried):
    model = shutil.copytree(tiny_run / "models" / "m2c", tmp_path / "model")
    predictor = load_predictor(model=model, experiment=tiny_folder / "experiment.yaml")
    if carried:
        predictor.base.score = None  # it must not be needed
    else:
        (model / LANDMARKS).unlink()
    for index, locus in list(enumerate(tiny_store.loci))[::4]:
        found = predictor.channels.dense(locus.widened(-100))[:, -len(COLUMNS) :]
        assert found.any()
        np.testing.assert_array_equal(found, tiny_store.read_locus(GENE_CONTEXT, index, -100))


@pytest.fixture
def uncarried(tiny_folder, tiny_run, tmp_path):
    """A predictor on three threads that carries no gene, and the lengths and threads of each base model call."""
    model = shutil.copytree(tiny_run / "models" / "m2c", tmp_path / "model")
    (model / LANDMARKS).unlink()
    predictor = load_predictor(model=model, experiment=tiny_folder / "experiment.yaml")
    score, calls, threads = predictor.base.score, [], torch.get_num_threads()

    def recorded(sequences):
        sequences = list(sequences)
        calls.append((sorted(len(each) - predictor.base.context for each in sequences), torch.get_num_threads()))
        return score(sequences)

    predictor.base.score = recorded
    torch.set_num_threads(3)
    yield predictor, calls
    torch.set_num_threads(threads)


def canonical_genes(predictor):
    """Two on each strand, with no other within the model's reach."""
    rows = predictor.known.genes.filter(role="canonical").select("chrom", "start0", "end0", "strand").rows()
    genes = [Locus(predictor.genome.name(chrom), *span) for chrom, *span in rows]
    neighbourhoods = merge(gene.widened(300) for gene in genes)
    alone = [gene for gene in genes if gene.widened(300) in neighbourhoods]
    chosen = [gene for strand in "+-" for gene in [each for each in alone if each.strand == strand][:2]]
    assert len(chosen) == 4
    return chosen


@pytest.mark.parametrize("whole", [True, False])
def test_only_a_gene_that_is_scored_in_part_costs_another_pass(tiny_folder, tiny_run, uncarried, whole):
    predictor, calls = uncarried
    genes = canonical_genes(predictor)
    loci = [gene._replace(end0=gene.end0 + 7 if whole else gene.start0 + 50) for gene in genes]
    sites = predictor.sites(loci, 0)
    assert calls[1:] == ([] if whole else [(sorted(gene.length for gene in genes), 3)])
    carrying = load_predictor(model=tiny_run / "models" / "m2c", experiment=tiny_folder / "experiment.yaml")
    assert_frame_equal(sites, carrying.sites(loci, 0))
    for gene in genes:
        np.testing.assert_array_equal(predictor.channels.dense(gene), carrying.channels.dense(gene))


def test_variants_cost_one_pass_over_their_genes_on_every_core(uncarried):
    predictor, calls = uncarried
    genes = canonical_genes(predictor)
    places = [(gene.chrom, gene.start0 + gene.length // 2) for gene in genes]
    refs = ["ACGT"[predictor.genome.fetch(chrom, start0, start0 + 1)[0]] for chrom, start0 in places]
    variants = [Variant(chrom, start0 + 1, ref, "CCG") for (chrom, start0), ref in zip(places, refs, strict=True)]
    scorer = VariantScorer(predictor)
    assert scorer.score(variants) == scorer.score(variants)
    assert calls == [(sorted(gene.length for gene in genes), 3)]


def test_the_experiments_genes_are_not_laid_on_another_build(tiny_folder, tiny_run, tmp_path):
    """The annotation that comes with the other genome fits it, but the context is not taken from that one."""
    genome = Genome(tiny_folder / "genome.fa")
    bases = "".join("ACGTN"[code] for code in genome.fetch("chr1", 0, genome.lengths["chr1"]))
    (tmp_path / "other.fa").write_text(f">chr1\n{bases[7:]}{bases[:7]}\n")
    predictor = load_predictor(experiment=tiny_folder / "experiment.yaml", genome=tmp_path / "other.fa")
    source = gene_context_source(predictor.known, predictor.genome, predictor.base, tiny_run / "models" / "m2c")
    with pytest.raises(ValueError, match="have GT or AG"):
        ModelChannels({GENE_CONTEXT: COLUMNS}, {GENE_CONTEXT: source}).check(predictor.loci(regions="chr1"))
