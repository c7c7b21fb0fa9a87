from django.dispatch import Signal

build_passed = Signal()
"""With `build`, inside the transaction that records its verdict."""
