"""A predictor from a trained model and the experiment that names its inputs."""

from pathlib import Path

from metasplice.features.channels import Channel
from metasplice.features.junction_channel import JUNCTIONS, JunctionChannel
from metasplice.features.loci import Locus, contig_lengths, from_regions
from metasplice.inputs.genome import Genome
from metasplice.networks.base import BaseModel
from metasplice.networks.devices import pick_device
from metasplice.prediction.sites import Predictor
from metasplice.training.checkpoint import Checkpoint
from metasplice.workflow.experiment import read_experiment
from metasplice.workflow.files import find_files
from metasplice.workflow.plan import make_plan
from metasplice.workflow.preparation import file_channel, read_loci, site_table


def open_predictor(
    model: Path | None,
    experiment: Path,
    *,
    genome: Path | None = None,
    regions: Path | None = None,
    device: str | None = None,
) -> tuple[Predictor, list[Locus]]:
    """The predictor, which with no `model` is the base model, and the loci. Keywords override the experiment."""
    overrides = {name: str(path.absolute()) for name, path in (("genome", genome), ("regions", regions)) if path}
    settings = read_experiment(experiment).model_copy(update=overrides)
    plan, folder, chosen = make_plan(settings), experiment.parent, pick_device(device or settings.device)
    checkpoint = Checkpoint.load(model, chosen) if model else None
    base = BaseModel.load(find_files(plan.base, folder)["weights"][0], chosen, plan.base.settings["half"])
    files = find_files(plan.sequence, folder)
    sequence = Genome(files["genome"][0])
    loci = read_loci(files, sequence)
    channels: dict[str, Channel] = {}
    for step in plan.channels:
        name = step.settings["name"]
        if checkpoint is None or name not in checkpoint.channels:
            continue
        if name == JUNCTIONS:
            channels[name] = JunctionChannel(
                site_table(find_files(plan.sites, folder), sequence, **plan.sites.settings)
            )
        else:
            channels[name] = file_channel(
                find_files(step, folder), name, settings.genome, contig_lengths(loci, sequence)
            )
    return Predictor(sequence, base, checkpoint, channels), loci


def base_predictor(
    weights: Path, genome: Path, regions: Path, device: str | None = None
) -> tuple[Predictor, list[Locus]]:
    """The base model alone, and the loci of `regions`."""
    predictor = Predictor(Genome(genome), BaseModel.load(weights, pick_device(device or "auto")))
    return predictor, from_regions(regions, predictor.genome)
