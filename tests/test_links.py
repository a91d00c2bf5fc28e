"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them."""
    tokens, names = parse(page), Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[index + 1].children)
            names[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{name}-{i}" if i else name for name, count in names.items() for i in range(count)}


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if url.fragment and target.suffix == ".md" and target.exists():
        return unquote(url.fragment) in anchors(target)
    return target.exists()


def broken_links(page):
    parts = [part for token in parse(page) for part in token.children or ()]
    links = [part.attrs.get("href") or part.attrs.get("src") for part in parts]
    return [link for link in links if link and not resolves(page, link)]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `x.y` flag\n```\n# Code\n[a](in_code.md)\n```\n"
        "[a](#the-xy-flag) [b](page.md#code) [c](gone.md) [d](https://example.com/gone)"
    )
    assert broken_links(page) == ["page.md#code", "gone.md"]
