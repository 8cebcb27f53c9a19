"""Every stage by name: what `metasplice run` calls, and what the Nextflow pipeline runs as commands."""

from collections.abc import Callable

from metasplice.workflow import preparation, study, training

STAGES: dict[str, Callable[..., None]] = {
    stage.__name__: stage
    for stage in (
        preparation.sites,
        preparation.sequence,
        preparation.channel,
        preparation.check,
        preparation.base,
        training.train,
        study.score,
        study.report,
    )
}
