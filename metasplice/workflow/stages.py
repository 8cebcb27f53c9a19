"""Every stage by name: what `metasplice run` calls, and what the Nextflow pipeline runs as commands."""

from collections.abc import Callable

from metasplice.workflow import genes, preparation, scoring, study, tissues, training

STAGES: dict[str, Callable[..., None]] = {
    stage.__name__: stage
    for stage in (
        preparation.sites,
        preparation.novel,
        tissues.tissues,
        preparation.sequence,
        preparation.channel,
        preparation.check,
        genes.genes,
        scoring.tool,
        preparation.base,
        preparation.context,
        training.train,
        scoring.score,
        scoring.zero,
        study.report,
    )
}
