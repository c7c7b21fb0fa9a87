"""Contamination: held-out tasks that are also where a model could have trained on them."""
