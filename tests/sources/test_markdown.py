"""The block parser finds what markdown-it-py finds."""

import random
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from zmem.sources.markdown import MAX_DEPTH, parse

ROOT = Path(__file__).parents[2]
KINDS = {
    "paragraph_open": "paragraph",
    "heading_open": "heading",
    "blockquote_open": "quote",
    "bullet_list_open": "list",
    "ordered_list_open": "list",
    "list_item_open": "item",
    "fence": "fence",
    "code_block": "code",
    "html_block": "html",
    "hr": "rule",
}
PREFIXES = ["", "", "", "", " ", "  ", "- ", "* ", "1. ", "2) ", "> ", "- - ", "> - ", "  - "]
TEXTS = ["", "", "text", "more text", "# Title", "###", "#tag", "```", "```sh", "~~~", "````", "``` `", "---", "==="]
TEXTS += ["***", "-", "1.", "<div>", "</div>", "<rules>", "<!-- a -->", "| a | b |"]


def ours(text):
    blocks = list(parse(text.split("\n")).walk())[1:]
    return [(each.kind, each.start, each.end if each.kind in ("paragraph", "heading") else None) for each in blocks]


def theirs(text):
    tokens = MarkdownIt("commonmark").disable("reference").parse(text + "\n")
    found = [(KINDS[token.type], *token.map) for token in tokens if token.type in KINDS]
    return [(kind, start, end if kind in ("paragraph", "heading") else None) for kind, start, end in found]


@pytest.mark.parametrize(
    "text",
    [
        "- a\n\n      code\n\n  more\n- b\n\n\n    inside",
        "\tcode\n\n-\ta\n\n\tb\n>\t\tcode",
        "> a\nlazy\n===\n\nTitle\n---\n    code",
        "text\n    goes on\n2. no list\n1. a list",
        "<!-- a\n\n# hidden\n-->\n# shown\n<pre>\n\n- x\n</pre>\ntext",
        "````md\n```\n# no heading\n```\n````\n10. a\n    - b\n   c",
        "-\n\n  a\n-     code",
    ],
)
def test_hard_cases(text):
    assert ours(text) == theirs(text)


def test_the_manual():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        assert ours(text) == theirs(text), page


def test_random_documents():
    chance = random.Random(1)
    for _ in range(3_000):
        text = "\n".join(chance.choice(PREFIXES) + chance.choice(TEXTS) for _ in range(chance.randint(1, 10)))
        assert ours(text) == theirs(text), text


def test_nesting_has_a_limit():
    assert len(list(parse(["> " * 50_000 + "deep"]).walk())) == MAX_DEPTH + 1
