"""Loci, channels and the shard store."""
