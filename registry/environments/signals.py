from django.dispatch import Signal

release_published = Signal()
"""Sent with `release`, inside the transaction that creates it."""

release_deleted = Signal()
"""Sent with `release`, still whole, inside the transaction that makes it a tombstone."""

environment_quarantined = Signal()
"""Sent with `environment`, inside the transaction."""
