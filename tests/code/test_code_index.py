"""Scanning a checkout, searching it, and memories that are tied to a symbol."""

import os
import sys

import pytest

from support.machine import wait_for
from zmem.code.index import CodeIndex
from zmem.setup.environment import install_grammars
from zmem.system.symbols import symbols_of

BILLING = '''import decimal


class Invoice:
    """A customer's bill."""

    @property
    def total(self):
        """Sum the lines, with tax."""
        # rounding is half even
        return sum(self.lines)


def render_pdf(invoice):
    return invoice.total
'''
SAMPLES = {
    "python": (BILLING, ["class Invoice 4", "method Invoice.total 8", "function render_pdf 14"]),
    "javascript": (
        "/** Adds. */\nexport const add = (a) => { function inner() {} };\nclass Cart { clear() {} }",
        ["function add 2", "class Cart 3", "method Cart.clear 3"],
    ),
    "typescript": (
        "interface Row {}\n// Adds.\nexport function add(a: Row): void {}",
        ["type Row 1", "function add 3"],
    ),
    "go": ("package a\ntype Cart struct{}\n// Adds.\nfunc (c *Cart) Add() {}", ["type Cart 2", "method Cart.Add 4"]),
    "rust": ("struct Cart;\nimpl<T> Cart<T> {\n /// Adds.\n fn add() {}\n}", ["type Cart 1", "method Cart.add 4"]),
    "java": ("class Cart {\n /** Adds. */\n @Override\n void add() {}\n}", ["class Cart 1", "method Cart.add 4"]),
    "c": (
        "#include <a.h>\n/* Adds. */\nchar *add(enum e s) {\n return 0;\n}\nint drop(void);\nstruct cart { int n; };",
        ["function add 3", "declaration drop 6", "class cart 7"],
    ),
    "cpp": (
        "namespace shop {\nclass Cart {\n void add();\n int size() { return 0; }\n};\n// Adds.\nvoid Cart::add() {}\n}",
        ["class Cart 2", "declaration Cart.add 3", "method Cart.size 4", "method Cart.add 7"],
    ),
    "csharp": ("namespace Shop {\nclass Cart {\n /// Adds.\n void Add() {}\n}}", ["class Cart 2", "method Cart.Add 4"]),
    "ruby": ("module Cart\n # Adds.\n def self.add\n  save\n end\nend", ["class Cart 1", "method Cart.add 3"]),
    "php": ("<?php\nclass Cart {\n /** Adds. */\n function add() {}\n}", ["class Cart 2", "method Cart.add 4"]),
    "kotlin": ("class Cart {\n /** Adds. */\n fun add() {}\n}\n", ["class Cart 1", "method Cart.add 3"]),
    "swift": (
        "struct Cart {\n /// Adds.\n func add() {}\n}\nextension Cart {\n func drop() {}\n}",
        ["class Cart 1", "method Cart.add 3", "method Cart.drop 6"],
    ),
    "css": ("/* Adds. */\n.cart > a { color: red }", ["rule .cart > a 2"]),
    "html": ('<main>\n<!-- Adds. -->\n<form class="a" id="cart"></form></main>', ["element #cart 3"]),
}


