"""A note means what its file meant."""

import random

import pytest

from zmem.model.redaction import strip_private
from zmem.sources.note_text import MAX_NOTE
from zmem.sources.notes import notes_in


def texts(text, name="CLAUDE.md"):
    return [note.text for note in notes_in(text, name)]


@pytest.mark.parametrize("name", ["CLAUDE.md", "notes.txt"])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize(
    "lead", ["Never do any of the following.", "❌ **Never**", "DO NOT", "禁止：", "<forbidden>", "# Nie", "**Jamais**"]
)
def test_a_ban_stays_a_ban(lead, count, gap, name):
    notes = notes_in(lead + gap + "- Force-push to main\n" * count, name)
    word = lead.strip("<>#* ")

    assert sum(note.text.count("Force-push") for note in notes) == count
    for note in notes:
        assert word in note.text
        assert word in note.headline or "Force-push" not in note.headline


@pytest.mark.parametrize(
    "text",
    [
        "- ✅ Use `n ?? 0`\n- ❌ Use `n || 0`",
        "- [x] Login works\n- [ ] Refunds work",
        "- Symptom: it hangs\n- Fix: close the cursor",
        "- Mock the network\n- Except in smoke tests",
        "- Never:\n- Force-push",
        "- Force-push\n- Rebase main\n\nBoth are forbidden.",
        "Merge only when:\n- CI is green\n- QA agrees",
        "Bad:\n```html\n<!-- never do this -->\n<b>\n```",
        "privateKey: process.env.KEY!",
        "$password: String!",
        "Design token: color.primary.500",
    ],
)
def test_what_belongs_together_stays_as_written(text):
    assert texts(text) == [text]


@pytest.mark.parametrize(
    "body",
    [
        "**Symptom** It stops at 99%.\n\n**Cause** An open cursor.\n\n**Fix** Close it.",
        "### Symptom\nIt stops.\n\n### Fix\nClose the cursor.",
        "1. Bump the version\n2. Tag it\n3. Push the tag",
    ],
)
def test_a_fault_and_a_procedure_are_one_note(body):
    [note] = notes_in(f"## Export\n{body}\n", "notes.md")
    assert note.text == f"Export:\n{body}" and note.headline.startswith('About "Export"; mentions ')


def test_dated_entries_are_whole():
    text = "## 2024-05-01 - Keep sessions in Redis\n- It is fast\n- We have it\n### Context\nTwo servers.\n"
    old, new = notes_in(text + "## 2024-06-01 - Move sessions to cookies\nRedis is gone.", "log.md")
    assert (old.date, new.date) == ("2024-05-01", "2024-06-01")
    assert all(words in old.text for words in ("Keep sessions", "It is fast", "Two servers"))


def test_codex_s_notes_name_their_folder_and_lose_the_bookkeeping():
    text = (
        "# Task Group: api\nscope: tests\napplies_to: cwd=/src/api; reuse_rule=safe\n"
        "- Reset the database before tests\n"
        "## Task 1: fix it\n### keywords\n- db, tests\n# Task Group: web\napplies_to: cwd=/src/web\n\n- Use pnpm\n"
    )
    assert [(note.text, note.directory) for note in notes_in(text, "MEMORY.md")] == [
        ("api:\nReset the database before tests", "/src/api"),
        ("web:\nUse pnpm", "/src/web"),
    ]


@pytest.mark.parametrize("name", ["chatgpt.txt", "dump.md"])
def test_chatgpt_s_entry_is_one_note(name):
    text = "1. User lives in Oslo\nSaid so twice\nConfidence=high\n\n2. User has a dog\nConfidence=low\n"
    assert texts(text, name) == ["User lives in Oslo\nSaid so twice", "User has a dog"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Prefers tabs.\nIs learning Go.\n", "a.md"),
        ("Saved memories\nPrefers tabs.\nIs learning Go.\n", "a.txt"),
        ("1. [2024-05-01]. Prefers tabs.\n\n2. [2024-06-01]. Is learning Go.\n", "a.txt"),
        ("Here's what I remember about you:\n\n1. Prefers tabs.\n2. Is learning Go.\n", "a.md"),
        ("Done.\n\n```\n[2025-03] - Prefers tabs.\n[unknown] - Is learning Go.\n```\nThat is all.\n", "a.md"),
        ("\ufeff-\xa0Prefers\xa0tabs. \r\n\x1b[32m- Is learning Go.\x1b[0m\r\n", "a.md"),
        ("Prefers tabs.\n§\nIs learning Go.", "USER.md"),
    ],
)
def test_a_dump_gives_its_entries_and_none_of_the_chat(text, name):
    assert texts(text, name) == ["Prefers tabs.", "Is learning Go."]


