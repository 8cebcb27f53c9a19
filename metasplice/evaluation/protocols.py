"""A protocol says which sites are positives. The other annotated sites are masked."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from metasplice.evaluation.truth import CONFIRMED, Sites
from metasplice.labeler import CURATED_ONLY

CANONICAL = "canonical"
ALT = "comprehensive-alt"
TIER2 = "tier2"
NOVEL, NOVEL_NAME = "novel", "Eval-Novel"

_POSITIVES: dict[str, Callable[[Sites], NDArray[np.bool_]]] = {
    CANONICAL: lambda sites: sites["canonical"],
    "curated-alt": lambda sites: sites["curated"] & ~sites["canonical"],
    ALT: lambda sites: sites["comprehensive"] & ~sites["canonical"],
    "tier1": lambda sites: sites["tier"] == 1,
    TIER2: lambda sites: sites["tier"] == 2,
    "curated-only": lambda sites: sites["tier"] == CURATED_ONLY,
    "curated": lambda sites: sites["curated"],
    "comprehensive": lambda sites: sites["comprehensive"],
    NOVEL: lambda sites: sites["tier"] == CONFIRMED,
}


def is_positive(sites: Sites, protocol: str) -> NDArray[np.bool_]:
    if protocol not in _POSITIVES:
        raise ValueError(f"unknown protocol {protocol!r}: choose one of {', '.join(_POSITIVES)}")
    return _POSITIVES[protocol](sites)


def protocol_names(annotation_names: Mapping[str, str], novel: bool = False) -> dict[str, str]:
    """Each protocol's name in the results, from the names of the annotations by role.

    A second annotation that fills both roles is given once, or twice under one name.
    """
    canonical = annotation_names.get("canonical")
    comprehensive = annotation_names.get("comprehensive") or annotation_names.get("curated")
    if not canonical or not comprehensive:
        raise ValueError("evaluation needs the names of the canonical annotation and of at least one other")
    curated = annotation_names.get("curated") or comprehensive
    names = {
        CANONICAL: f"Eval-{canonical}",
        "curated-alt": f"Eval-{curated}-Alt",
        ALT: f"Eval-{comprehensive}-Alt",
        "tier1": "Tier-1",
        TIER2: "Tier-2",
        "curated-only": f"Only-{curated}",
        "curated": f"Overall-{curated}",
        "comprehensive": f"Overall-{comprehensive}",
    }
    if novel:
        names[NOVEL] = NOVEL_NAME
    if curated == comprehensive:
        return {protocol: name for protocol, name in names.items() if not protocol.startswith("curated")}
    return names