def write(machine, **files):
    for name, text in files.items():
        (machine.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.cwd / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def cited(machine, query):
    return [f"{row['path']}:{row['line']}" for row in machine.json("code", query)]


@pytest.mark.parametrize("language", SAMPLES)
def test_each_language_gives_its_symbols_and_their_docs(language):
    text, expected = SAMPLES[language]

    found = symbols_of(text, language)

    assert [f"{each.kind} {each.name} {each.line}" for each in found] == expected
    assert any(each.doc.startswith(("Adds.", "Sum the lines")) for each in found)


def test_a_doc_comment_reaches_across_a_blank_line_and_a_banner_does_not():
    text = "/*! Banner. */\n\nfunction a() {}\n\n/**\n * Sets a cookie.\n */\n\nres.b = function () {};"

    assert [each.doc for each in symbols_of(text, "javascript")] == ["", "Sets a cookie."]


def test_a_source_ranks_above_its_compiled_copy(machine):
    write(machine, **dict.fromkeys(("dist/a.js", "lib/a.ts"), "function compile() {}"))

    machine.run("scan")

    assert cited(machine, "compile") == ["lib/a.ts:1", "dist/a.js:1"]


def test_a_search_cites_symbols_headings_and_text_with_exact_names_first(machine):
    guide = "# Guide\n\n```\n# no heading\n```\n## Total total\nThe total of a total is a total.\n"
    write(machine, **{"src/billing.py": BILLING, "guide.md": guide, "Makefile": "\n\ndeploy:\n\trsync dist"})
    assert "zmem scan" in machine.run("code", "total", code=1).stderr

    machine.run("scan")

    assert cited(machine, "total")[:2] == ["src/billing.py:8", "guide.md:6"]
    assert [cited(machine, query)[0] for query in ("renderPdf", "half even rounding", "rsync")] == [
        "src/billing.py:14",
        "src/billing.py:8",
        "Makefile:3",
    ]
    assert machine.prompt("sum the invoice lines with tax") == ""
    assert machine.git("status", "--short", "--ignored").stdout.count("\n") == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_reads_the_same_however_it_was_saved(machine, encoding):
    write(machine, **{"a.py": BILLING.replace("tax", "Größe").replace("\n", "\r\n").encode(encoding)})

    machine.run("scan")

    assert cited(machine, "GRÖSSE") == ["a.py:8"]


def test_what_is_ignored_binary_secret_or_outside_is_not_indexed(machine):
    secret = "ghp_" + "a1B2" * 9
    hidden = ("build/a.txt", "sub/a.log", "notes/a.txt", ".env", "key.pem", "../outside.txt")
    write(machine, **dict.fromkeys((*hidden, "sub/keep.log"), "zebra"), **{"a.bin": b"zebra\0\1\2\3\xff"})
    write(machine, **{".gitignore": "build/\n*.log", "sub/.gitignore": "!keep.log", ".memignore": "/notes"})
    write(machine, **{"a.py": f'def login():\n    """Send {secret}."""\n    return "{secret}"'})
    if os.name != "nt":
        (machine.cwd / "link.txt").symlink_to(machine.home / "outside.txt")

    machine.run("scan")

    assert cited(machine, "zebra") == ["sub/keep.log:1"]
    (index,) = (machine.data / "code").glob("*.sqlite")
    assert b"a1b2a1b2" not in index.read_bytes().lower()


def test_a_rescan_reads_what_changed_and_drops_what_has_gone(machine):
    write(machine, **{f"m{n}.py": f"def task{n}(): pass" for n in range(160)})
    assert machine.json("scan")["passages"] == 160
    write(machine, **{"m1.py": "def renamed(): pass"})
    (machine.cwd / "m2.py").unlink()
    assert machine.json("code", "task1")[0]["changed"]

    assert machine.json("scan") == {"files": 159, "changed": 1, "removed": 1, "passages": 159}

    assert cited(machine, "renamed") == ["m1.py:1"] and "m2.py:1" not in cited(machine, "task2")
    machine.run("code", "renamed", cwd=machine.repo("other"), code=1)
    machine.run("scan", "--drop")
    machine.run("code", "renamed", code=1)


def test_embedding_follows_in_the_background_and_finds_by_meaning(machine):
    write(machine, **{"a.py": BILLING, "b.py": 'def park():\n    """Leave the automobile in a garage."""'})

    passages = machine.with_model().json("scan")["passages"]

    assert wait_for(lambda: machine.json("scan", "--status")["embedded"] == passages)
    assert cited(machine, "where does my car go")[0] == "b.py:1"


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("import decimal", "import decimal\n\n\ndef other():\n    pass", ""),
        ("return invoice.total", "return None", ""),
        ("sum(self.lines)", "max(self.lines)", "its symbol has changed"),
        ("sum(self.lines)\n", "sum(self.lines)\n        log()\n", "its symbol has changed"),
        ("total", "amount", "its symbol is gone"),
    ],
)
def test_a_memory_goes_stale_with_its_symbol_and_not_with_its_file(machine, old, new, note):
    write(machine, **{"src/billing.py": BILLING})
    machine.run("scan")
    key = machine.add("Totals round half even.", "--symbol", "total")
    assert machine.json("get", key)["source_ref"] == "symbol:src/billing.py#Invoice.total"

    write(machine, **{"src/billing.py": BILLING.replace(old, new)})

    store = machine.store()
    assert store.scope.staleness(store.get(key)) == note
    assert machine.json("recall", "totals round")[0]["stale"] == bool(note)


@pytest.mark.parametrize("configured", [False, True])
def test_a_scan_leaves_out_all_that_git_ignores_and_nested_worktrees(machine, configured):
    write(machine, **{"kept.py": "def quokka(): pass", ".git/info/exclude": "local.py"})
    machine.git("add", "-A")
    machine.git("commit", "-qm", "code")
    personal = machine.home / ("ignores" if configured else ".config/git/ignore")
    write(machine, **{str(personal): "private.*"})
    if configured:
        machine.git("config", "--global", "core.excludesFile", "~/ignores")
    machine.git("worktree", "add", "-q", "trees/one")

    for checkout in (machine.cwd, machine.cwd / "trees/one"):
        machine.cwd = checkout
        write(machine, **dict.fromkeys(("private.py", "local.py"), "def quokka(): return 1"))
        machine.run("scan")
        assert cited(machine, "quokka") == ["kept.py:1"]


def test_a_file_in_another_encoding_is_indexed_but_such_a_memignore_is_refused(machine, store):
    (machine.cwd / "price.py").write_bytes("# Größe\ndef rounded_total():\n    pass\n".encode("cp1252"))
    (machine.cwd / ".gitignore").write_bytes("# Größe\n*.log\n".encode("cp1252"))
    (machine.cwd / "run.log").write_text("started")
    CodeIndex(store).scan()
    assert cited(machine, "rounded_total")[0] == "price.py:2"
    assert CodeIndex(store).paths() == [".gitignore", "price.py"]

    (machine.cwd / ".memignore").write_text("price.py\n", "utf-16")
    assert ".memignore is not UTF-8" in machine.run("scan", code=1).stderr


@pytest.mark.parametrize("query", ["checkout", "Cart::checkout", "where is Basket defined", "how does add_item work"])
def test_a_definition_ranks_above_a_page_and_a_prototype(machine, query):
    page = "# checkout\nHow does add_item work, and where is Basket defined? See Cart::checkout.\n# add_item\nIt works."
    header = "class Cart { void checkout(); };\nint add_item();"
    source = "struct Basket {};\nvoid Cart::checkout() {}\nint add_item() { return 1; }"
    write(machine, **{"a.md": page, "a.h": header, "z.cpp": source})

    machine.run("scan")

    assert cited(machine, query)[0].startswith("z.cpp:")


def test_a_grammar_with_no_wheel_does_not_stop_the_others(tmp_path):
    offline_pip = [sys.executable, "-m", "pip", "install", "--no-index", "--dry-run"]
    told = []

    install_grammars(offline_pip, ["./absent.whl", "tree-sitter-c"], told.append)

    assert [line.split()[1] for line in told if "plain text" in line] == ["./absent.whl"]
