"""The site: views, templates and static files. It holds no business rules."""
