"""Stored bytes, addressed by their SHA-256."""
