import re
from html.parser import HTMLParser

import numpy as np
import pytest

from metasplice.evaluation import compute_metrics
from metasplice.report import write_report
from tests.evaluation.toy import NAMES, Toy, row

ODD = r"<script>$\x$</script>"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.text = source, [], ""
        self.feed(source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data

    def section(self, name):
        return Page(re.search(f'<section id="{name}">(.*?)</section>', self.source, re.DOTALL)[1])


def render(folder, tallies, names, **extras):
    metrics = compute_metrics(tallies, names, resamples=30)
    write_report(folder / "report.html", metrics, tallies, names, **extras)
    return metrics, Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    toy = Toy()
    scores = {
        "base": toy.scores(20, 4, 2),
        "junction-lookup": np.log1p(toy.reads),
        "m1-s": toy.scores(20, 5, 3),
        "m2c": toy.scores(20, 8, 7),
        ODD: toy.scores(20, 1, 1),
    }
    history = [{"epoch": epoch, "loss": 1 / epoch, "validation_loss": None, "alpha": 0.5} for epoch in (1, 2, 3)]
    return render(
        tmp_path_factory.mktemp("report"),
        {name: toy.tally(own) for name, own in scores.items()},
        NAMES | {"canonical": ODD},
        histories={"m2c": history, ODD: []},
        best_epochs={"m2c": 2},
        facts={ODD: {ODD: ODD, "Sites outside the loci": 12345}},
        notes=["Simulated data.", ODD],
    )


def test_the_page_opens_with_the_leaderboard_and_the_verdict(full):
    metrics, page = full
    sections = re.findall(r'<section id="(\w+)"', page.source)
    assert sections == ["leaderboard", "curves", "tiers", "calibration", "training", "protocols", "inputs"]
    opening, ap = page.section("leaderboard").text, row(metrics, "m2c", "Eval-GENCODE-Alt", "ap")
    assert re.search(rf"sites m2c {ap['value']:.3f}{ap['low']:.3f} to {ap['high']:.3f}", opening.replace(ODD, ""))
    assert "It beats the base model" in opening
    assert "Do richer labels help? Yes." in opening
    assert "Simulated data." in page.text.partition("Leaderboard")[0]
    assert "Sites outside the loci12,345" in page.section("inputs").text


def test_training_curves_show_alpha_and_leave_out_what_was_not_recorded(full):
    text = full[1].section("training").text
    assert "Blend weight α" in text
    assert "Validation AP" not in text


def test_names_stay_text_in_the_page_and_its_figures(full):
    _, page = full
    assert "script" not in page.tags
    assert f"Eval-{ODD}, donors" in page.section("curves").text
    assert all(ODD in page.section(name).text for name in ("leaderboard", "tiers", "training", "inputs"))


def test_the_page_fetches_nothing(full):
    _, page = full
    targets = re.findall(r'(?:href="|src="|url\()([^")]*)', page.source)
    assert targets and all(target.startswith("#") for target in targets)


def test_a_bare_run_says_what_is_missing_and_repeats_exactly(tmp_path):
    toy = Toy(loci=1, tiers=(0,))
    arguments = tmp_path, {"base": toy.tally(toy.scores(8))}, {"canonical": "MANE", "comprehensive": "GENCODE"}
    _, page = render(*arguments)
    assert "Tier-2 has no sites in the evaluated loci" in page.text
    assert "There is no verdict" in page.text
    assert not re.search(r"\b(nan|None)\b", page.text)
    assert render(*arguments)[1].source == page.source


def test_metrics_without_their_tallies_are_refused(full, tmp_path):
    with pytest.raises(ValueError, match="has none for m1-s"):
        write_report(tmp_path / "report.html", full[0], {}, NAMES)


def test_with_many_models_the_tables_show_all_and_the_figures_the_best_and_those_of_the_verdict(tmp_path):
    toy = Toy(loci=4)
    lifts = {"m1-s": 0, "m2c": 1} | {f"mine{lift:02}": lift for lift in range(2, 12)}
    _, page = render(
        tmp_path, {name: toy.tally(toy.scores(20, lift / 2, lift / 2)) for name, lift in lifts.items()}, NAMES
    )
    assert all(name in page.section("leaderboard").text for name in lifts)
    drawn = {name for name in lifts if name in page.section("curves").text}
    assert len(drawn) == 6 and {"m1-s", "m2c", "mine11"} <= drawn
