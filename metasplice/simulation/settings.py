"""How much to simulate. The biology's own constants stand beside the code that uses them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SimulationSettings:
    """The defaults are the demo's."""

    # Under the default splits, about half of these genes train, a third test and the rest validate.
    genes_per_contig: tuple[tuple[str, int], ...] = (
        *((f"chr{number}", 31) for number in (1, 3, 5, 7, 9)),
        *((f"chr{number}", 52) for number in (2, 4, 6, 8, 10)),
        *((f"chr{number}", 35) for number in (11, 12)),
    )
    median_intron_length: int = 450
    isoforms_per_intron: float = 0.9

    tissues: tuple[str, ...] = ("brain", "liver", "muscle")
    replicates: int = 2
    median_reads: float = 25.0  # on one junction of an expressed gene, in one sample

    base_models: int = 2
    base_training_steps: int = 1000

    # Copied into experiment.yaml.
    models: tuple[str, ...] = ("m1-s", "m2c", "m2d")
    shards: int = 2
    training: tuple[tuple[str, int | float], ...] = (("epochs", 2), ("batch_size", 128))


SIZES = {
    "demo": SimulationSettings(),
    "tiny": SimulationSettings(
        genes_per_contig=(("chr1", 10), ("chr2", 18), ("chr3", 10), ("chr4", 16), ("chr11", 12)),
        median_intron_length=280,
        base_models=1,
        base_training_steps=300,
        models=("m1-s", "m2c"),
        training=(("epochs", 2), ("batch_size", 128)),
    ),
}
