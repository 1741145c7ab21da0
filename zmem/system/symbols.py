"""Finds the functions, classes and methods in a source file, with tree-sitter."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from zmem.model.errors import Refused

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

_SCRIPT = """
    [(function_declaration) (generator_function_declaration)] @function (method_definition) @function
    (class_declaration) @class (variable_declarator value: [(arrow_function) (function_expression)]) @function
    (assignment_expression left: (member_expression) right: [(arrow_function) (function_expression)]) @function
"""
_TYPED = (
    _SCRIPT
    + """(abstract_class_declaration) @class (public_field_definition value: (arrow_function)) @function
    [(interface_declaration) (type_alias_declaration) (enum_declaration)] @type"""
)
GRAMMARS = {  # the wheel, its function, and what counts as a definition; a `scope` only lends its name
    "python": ("python", "language", "(function_definition) @function (class_definition) @class"),
    "javascript": ("javascript", "language", _SCRIPT + "(field_definition value: (arrow_function)) @function"),
    "typescript": ("typescript", "language_typescript", _TYPED),
    "tsx": ("typescript", "language_tsx", _TYPED),
    "go": ("go", "language", "[(function_declaration) (method_declaration)] @function (type_spec) @type"),
    "rust": (
        "rust",
        "language",
        "[(function_item) (function_signature_item) (macro_definition)] @function (impl_item) @scope "
        "[(struct_item) (enum_item) (trait_item) (type_item)] @type",
    ),
    "java": (
        "java",
        "language",
        "[(method_declaration) (constructor_declaration)] @function "
        "[(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)] @class",
    ),
    "css": ("css", "language", "[(rule_set) (keyframes_statement)] @rule"),
    "html": ("html", "language", '(element (start_tag (attribute (attribute_name) @_id (#eq? @_id "id")))) @element'),
}
SUFFIXES = {
    "python": ".py .pyi",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "go": ".go",
    "rust": ".rs",
    "java": ".java",
    "css": ".css",
    "html": ".html .htm",
}
LANGUAGES = {suffix: language for language, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
_WRAPPERS = (
    "decorated_definition",
    "export_statement",
    "lexical_declaration",
    "variable_declaration",
    "expression_statement",
)
_ABOVE = ("//", "/*", "*", "<!--", "@", "#")  # comments and attributes, which belong to what follows them


class Symbol(NamedTuple):
    name: str  # with those of the classes around it
    kind: str
    line: int  # lines count from 1; this is where its name stands
    first: int  # with its decorators
    last: int
    signature: str
    doc: str
    top: int  # with the comment above it


@cache
def _grammar(language: str) -> tuple[Language, Query]:
    """Return a language's grammar and the query that finds its definitions."""
    wheel, function, definitions = GRAMMARS[language]
    try:
        from tree_sitter import Language, Query

        grammar = Language(getattr(import_module(f"tree_sitter_{wheel}"), function)())
    except ModuleNotFoundError as error:
        raise Refused(f"this Python lacks {error.name}; run `zmem setup`, with Python 3.11 or later") from error
    return grammar, Query(grammar, definitions)


def symbols_of(text: str, language: str) -> list[Symbol]:
    """Return the definitions in a source text, in their order. One inside a function is part of that function."""
    grammar, query = _grammar(language)
    from tree_sitter import Parser, QueryCursor

    source, lines = text.encode(), text.split("\n")
    captured = QueryCursor(query).captures(Parser(grammar).parse(source).root_node)
    nodes = sorted(
        ((n.start_byte, kind, n) for kind in captured if kind != "_id" for n in captured[kind]), key=lambda e: e[:2]
    )
    found: list[Symbol] = []
    around: list[tuple[int, str, str]] = []  # where each ends, its name and its kind
    for start, kind, node in nodes:
        while around and around[-1][0] <= start:
            around.pop()
        if around and around[-1][2] == "function":
            continue
        owner = around[-1][1] if around and kind not in ("element", "rule") else _receiver(node)
        name = ".".join(filter(None, (owner, _name(node, kind))))[:300]
        around.append((node.end_byte, name, kind))
        if kind != "scope":
            found.append(_symbol(node, name, "method" if owner and kind == "function" else kind, source, lines))
    return found


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _name(node: Node, kind: str) -> str:
    """Return a definition's own name: an identifier, a CSS selector, or an HTML element's `#id`."""
    if kind == "element":
        for attribute in node.children[0].children:
            if attribute.child_count and _text(attribute.child(0)) == "id":
                return "#" + _text(attribute.children[-1]).strip("\"'")
        return "#"
    if kind == "rule":
        return " ".join(_text(node).partition("{")[0].split())
    named = next(filter(None, map(node.child_by_field_name, ("name", "property", "left", "type"))), None)
    return _text(named).partition("<")[0].replace(".prototype.", ".").removeprefix("module.").removeprefix("exports.")


def _receiver(node: Node) -> str:
    """Return the type that a Go method belongs to, or nothing for any other node."""
    receiver = _text(node.child_by_field_name("receiver")) if node.type == "method_declaration" else ""
    return receiver.partition("[")[0].strip("()").rpartition(" ")[2].lstrip("*")


def _symbol(node: Node, name: str, kind: str, source: bytes, lines: list[str]) -> Symbol:
    """Return the `Symbol` for a definition, with its signature and the comment or docstring that describes it."""
    value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
    body = value.child_by_field_name("body")
    head = source[node.start_byte : min(body.start_byte if body else node.end_byte, node.start_byte + 600)]
    signature = head.decode(errors="replace")
    whole = node
    while whole.parent and whole.parent.type in _WRAPPERS:
        whole = whole.parent
    first = top = whole.start_point[0]
    marks = _ABOVE[:-1] if kind in ("rule", "element") else _ABOVE
    spaced = top > 1 and not lines[top - 1].strip() and lines[top - 2].rstrip().endswith("*/")
    if spaced:
        top -= 1
    while top and lines[top - 1].lstrip().startswith(marks):
        top -= 1
    if spaced and not lines[top].lstrip().startswith("/**"):  # only a doc comment reaches across a blank line
        top = first
    doc = "\n".join(line.strip().strip("/*#!<>- ") for line in lines[top:first])
    opening = body.named_child(0) if body and body.named_child_count else None
    if opening and node.type.endswith("_definition") and _text(opening)[:4].lstrip("rRuU").startswith(('"', "'")):
        doc += "\n" + _text(opening).lstrip("rRuU").strip("\"'")
    line = (node.child_by_field_name("name") or node).start_point[0]
    signature = " ".join((signature if body else signature.partition("\n")[0]).split())
    return Symbol(name, kind, line + 1, first + 1, node.end_point[0] + 1, signature, doc.strip(), top + 1)
