"""Readers of users' files. Contig names and coordinates are converted here and nowhere else."""
