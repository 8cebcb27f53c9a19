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

    #: Whether splicing factors decide each tissue's usage. There is then an expression table, and no track or peak.
    regulated: bool = False
    held_out_tissues: tuple[str, ...] = ()

    base_models: int = 2
    base_training_steps: int = 1000

    # Copied into experiment.yaml.
    models: tuple[str, ...] = ("m1-s", "m2c", "m2d")
    shards: int = 2
    training: tuple[tuple[str, int | float], ...] = (("epochs", 2), ("batch_size", 128))
    zeroed_channels: tuple[str, ...] = ("junctions", "phylop", "rbp_count")  # each costs a pass over the test loci


SIZES = {
    "demo": SimulationSettings(),
    "tiny": SimulationSettings(
        genes_per_contig=(("chr1", 10), ("chr2", 18), ("chr3", 10), ("chr4", 16), ("chr11", 12)),
        median_intron_length=280,
        base_models=1,
        base_training_steps=300,
        models=("m1-s", "m2c"),
        training=(("epochs", 2), ("batch_size", 128)),
        zeroed_channels=(),
    ),
    # As in GTEx, there are 54 tissues and 13 of them are brain regions. No held-out tissue has a near copy.
    "tissues": SimulationSettings(
        genes_per_contig=(
            *((f"chr{number}", 40) for number in (1, 3, 5, 7, 9)),
            *((f"chr{number}", 160) for number in (2, 4, 6, 8, 10)),
            *((f"chr{number}", 40) for number in (11, 12)),
        ),
        median_intron_length=300,
        isoforms_per_intron=1.2,
        tissues=(*(f"brain_{number:02}" for number in range(1, 14)), *(f"organ{number:02}" for number in range(1, 42))),
        median_reads=100.0,
        regulated=True,
        held_out_tissues=tuple(f"organ{number}" for number in range(32, 42)),
        base_models=1,
        models=("m2e", "m2e-factors"),
        shards=1,
        training=(),
        zeroed_channels=(),
    ),
}
