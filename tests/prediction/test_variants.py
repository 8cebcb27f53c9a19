import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pysam
import pytest
import torch

from metasplice.features.layers import Runs
from metasplice.inputs.genome import encode, reverse_complement
from metasplice.networks.meta import MetaSpliceConfig, MetaSpliceModel
from metasplice.networks.scoring import score_logits
from metasplice.prediction.alleles import Skip, Variant
from metasplice.prediction.channels import ModelChannels, Source
from metasplice.prediction.sites import Predictor
from metasplice.prediction.variant_files import annotate_vcf
from metasplice.prediction.variants import VariantScorer
from metasplice.training.checkpoint import Checkpoint
from metasplice.workflow.predictors import load_predictor
from tests.networks.test_base import random_network

HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
#: symbol, strand and 1-based exons. The first three overlap, and the first begins the contig.
GENES = [
    ("PLUS", "+", [(1, 150), (301, 420), (601, 700)]),
    ("MINUS", "-", [(251, 340), (501, 900)]),
    ("ONE;EXON", "+", [(640, 660)]),
    ("FAR", "+", [(1201, 1300), (1401, 1500)]),
]
_rng = random.Random(0)
LETTERS = "".join(_rng.choices("ACGT", k=4000))
LETTERS = LETTERS[:359] + "G" + "CAT" * 60 + "G" + LETTERS[541:1450] + "N" + LETTERS[1451:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    (folder / "genome.fa").write_text(f">chr1\n{LETTERS.lower()}\n>chr2\nACGT\n")
    (folder / "genes.gtf").write_text(
        "".join(
            f'1\t.\texon\t{start}\t{end}\t.\t{strand}\t.\tgene_id "{name}"; transcript_id "{name}";\n'
            for name, strand, exons in GENES
            for start, end in exons
        )
    )
    torch.save(random_network(1, 0).state_dict(), folder / "weights.pt")
    return folder


@pytest.fixture(scope="module")
def predictor(folder):
    return load_predictor(base_model=folder / "weights.pt", genome=folder / "genome.fa")


@pytest.fixture
def options(folder):
    return "--genome", folder / "genome.fa", "--annotation", folder / "genes.gtf", "--base-model", folder / "weights.pt"


def at(position, length, alt):
    return Variant("1", position, LETTERS[position - 1 : position - 1 + length], alt)


def some_variants(count):
    rng = random.Random(1)
    positions = [1, 2, 248, 250, 251, 299, 699, 700, 900, *rng.sample(range(1, 880), count)]
    return [
        at(each, rng.choice([1, 1, 2, 5, 30]), "".join(rng.choices("ACGT", k=rng.choice([1, 3, 6]))))
        for each in positions
    ]


def naive(base, variant, strand, exons, distance, mask):
    """{kind: {position: (change, REF score, ALT score)}}, from the whole contig as text, once for each allele."""
    _, position, ref, alt = variant
    last = position + len(ref) - 1

    def scores(places):
        letters = "".join(letter if exons[0][0] <= place <= exons[-1][1] else "N" for place, letter in places)
        if strand == "-":
            letters = letters[::-1].translate(str.maketrans("ACGT", "TGCA"))
        (found,) = base.score([encode("N" * 40 + letters + "N" * 40)])
        best = {}
        for (place, _), row in zip(places, found[::-1] if strand == "-" else found, strict=True):
            best[place] = np.maximum(best.get(place, 0), row)
        return best

    places = list(enumerate("N" * 100 + LETTERS[:1100], -99))
    changed = [(min(position + index, last), letter) for index, letter in enumerate(alt)]
    before = scores(places)
    after = scores(
        [each for each in places if each[0] < position] + changed + [each for each in places if each[0] > last]
    )
    ends, starts = {end for _, end in exons[:-1]}, {start for start, _ in exons[1:]}
    window = range(position - distance, (last if last > position + distance else position) + distance + 1)
    kinds = []
    for column, sites in ((1, starts if strand == "+" else ends), (0, ends if strand == "+" else starts)):
        for sign in (1, -1):
            pairs = {place: (before[place][column], after.get(place, [0, 0])[column]) for place in window}
            kinds.append(
                {
                    place: (0 if mask and (place in sites) == (sign > 0) else sign * (new - old), old, new)
                    for place, (old, new) in pairs.items()
                }
            )
    return kinds


@pytest.mark.parametrize(("distance", "mask"), [(50, False), (0, False), (10, False), (60, True)])
def test_effects_are_those_of_scoring_each_allele_from_scratch(folder, predictor, distance, mask):
    variants = [each for each in some_variants(12) if each.ref != each.alt]
    results = VariantScorer(predictor, folder / "genes.gtf", distance, mask, normalise=False).score(variants)
    compared = 0
    for variant, effects in zip(variants, results, strict=True):
        genes = [
            gene
            for gene in GENES
            if variant.position <= gene[2][-1][1] and variant.position + len(variant.ref) > gene[2][0][0]
        ]
        assert [effect.symbol for effect in effects] == [name for name, *_ in genes]
        for effect, (name, strand, exons) in zip(effects, genes, strict=True):
            if mask and name == "ONE;EXON":  # its strand's sites are another gene's
                continue
            expected = naive(predictor.base, variant, strand, exons, distance, mask)
            for delta, kind in zip(effect.deltas, expected, strict=True):
                largest = max(0, *(change for change, _, _ in kind.values()))
                change, ref, alt = kind[variant.position + delta.offset]
                assert (delta.ref, delta.alt) == pytest.approx((ref, alt), abs=1e-6)
                if largest > 1e-4:
                    compared += 1
                    assert (delta.score, change) == pytest.approx((largest, largest), abs=3e-6)
                else:
                    assert delta.score <= 1e-4
    assert compared > 30


@pytest.mark.parametrize(
    "spellings",
    [
        [at(360, 4, "G"), at(363, 4, "T"), at(538, 4, "G"), at(450, 9, LETTERS[449:455]), at(358, 9, LETTERS[357:363])],
        [at(360, 1, "GCAT"), at(540, 1, "TCAT"), at(541, 1, "CATG"), at(401, 1, "ATCA"), at(400, 3, "catcat")],
        [at(361, 1, "G"), at(360, 2, "GG"), at(361, 3, "GAT"), at(360, 3, "GGA")],
        [at(361, 2, "TG"), at(360, 4, "GTGT")],
        [at(1, 2, LETTERS[1]), at(1, 3, LETTERS[1:3])],
    ],
    ids=["deletion", "insertion", "one base", "two bases", "start of the contig"],
)
def test_equivalent_spellings_get_one_score_at_the_same_places(folder, predictor, spellings):
    assert len({LETTERS[: at - 1] + alt.upper() + LETTERS[at - 1 + len(ref) :] for _, at, ref, alt in spellings}) == 1
    scorer = VariantScorer(predictor, folder / "genes.gtf")
    found = [
        [(delta.score, variant.position + delta.offset) for effect in effects for delta in effect.deltas]
        for variant in spellings
        for effects in scorer.score([variant])
    ]
    assert all(each == found[0] for each in found) and max(found[0])[0] > 0.001
    # The first spelling of each is already the normal one.
    literal = VariantScorer(predictor, folder / "genes.gtf", normalise=False)
    if spellings[0].position > 1:
        assert literal.score(spellings[:1]) == scorer.score(spellings[:1])


def test_neighbours_order_and_batches_change_nothing(folder, predictor, monkeypatch, tmp_path):
    lines = [f"{chrom}\t{position}\t.\t{ref}\t{alt}\t.\t.\t.\n" for chrom, position, ref, alt in some_variants(30)]
    (tmp_path / "in.vcf").write_text(HEADER + "".join(lines))
    scorer = VariantScorer(predictor, folder / "genes.gtf")
    annotate_vcf(scorer, tmp_path / "in.vcf", tmp_path / "whole.vcf")
    monkeypatch.setattr("metasplice.prediction.variant_files._BATCH_RECORDS", 7)
    monkeypatch.setattr("metasplice.prediction.variants._ROUND", 20_000)
    monkeypatch.setattr("metasplice.prediction.variants._CLUSTER_CASES", 2)
    annotate_vcf(scorer, tmp_path / "in.vcf", tmp_path / "parts.vcf")
    whole, parts = (read(tmp_path / name) for name in ("whole.vcf", "parts.vcf"))
    assert [columns[:5] for columns, _ in parts] == [line.split("\t")[:5] for line in lines]
    for (_, first), (_, second) in zip(whole, parts, strict=True):
        assert first.keys() == second.keys()
        for one, other in zip(first.get("SpliceAI", []), second.get("SpliceAI", []), strict=True):
            assert one[:2] == other[:2]
            assert [*map(float, one[2:])] == pytest.approx([*map(float, other[2:])], abs=1.5e-4)


def test_records_are_written_while_later_ones_are_still_unread(folder, predictor, monkeypatch, tmp_path):
    (tmp_path / "in.vcf").write_text(HEADER + "chr9\t5\t.\tA\tC\t.\t.\t.\n" * 3 + "broken\n")
    written = []
    monkeypatch.setattr("metasplice.prediction.variant_files._BATCH_RECORDS", 2)
    monkeypatch.setattr("metasplice.prediction.variant_files.write_vcf", lambda _, lines: [*map(written.append, lines)])
    with pytest.raises(ValueError, match="line 6"):
        annotate_vcf(VariantScorer(predictor, folder / "genes.gtf"), tmp_path / "in.vcf", "-")
    assert sum(line.startswith("chr9") for line in written) == 2


def test_each_allele_left_unscored_has_its_reason(folder, predictor):
    wrong = "A" if LETTERS[99] != "A" else "C"
    expected = {
        at(100, 1, "."): Skip.no_change,
        at(100, 2, LETTERS[99:101].lower()): Skip.no_change,
        **{at(100, 1, alt): Skip.symbolic for alt in ("*", "<DEL>", "<NON_REF>", "G]chr2:3]", "G.")},
        **{at(100, 1, alt): Skip.not_acgt for alt in ("N", "R", "-", "", "\u00c4", "\udcff")},
        Variant("1", 100, "-", "A"): Skip.not_acgt,
        Variant("chrUn", 100, "A", "C"): Skip.unknown_contig,
        **{Variant("1", position, "A", "C"): Skip.no_sequence for position in (0, 1451, 4001, 10**14)},
        Variant("1", 100, wrong, "TT"): Skip.wrong_ref,
        at(1460, 2500, "A"): Skip.too_long,
        at(100, 1, "ACGT" * 600): Skip.too_long,
        at(1000, 2, "GGG"): Skip.no_gene,
        Variant("2", 1, "A", "C"): Skip.no_gene,
    }
    assert VariantScorer(predictor, folder / "genes.gtf").score(expected) == list(expected.values())


def read(path):
    rows = [line.split("\t") for line in Path(path).read_text().splitlines() if not line.startswith("#")]
    fields = ([each.partition("=") for each in row[7].split(";")] for row in rows)
    infos = [{key: [each.split("|") for each in value.split(",")] for key, _, value in own} for own in fields]
    return list(zip(rows, infos, strict=True))


def test_the_command_writes_fields_that_htslib_reads_and_replaces_its_own(metasplice, options, tmp_path, capsys):
    record = f"NC_000001.11\t650\trs1\t{LETTERS[649:651].lower()}\tGGG,*,TTTT\t5\tPASS\tDB;SpliceAI=old\n"
    (tmp_path / "in.vcf").write_text(HEADER + record)
    assert metasplice("variants", tmp_path / "in.vcf", *options, "--out", tmp_path / "once.vcf.gz") is None
    assert "2 scored, 1 symbolic" in capsys.readouterr().err
    assert (
        metasplice("variants", tmp_path / "once.vcf.gz", *options, "-D", 3, "-M", 1, "--out", tmp_path / "2.vcf")
        is None
    )
    with pysam.VariantFile(str(tmp_path / "2.vcf")) as vcf:
        description = vcf.header.info["SpliceAI"].description
        (info,) = (dict(each.info) for each in vcf)
    assert "OpenSpliceAI" in description and "-D 3 -M 1" in description
    assert description.endswith("Format: ALLELE|SYMBOL|DS_AG|DS_AL|DS_DG|DS_DL|DP_AG|DP_AL|DP_DG|DP_DL")
    assert "DB" in info and info["MetaSplice_skipped"] == ("*|symbolic",)
    names = [[alt, symbol] for alt in ("GGG", "TTTT") for symbol in ("PLUS", "MINUS", "ONE%3BEXON")]
    assert [each.split("|")[:2] for each in info["SpliceAI"]] == names
    for deltas, scores in zip(info["SpliceAI"], info["MetaSplice_scores"], strict=True):
        deltas, scores = (np.array(each.split("|")[2:], float) for each in (deltas, scores))
        assert deltas[[0, 2]] == pytest.approx(np.maximum(scores[[1, 5]] - scores[[0, 4]], 0), abs=2e-4)
        assert not deltas[[1, 3]].any() and np.abs(deltas[4:]).max() <= 4


def test_the_python_example_runs(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    Path("in.vcf").write_text(HEADER + "1\t361\t.\tC\tG,*\t.\t.\t.\n")
    page, names = (Path(__file__).parents[2] / "docs" / "variants.md").read_text(), {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert names["counts"] == {"scored": 1, "symbolic": 1} and "MINUS" in capsys.readouterr().out
    assert [reason for reason in Skip if f"| `{reason}` |" not in page] == []


def test_a_pipe_carries_only_the_vcf(metasplice, options, tmp_path):
    (tmp_path / "in.vcf").write_text(HEADER + f"1\t100\t.\t{LETTERS[99]}\tGG\t.\t.\t.\n")
    assert metasplice("variants", tmp_path / "in.vcf", *options, "--out", tmp_path / "out.vcf") is None
    command = [Path(sys.executable).with_name("metasplice"), "variants", "-", *options]
    piped = subprocess.run(command, input=(tmp_path / "in.vcf").read_bytes(), capture_output=True, check=True)
    assert piped.stdout == (tmp_path / "out.vcf").read_bytes() and b"SpliceAI=GG|PLUS|" in piped.stdout


@pytest.mark.parametrize(
    ("contig", "more", "message"),
    [
        ("<ID=1,length=4001>", [], "different genome builds"),
        ('<length=4001,assembly="x",ID=chr1>', [], "different genome builds"),
        ("<ID=scaffold>", [], "no contig in common"),
        ("<ID=1>", ["-D", 5001], "from 0 to 5,000"),
        ("<ID=1>", ["--out", "in.vcf"], "one of the inputs"),
        ("<ID=1>", ["--out", "out.bcf"], "bcftools"),
    ],
)
def test_what_cannot_be_right_is_refused(metasplice, options, tmp_path, monkeypatch, contig, more, message):
    monkeypatch.chdir(tmp_path)
    Path("in.vcf").write_text(HEADER.replace("\n", f"\n##contig={contig}\n", 1))
    assert message in metasplice("variants", "in.vcf", *options, "--out", "out.vcf", *more)
    assert [path.name for path in tmp_path.iterdir()] == ["in.vcf"]


@pytest.mark.parametrize("option", ["--genome", "--annotation", "--base-model"])
def test_an_option_that_is_left_out_is_named(metasplice, options, tmp_path, option):
    (tmp_path / "in.vcf").write_text(HEADER)
    place = options.index(option)
    assert option in metasplice("variants", tmp_path / "in.vcf", *options[:place], *options[place + 2 :])


def test_an_annotation_of_another_build_is_refused(predictor, tmp_path):
    lines = (
        f'1\t.\texon\t{start}\t{start + 9}\t.\t+\t.\tgene_id "G"; transcript_id "T";\n' for start in range(1, 900, 30)
    )
    (tmp_path / "other.gtf").write_text("".join(lines))
    with pytest.raises(ValueError, match=r"other\.gtf.*have GT or AG in .*genome\.fa"):
        VariantScorer(predictor, tmp_path / "other.gtf").score([at(100, 1, "GG")])


@pytest.mark.parametrize("strand", "+-")
def test_a_trained_model_gives_its_own_scores_until_they_would_hide_a_loss(folder, predictor, strand):
    """The model is run on the whole gene, once for each allele, with a channel that differs from base to base."""
    torch.manual_seed(0)
    model = MetaSpliceModel(MetaSpliceConfig(mm_channels=1, width=4)).eval()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    signal = np.random.default_rng(0).uniform(0, 3, (6000, 1)).astype(np.float16)  # from 1,000 before the contig
    # Random weights may push every score to 0 or 1, so the logits are centred on those of some sequence.
    codes = encode(LETTERS[:1300]).copy()
    features = predictor.features(None, codes[40:-40], *predictor.base.score([codes]))
    (logits,) = score_logits(model, [features._replace(channels=signal[:1220])])
    model.calibration[1] -= torch.tensor(logits.mean(0))

    class Channel:
        columns = ("signal",)

        def runs(self, span):
            return Runs(signal[span.start0 + 1000 : span.end0 + 1000]).towards(span.strand)

    channels = ModelChannels({"signal": ["signal"]}, {"signal": Source(list, lambda chrom: Channel())})
    checkpoint = Checkpoint(model, channels.columns, predictor.base.fingerprint, {})
    trained = Predictor(predictor.genome, predictor.base, checkpoint, channels)
    symbol, _, exons = GENES["+-".index(strand)]

    def scores(places):
        places = places if strand == "+" else places[::-1]
        codes = encode("".join(letter if exons[0][0] <= place <= exons[-1][1] else "N" for place, letter in places))
        codes = codes if strand == "+" else reverse_complement(codes)[::-1]
        (base,) = predictor.base.score([np.pad(codes, 40, constant_values=4)])
        inputs = codes.copy(), base, signal[[place + 999 for place, _ in places]]
        with torch.no_grad():
            own = model(*(torch.tensor(each)[None] for each in inputs))[0].numpy()
        best = {}
        for (place, _), row in zip(places, np.stack([own, base], axis=1), strict=True):
            best[place] = np.maximum(best.get(place, 0), row)
        return best

    places = list(enumerate("N" * 600 + LETTERS[:1450], -599))
    variants = [at(300, 1, "ACGTT"), at(310, 7, "T"), at(330, 2, "CC"), at(600, 1, "GG")]
    before, bounded = scores(places), set()
    results = VariantScorer(trained, folder / "genes.gtf", normalise=False).score(variants)
    for (_, position, ref, alt), effects in zip(variants, results, strict=True):
        changed = [(position + min(index, len(ref) - 1), letter) for index, letter in enumerate(alt)]
        after = scores(places[: position + 599] + changed + places[position + 599 + len(ref) :])
        window = range(position - 50, position + 51)
        own_ref, base_ref = np.stack([before[place] for place in window], axis=1)
        own_alt, base_alt = np.stack([after.get(place, np.zeros((2, 3))) for place in window], axis=1)
        bound = own_ref * base_alt / base_ref
        change = np.minimum(own_alt, bound) - own_ref
        (effect,) = (each for each in effects if each.symbol == symbol)
        expected = [max((sign * change[:, column]).max(), 0) for column in (1, 0) for sign in (1, -1)]
        assert [delta.score for delta in effect.deltas] == pytest.approx(expected, abs=3e-4)
        for delta, column in zip(effect.deltas, (1, 1, 0, 0), strict=True):
            assert delta.ref == pytest.approx(own_ref[delta.offset + 50, column], abs=3e-4)
            if abs(gap := (own_alt - bound)[delta.offset + 50, column]) > 1e-3:
                bounded.add(gap > 0)
    assert bounded == {True, False}


def test_an_experiment_gives_the_genes_and_the_channels(edited, tiny_run, tiny_table, metasplice, tmp_path, caplog):
    experiment, model = edited(), tiny_run / "models" / "m2c"
    genome = load_predictor(experiment=experiment).genome
    donors = tiny_table.sites.filter(canonical=True, splice_type="donor", strand="+").sort("reads", descending=True)
    places = [(genome.name(chrom), position) for chrom, position in donors.select("chrom", "position").rows()[:8]]
    lines = (f"{chrom}\t{position + 1}\t.\tGT\tCA\t.\t.\t.\n" for chrom, position in places)
    (tmp_path / "in.vcf").write_text(HEADER + "".join(lines))

    def losses(*options):
        out = tmp_path / "out.vcf"
        assert metasplice("variants", tmp_path / "in.vcf", "-M", 1, "--out", out, *options) is None
        return [
            info["MetaSplice_scores"][0][8:] if "SpliceAI" in info else info["MetaSplice_skipped"][0][1]
            for _, info in read(out)
        ]

    base, own = (
        np.array([each for each in losses("--experiment", experiment, *more) if each != "wrong_ref"], float)
        for more in ([], ["--model", model])
    )
    assert "the meta-model m2c on OpenSpliceAI" in (tmp_path / "out.vcf").read_text()
    assert len(own) >= 5 and np.abs(own[:, 0] - base[:, 0]).max() > 0.01
    assert (own[:, 1] * base[:, 0] <= own[:, 0] * base[:, 1] + 2e-4).all()
    assert not any("MetaSplice_lacking" in info for _, info in read(tmp_path / "out.vcf"))
    other = next(chrom for chrom in genome.lengths if chrom != places[0][0])
    (tmp_path / "peak.bed").write_text(f"{other}\t0\t5\n")
    losses("--experiment", edited(rbp_peaks=str(tmp_path / "peak.bed")), "--model", model)
    scored = [
        (row[0], info.get("MetaSplice_lacking")) for row, info in read(tmp_path / "out.vcf") if "SpliceAI" in info
    ]
    assert len(scored) == len(own) and caplog.text.count(f"rbp_count is zero on {places[0][0]},") == 1
    assert all(lacking == (None if chrom == other else [["rbp_count"]]) for chrom, lacking in scored)


def test_the_released_ensemble_gives_the_expected_delta_scores(real_data, metasplice, tmp_path):
    status = metasplice(
        *("variants", real_data / "expected" / "openspliceai_variants.vcf", "--no-normalise"),
        *("--genome", real_data / "genome" / "GRCh38.partial.fa.gz", "--out", tmp_path / "out.vcf"),
        *("--annotation", real_data / "annotation" / "mane.gtf.gz"),
        *("--base-model", real_data / "models" / "openspliceai-mane" / "10000nt"),
    )
    assert status is None
    pairs = [
        pair
        for _, info in read(tmp_path / "out.vcf")
        for pair in zip(info["SpliceAI"], info["OpenSpliceAI"], strict=True)
    ]
    assert len(pairs) == 60
    for found, expected in pairs:
        assert found[:2] == expected[:2]
        if expected[2] == ".":  # GG>TT across a donor, which OpenSpliceAI leaves unscored
            assert float(found[5]) > 0.9
            continue
        assert [*map(float, found[2:6])] == pytest.approx([*map(float, expected[2:6])], abs=1e-3)
        assert all(found[kind + 4] == expected[kind + 4] for kind in range(2, 6) if float(expected[kind]) > 0.01)
