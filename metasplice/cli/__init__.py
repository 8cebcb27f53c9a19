"""Typer commands: parse, call, print. Heavy imports stay inside the commands."""
