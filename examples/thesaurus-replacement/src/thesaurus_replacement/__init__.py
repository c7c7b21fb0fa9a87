"""Restore a sentence whose words were swapped for synonyms."""

from thesaurus_replacement.environment import load_environment

__all__ = ["load_environment"]
