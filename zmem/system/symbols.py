"""Finds the functions, classes and methods in a source file, with tree-sitter."""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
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
_C_TYPES = """(union_specifier name: (_) @name body: (_)) @definition.class
    (preproc_function_def name: (_) @name) @definition.macro"""
# These use the tag query that comes with the grammar, and add what it leaves out. Kotlin's grammar has none.
# Their wheels do not exist for every platform, so they may be missing.
TAGGED = {
    "c": ("c", "language", _C_TYPES),
    "cpp": (
        "cpp",
        "language",
        _C_TYPES
        + """(function_declarator declarator: [(qualified_identifier) (destructor_name) (operator_name)] @name)
        @definition.function (alias_declaration name: (_) @name) @definition.type""",
    ),
    "csharp": ("c_sharp", "language", "(constructor_declaration name: (_) @name) @definition.method"),
    "ruby": ("ruby", "language", ""),
    "php": ("php", "language_php", "(enum_declaration name: (_) @name) @definition.class"),
    "kotlin": (
        "kotlin",
        "language",
        """(class_declaration name: (_) @name) @definition.class (object_declaration name: (_) @name) @definition.class
        (function_declaration name: (_) @name) @definition.function""",
    ),
    "swift": (
        "swift",
        "language",
        """(class_declaration name: (user_type) @name) @definition.scope
        (init_declaration "init" @name) @definition.method""",
    ),
}
_TAG_KINDS = {
    "definition.class": "class",
    "definition.module": "class",
    "definition.interface": "type",
    "definition.type": "type",
    "definition.function": "function",
    "definition.method": "function",
    "definition.macro": "function",
    "definition.scope": "scope",
}
DECLARATION = "declaration"  # the kind of a C or C++ prototype, whose definition is elsewhere
SUFFIXES = {
    "c": ".c",
    "cpp": ".h .cc .cpp .cxx .hh .hpp .hxx",  # a .h file may be either, and this grammar reads both
    "csharp": ".cs",
    "ruby": ".rb .rake",
    "php": ".php",
    "kotlin": ".kt .kts",
    "swift": ".swift",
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
    "template_declaration",
)
_ABOVE = ("//", "/*", "*", "<!--", "@", "#")  # comments and attributes, which belong to what follows them
_DIRECTIVE = re.compile(r"#(?:include|define|undef|pragma|if|ifdef|ifndef|else|endif)\b")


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
def is_parsed(language: str) -> bool:
    """Return whether a language is read by its symbols. One whose optional grammar is missing is plain text."""
    return language not in TAGGED or find_spec(f"tree_sitter_{TAGGED[language][0]}") is not None


@cache
def _grammar(language: str) -> tuple[Language, Query]:
    """Return a language's grammar and the query that finds its definitions."""
    wheel, function, definitions = (GRAMMARS | TAGGED)[language]
    try:
        from tree_sitter import Language, Query

        module = import_module(f"tree_sitter_{wheel}")
        grammar = Language(getattr(module, function)())
    except ModuleNotFoundError as error:
        raise Refused(f"this Python lacks {error.name}; run `zmem setup`, with Python 3.11 or later") from error
    tags = files(module) / "queries" / "tags.scm"
    if language in TAGGED and tags.is_file():
        definitions = f"{tags.read_text(encoding='utf-8')}\n{definitions}"
    return grammar, Query(grammar, definitions)


def symbols_of(text: str, language: str) -> list[Symbol]:
    """Return the definitions in a source text, in their order. One inside a function is part of that function."""
    grammar, query = _grammar(language)
    from tree_sitter import Parser, QueryCursor

    source, lines = text.encode(), text.split("\n")
    cursor, root = QueryCursor(query), Parser(grammar).parse(source).root_node
    if language in TAGGED:
        nodes = _tagged([captures for _, captures in cursor.matches(root)])
    else:
        captured = cursor.captures(root)
        nodes = [(node, kind, _name(node, kind)) for kind in captured if kind != "_id" for node in captured[kind]]
    found: list[Symbol] = []
    around: list[tuple[int, str, str]] = []  # where each ends, its name and its kind
    for node, kind, own_name in sorted(nodes, key=lambda each: (each[0].start_byte, each[1])):
        while around and around[-1][0] <= node.start_byte:
            around.pop()
        if around and around[-1][2] == "function":
            continue
        owner = around[-1][1] if around and kind not in ("element", "rule") else _receiver(node)
        name = ".".join(filter(None, (owner, own_name)))[:300]
        is_method = kind == "function" and bool(owner or (language in TAGGED and "." in own_name))
        if node.type != "type_definition":  # a C typedef does not own the struct that it names
            around.append((node.end_byte, name, kind))
        if kind != "scope":
            found.append(_symbol(node, name, "method" if is_method else kind, source, lines))
    return found


def _tagged(matches: list[dict[str, list[Node]]]) -> list[tuple[Node, str, str]]:
    """Return the node, kind and name of each definition among the matches of a tag query."""
    found: dict[int, tuple[Node, str, str]] = {}
    for captures in matches:
        tag = next((tag for tag in captures if tag in _TAG_KINDS), None)
        if not tag or "name" not in captures:
            continue
        named, kind = captures["name"][0], _TAG_KINDS[tag]
        node = _definition_around(named, captures[tag][0])
        is_mention = node.type.endswith("_specifier") and not node.child_by_field_name("body")  # `enum color c;`
        if is_mention or "namespace" in node.type:
            continue
        if captures[tag][0].type == "function_declarator" and node.type != "function_definition":
            kind = DECLARATION
        name = re.sub(r"<.*>(?=::|$)", "", _text(named)).replace("::", ".")
        if node.id not in found or len(name) > len(found[node.id][2]):  # `Cart::add` also matches as `add`
            found[node.id] = (node, kind, name)
    return list(found.values())


def _definition_around(named: Node, tagged: Node) -> Node:
    """Return the whole definition of a name. C's query tags less than that, and Swift's tags a method's class."""
    node = named.parent or tagged
    while node.parent and node != tagged and not node.type.endswith(("_declaration", "_specifier")):
        node = node.parent
    while node.parent and node.type.endswith("_declarator"):
        node = node.parent
    return node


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
    while top and lines[top - 1].lstrip().startswith(marks) and not _DIRECTIVE.match(lines[top - 1]):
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
