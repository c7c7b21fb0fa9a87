"""Environments and their immutable releases."""