def test_a_mention_of_the_private_tag_hides_nothing():
    rules = ["Wrap names in `<private>` tags.", "Never push to main."]
    assert texts("".join(f"- {rule}\n" for rule in rules)) == rules
    assert strip_private("`a`<private>`b` c</private>") == "`a`"


def test_a_comment_s_marks_in_code_hide_nothing():
    rules = ["A comment opens with `<!--` here", "Keep the header short", "A comment closes with `-->` there"]
    assert texts("".join(f"- {rule}\n" for rule in rules)) == rules


def test_each_rule_keeps_its_heading_whatever_else_changes():
    text = "# Backend\n- Use tabs\n# Frontend\n- Use two spaces\n"
    assert texts(text) == ["Backend:\nUse tabs", "Frontend:\nUse two spaces"]
    assert set(texts(text)) < set(texts(f"Be brief.\n\n{text}- Use Vite\n## Tests\nRun them.\n"))


def test_a_lead_and_a_status_reach_into_subsections():
    text = "---\nstatus: rejected\n---\n## Git\nNever do any of this.\n### On main\n- Rebase\n"
    assert texts(text)[-1] == "Git > On main:\nOverall status of this document: rejected\nNever do any of this.\nRebase"


@pytest.mark.parametrize(
    ("header", "globs"),
    [
        ("globs: legacy/**/*.py", ("legacy/**/*.py",)),
        ("paths:\n  - 'a/**'\n  - b/*.{ts,tsx}", ("a/**", "b/*.{ts,tsx}")),
        ("globs: *.ts, *.{c,h}\nalwaysApply: false", ("*.ts", "*.{c,h}")),
        ('applyTo: "a/**,b/**"', ("a/**", "b/**")),
        ("globs: a/**\nalwaysApply: true", ()),
    ],
)
def test_front_matter_gives_the_globs(header, globs):
    [note] = notes_in(f"---\n{header}\n---\n- Use tabs\n", "rule.mdc")
    assert (note.text, note.globs) == ("Use tabs", globs)


def test_tags_are_structure_and_a_generated_block_is_skipped():
    text = "## Never\n- Guess\n<git_rules>\n## Commits\n- Sign them\n</git_rules>\n"
    text += "<claude-mem-context>\n# Recent Activity\n\n| #1 | Read a file |\n</claude-mem-context>\n"
    assert texts(text) == ["Never:\nGuess", "git_rules > Commits:\nSign them"]


def test_a_table_of_contents_is_no_note_but_a_rule_in_a_heading_is():
    assert texts("## Table of contents\n- [Git](#git)\n## Never push to main\n") == ["Never push to main"]


def test_a_long_auto_memory_is_split():
    facts = [f"Fact {number} is about the export of invoices." for number in range(250)]
    notes = notes_in("---\ndescription: exports\ntype: project\n---\n" + "\n\n".join(facts), "exports.md")

    assert all(len(note.text.encode()) <= MAX_NOTE and note.cues == ("exports",) for note in notes)
    assert all(any(fact in note.text for note in notes) for fact in facts)


def test_no_word_of_a_random_document_is_lost_and_every_note_fits():
    chance = random.Random(1)
    marks = ["", "", "- ", "  - ", "1. ", "> ", "    ", "```\n", "\n", "\nLead:\n", "## Head\n", "<rules>\n", "| "]
    for _ in range(150):
        words = [[f"é{line}x{at}." for at in range(chance.choice([1, 5, 40, 400]))] for line in range(12)]
        notes = notes_in("\n".join(chance.choice(marks) + " ".join(line) for line in words), "a.md")

        assert all(len(note.text.encode()) <= MAX_NOTE and len(note.headline) <= 100 for note in notes)
        assert {word for line in words for word in line} <= {word for note in notes for word in note.text.split()}
