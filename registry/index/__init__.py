"""Each owner's package index, as pip, uv and twine speak to one."""
