from django.dispatch import Signal

release_published = Signal()
"""Sent with `release`, inside the transaction that creates it."""
