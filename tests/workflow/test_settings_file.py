import pytest

from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.plan import Step

CLEAN = """\
genome: g.fa
annotations:
  canonical: a.gtf
  curated: b.gtf
base_model: weights
rbp_peaks: eclip/*.bed
training:
  epochs: 10
  learning_rate: 0.001
note: Côlon
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "e.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_experiment(tmp_path / "e.yaml")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", " \r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n" + CLEAN.replace("\n", "  # why\n") + "regions:\n",
        *(CLEAN.replace("10", number) for number in ("010", '"10"', "10.0", "+10")),
        *(CLEAN.replace("0.001", number) for number in ("1e-3", "1.0e-3", ".001", "0.0010")),
    ],
)
def test_every_way_of_typing_gives_the_same_settings(read, content):
    assert read(content) == read(CLEAN)


def test_names_that_look_like_numbers_or_dates_stay_as_typed(read):
    names = ["007", "010", "1_2", "1.10", "2.5", "12", "12:30", "0x1F", "2024-01-02"]
    assert read(f"{CLEAN}junctions:\n  path: s.tsv\n  held_back: [{', '.join(names)}]").junctions.held_back == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("  curated", "\tcurated"), "line 4, .*use spaces"),
        (CLEAN.replace("genome: ", "genome:\xa0"), "line 1, .*no-break space"),
        (CLEAN.replace("genome: ", "genome:"), "line 1, .*space after the colon"),
        (CLEAN.replace("eclip/", ""), "line 6, .*in quotes"),
        (CLEAN.replace("g.fa", '"data\\g.fa"'), "line 1, .*write / between folders"),
        (CLEAN.replace("10", "1,000"), r"training\.epochs: .*\(it is '1,000'\)"),
        (CLEAN + "note: [a", "line 11"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_slip_is_named_in_one_line(read, content, message):
    with pytest.raises(ValueError, match=rf"e\.yaml.*{message}") as error:
        read(content)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("path", ["data\\g.fa", "\u201cg.fa\u201d"])
def test_a_path_from_windows_or_a_word_processor_is_explained(tmp_path, path):
    with pytest.raises(FileNotFoundError, match="/ between folders and plain quotes"):
        find_files(Step({}, {"genome": [path]}), tmp_path)
