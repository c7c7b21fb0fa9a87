"""What a held-out taskset's owner lets see its tasks."""
