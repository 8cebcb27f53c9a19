"""On simulated truth, each formulation does what it is for, and the same model under plain cross-entropy does not."""

from functools import cache

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.metrics import roc_auc_score

from metasplice.features.splits import TEST_CONTIGS, VALIDATION_CONTIGS, split_loci
from metasplice.features.store import BASE, Store, unpack_base_scores
from metasplice.labeler import build_site_table, read_junctions
from metasplice.networks.meta import centre
from metasplice.networks.scoring import as_probabilities, score_logits
from metasplice.simulation import SimulationSettings, simulate
from metasplice.training.loop import loss_of, train
from metasplice.training.losses import cross_entropy
from metasplice.training.presets import PRESETS, Preset, TrainingSettings
from metasplice.training.windows import Labels, SequenceLevelDataset
from metasplice.workflow import preparation

SITE = ["chrom", "position", "strand", "splice_type"]
SIZE = SimulationSettings(
    genes_per_contig=(("chr1", 70), ("chr2", 90), ("chr11", 30)),
    median_intron_length=280,
    base_models=1,
    base_training_steps=300,
)
TRAINING = TrainingSettings(epochs=5, batch_size=128, width=8, stream_share=0, weight_decay=0.1, learning_rate=0.01)
PLAIN = Preset(labels="comprehensive")
CANONICAL, DECOY = pl.col("tier") == "0", pl.col("tier") == "decoy"
REAL, FALSE = pl.col("real") & ~CANONICAL, DECOY & pl.col("heads")


class World:
    """`sites` are the simulation's, and the decoys: other positions that the base model likes. A coin halves both."""

    def __init__(self, folder):
        simulate(folder, SIZE)
        sequence, base = folder / "store" / "sequence", folder / "store" / "base"
        inputs = {"genome": [folder / "genome.fa"], "comprehensive": [folder / "comprehensive.gtf.gz"]}
        preparation.sequence(inputs, sequence, shards=1)
        inputs = {"layers": [sequence / "shard-000"], "weights": [folder / "base_model"]}
        preparation.base(inputs, base, device="cpu", half=False)
        preparation.channel(
            {"layers": inputs["layers"], "tracks": list(folder.glob("tracks/*hylo*"))},
            folder / "store" / "phylop",
            name="phylop",
            genome="genome.fa",
        )
        self.junctions = read_junctions(folder / "junctions" / "samples.tsv")
        store = Store.open(folder / "store")
        truth = pl.read_csv(folder / "truth.tsv", separator="\t", schema_overrides={"tier": pl.String})
        liked = pl.concat(
            rows(locus, unpack_base_scores(store.read_locus(BASE, index)), -5) for index, locus in enumerate(store.loci)
        )
        decoys = liked.join(truth, on=SITE, how="anti").select(*SITE, tier=pl.lit("decoy"), real=False)
        sites = pl.concat([truth.select(decoys.columns), decoys]).sort(SITE)
        self.sites = sites.with_columns(heads=np.random.default_rng(0).random(sites.height) < 0.5)
        table = self.table(REAL)
        table.save(folder / "sites")
        read = table.sites.select(pl.format("chr{}", "chrom").alias("chrom"), *SITE[1:], read=pl.col("reads") > 0)
        self.sites = self.sites.join(read.cast({"strand": pl.String, "splice_type": pl.String}), on=SITE, how="left")
        inputs = {"layers": inputs["layers"], "sites": [folder / "sites"]}
        preparation.channel(inputs, folder / "store" / "junctions", name="junctions", genome="genome.fa")
        self.store = Store.open(folder / "store")

    def table(self, annotated):
        """With the canonical sites and those that are `annotated`, of which Tier 1's are also curated."""
        curated = annotated & (pl.col("tier") == "1")
        chosen = {"canonical": CANONICAL, "curated": CANONICAL | curated, "comprehensive": CANONICAL | annotated}
        sites = {role: self.sites.filter(which).select(SITE) for role, which in chosen.items()}
        return build_site_table(sites, self.junctions)

    def scores(self, preset, annotated):
        """`sites` on the test contig, scored by a model that was taught the `annotated` ones elsewhere.

        `score` is calibrated, and `raw` shows what the loss did by itself.
        """
        split = split_loci(self.store.loci, TEST_CONTIGS, VALIDATION_CONTIGS)
        loci, channels = (split["training"], split["validation"]), preset.inputs(["junctions", "phylop"])
        table, device = self.table(annotated), torch.device("cpu")
        model = train("model", self.store, table, loci, channels, preset, TRAINING, device).model
        features = (self.store.whole_locus(index, channels, model.base_reach) for index in split["test"])
        slopes, intercepts = model.calibration.numpy()
        scored = []
        for index, logits in zip(split["test"], score_logits(model, features), strict=True):
            raw = as_probabilities((logits - intercepts) / slopes).ravel()
            scored.append(rows(self.store.loci[index], as_probabilities(logits), -1).with_columns(raw=raw))
        return self.sites.join(pl.concat(scored), on=SITE)


