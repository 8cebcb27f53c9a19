"""The base ensemble and MetaSpliceModel. Needs only torch and numpy."""
