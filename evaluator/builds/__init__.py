"""Builds of releases, and what checking them found."""
