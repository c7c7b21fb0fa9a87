"""Putting releases into a trainer's Python: one at a time, or a locked mix."""
