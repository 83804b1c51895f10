"""Checking a rerun against the record of a study."""
