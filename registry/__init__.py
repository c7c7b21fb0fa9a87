"""Owners, environments and their releases: what is published, and who may see it."""
