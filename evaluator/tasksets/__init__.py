"""Versioned, immutable sets of tasks, public or held-out."""
