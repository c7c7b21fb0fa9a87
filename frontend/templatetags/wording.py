"""Filters for the hub's own phrases and figures."""

import re

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from rlhub.text import format_size, printable

register = template.Library()
register.filter("size", format_size)


@register.filter
def prose(text: object) -> SafeString:
    """Messages put commands in backticks, for the terminal."""
    escaped = escape(printable(str(text)))
    return mark_safe(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escaped))


@register.filter
def figure(value: float) -> str:
    return f"{value:,.3f}".rstrip("0").rstrip(".") if abs(value) >= 0.001 else f"{value + 0:.2g}"
