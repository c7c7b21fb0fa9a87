"""A README as HTML that is safe to show. Sanitising is the last step."""

import itertools
import posixpath
import re
from functools import partial
from urllib.parse import quote, unquote, urlsplit

import nh3
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import slugify
from markdown_it import MarkdownIt

from frontend.highlighting import CLASS_PREFIX, highlighted
from registry.environments.models import Release

MAX_RENDERED_CHARACTERS = 100_000
_ANCHOR_PREFIX = "readme-"
_HEADINGS = [f"h{level}" for level in range(2, 7)]
_ATTRIBUTES = {**nh3.ALLOWED_ATTRIBUTES, **{tag: {"id"} for tag in _HEADINGS}, "span": {"class"}}
_SCROLLING = {tag: {"tabindex": "0"} for tag in ("pre", "table")}

_markdown = MarkdownIt(
    "commonmark", {"highlight": lambda code, language, _: highlighted(code, language)}
).enable(["table", "strikethrough"])


def render_readme(release: Release) -> SafeString:
    text = release.readme
    if len(text) > MAX_RENDERED_CHARACTERS:
        text = text[:MAX_RENDERED_CHARACTERS] + "\n\n*Cut short here; `rlhub pull` has the rest.*"
    tokens = _markdown.parse(text)
    for token, content in itertools.pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", slugify(content.content, allow_unicode=True))
    html = _markdown.renderer.render(tokens, _markdown.options, {})
    # The page has the only first-level heading, and an image that is not shown needs its words.
    html = re.sub(r"(?i)<(/?)h([1-5])\b", lambda tag: f"<{tag[1]}h{int(tag[2]) + 1}", html)
    html = re.sub(r"(?i)<img\b(?![^<>]{0,2000}\balt=[\"']?[^\"'\s>])", '<img alt="image"', html)
    return mark_safe(
        nh3.clean(
            html,
            tags=nh3.ALLOWED_TAGS - {"h1"},
            attributes=_ATTRIBUTES,
            attribute_filter=partial(_attribute, release),
            set_tag_attribute_values=_SCROLLING,
            link_rel="nofollow noopener noreferrer",
        )
    )


def _attribute(release: Release, tag: str, name: str, value: str) -> str | None:
    if name == "id":
        return _ANCHOR_PREFIX + value
    if name == "class":
        return value if re.fullmatch(rf"{CLASS_PREFIX}\w+", value) else None
    return _address(release, value, is_image=name == "src") if name in ("href", "src") else value


def _address(release: Release, address: str, *, is_image: bool) -> str | None:
    """A relative one names a file of the release. An image on another host is not fetched."""
    try:
        parts = urlsplit(address.strip())
    except ValueError:
        return None
    if parts.scheme or parts.netloc:
        return None if is_image else address
    if not parts.path:
        return None if is_image else f"#{_ANCHOR_PREFIX}{parts.fragment.lower()}"
    path = quote(posixpath.normpath(f"/{unquote(parts.path)}").lstrip("/"))
    view, line = "raw" if is_image else "files", parts.fragment and f"#{parts.fragment}"
    page = release.environment.get_absolute_url()
    return f"{page}/{view}/{path}".rstrip("/") + f"?version={quote(release.version)}{line}"
