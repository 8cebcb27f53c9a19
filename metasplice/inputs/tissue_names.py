"""One tissue under the spellings that different files give it."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

_SUGGESTIONS = 3


def find_tissue(name: str, known: Sequence[str], owner: str, remedy: str = "") -> str:
    """The one of `known` that `name` means: `Brain - Cortex` is `brain_cortex`. `owner` names the list in an error."""
    alike = [each for each in known if _plain(each) == _plain(name)]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]

    def likeness(other: str) -> tuple[bool, float]:
        return _plain(name) in _plain(other), difflib.SequenceMatcher(None, _plain(name), _plain(other)).ratio()

    nearest = ", ".join(map(repr, sorted(known, key=likeness, reverse=True)[:_SUGGESTIONS]))
    raise ValueError(
        f"{owner} has no tissue {name!r}; the nearest are {nearest or 'none'}" + f". {remedy}" * bool(remedy)
    )


def _plain(name: str) -> str:
    """Letters and digits, and a sign that ends a word, since CD4+ is not CD4-."""
    return "".join(re.findall(r"[^\W_]|\+|(?<=[^\W_])-(?![^\W_])", unicodedata.normalize("NFKC", name).casefold()))
