"""Backing up, restoring and tidying a hub's database and files."""
