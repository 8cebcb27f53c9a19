import doctest
import re
import shlex
from contextlib import chdir
from pathlib import Path

from typer.testing import CliRunner

from metasplice.cli.main import app

PAGE = Path(__file__).parents[2] / "docs/labeler.md"


def blocks(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.M | re.S))


def test_the_pages_examples_and_commands_run_as_shown(tmp_path):
    examples = doctest.DocTestParser().get_doctest(blocks("pycon"), {}, PAGE.name, str(PAGE), 0)
    commands = re.findall(r"^metasplice (.*)", blocks("sh").replace("\\\n", " "), re.M)
    with chdir(tmp_path):
        failed, attempted = doctest.DocTestRunner().run(examples)
        assert attempted > 20
        assert not failed
        assert len(commands) == 3
        for command in commands:
            assert CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).exit_code == 0
