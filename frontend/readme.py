import nh3
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

MAX_RENDERED_CHARACTERS = 100_000

_markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def render_readme(text: str) -> SafeString:
    if len(text) > MAX_RENDERED_CHARACTERS:
        text = text[:MAX_RENDERED_CHARACTERS] + "\n\n*Cut short here; `rlhub pull` has the rest.*"
    return mark_safe(nh3.clean(_markdown.render(text), link_rel="nofollow noopener noreferrer"))
