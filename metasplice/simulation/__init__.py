"""A seeded genome with known truth, written as the ordinary files of an experiment."""

from metasplice.simulation.experiment import simulate
from metasplice.simulation.settings import SIZES, SimulationSettings

__all__ = ["SIZES", "SimulationSettings", "simulate"]
