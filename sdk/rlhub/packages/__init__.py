"""Reading and making environment packages. Only `project.py` runs a package's code."""