def rows(locus, scores, least):
    offsets, types = np.nonzero(scores > least)
    return pl.DataFrame(
        {
            "chrom": locus.chrom,
            "position": locus.positions0(offsets) + 1,
            "strand": locus.strand,
            "splice_type": np.array(["donor", "acceptor"])[types],
            "score": scores[offsets, types],
        }
    )


def misranked(scores, higher, lower):
    """The share of pairs in which a `lower` site outranks a `higher` one."""
    both = scores.filter(higher | lower).with_columns(higher=higher)
    return 1 - roc_auc_score(both["higher"], both["score"])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="module")
def with_false_sites(world):
    """Scores by preset name, where the annotation also holds half of the decoys."""
    presets = PRESETS | {"plain": PLAIN, "plain without reads": Preset(labels="comprehensive", junction_channels=False)}
    return cache(lambda name: world.scores(presets[name], REAL | FALSE))


@pytest.mark.parametrize(("name", "plain"), [("m2d", "plain"), ("m3-s", "plain without reads")])
def test_junction_evidence_ranks_false_annotated_sites_below_real_ones(with_false_sites, name, plain):
    own, other = (misranked(with_false_sites(each), REAL & pl.col("read"), FALSE) for each in (name, plain))
    assert own < 0.9 * other


@pytest.mark.parametrize("column", ["raw", "score"])
def test_soft_targets_doubt_false_annotated_sites_more_than_real_ones(with_false_sites, column):
    def kept(which):
        return np.divide(*(with_false_sites(name).filter(which)[column].mean() for name in ("m2d-soft", "plain")))

    assert kept(FALSE) < min(0.85, kept(REAL & pl.col("read")))


def test_pu_learning_recovers_true_sites_that_were_left_unannotated(world):
    half_hidden = Preset(**PRESETS["m2f"].model_dump() | {"prior_factor": 2})
    own, plain = (world.scores(preset, REAL & pl.col("heads")) for preset in (half_hidden, PLAIN))
    for column in ("raw", "score"):
        hidden, plainly = (scores.filter(REAL, ~pl.col("heads"))[column] for scores in (own, plain))
        assert hidden.mean() > 1.15 * plainly.mean()
        assert (hidden > 0.5).sum() > (plainly > 0.5).sum()
        assert (own.filter(~pl.col("real"))[column] > 0.5).sum() < (hidden > 0.5).sum() * 2 / 3


def test_the_ordinal_loss_ranks_the_tiers(world):
    def disorder(preset):
        return misranked(world.scores(preset, REAL), CANONICAL, REAL)

    own, plain = disorder(Preset(labels="comprehensive", loss="ordinal")), disorder(PLAIN)
    assert own < 0.9 * plain


def test_the_focal_loss_spends_its_gradient_on_the_hard_positions(world):
    labels = Labels.for_preset(world.table(REAL), PLAIN)
    dataset = SequenceLevelDataset(world.store, labels, channels=[])
    (_, base, _), targets = dataset.lesson(dataset.draw(np.random.default_rng(0)))
    logits = centre(base, dataset.window).clone().requires_grad_()
    hard = cross_entropy(logits, targets.labels) > np.log(2)

    def share_of_easy(preset):
        sizes = torch.autograd.grad(loss_of(preset)(logits, targets), logits)[0].abs().sum(-1)
        return sizes[~hard].sum() / sizes.sum()

    assert share_of_easy(Preset(labels="comprehensive", loss="focal")) < share_of_easy(PLAIN) / 2
