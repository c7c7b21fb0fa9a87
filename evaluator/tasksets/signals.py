from django.dispatch import Signal

taskset_pushed = Signal()
"""With `taskset`, inside the transaction, for a new one or one with more to be compared with."""
