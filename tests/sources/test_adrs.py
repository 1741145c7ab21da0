"""ADRs in the layouts that people write."""

import pytest

from zmem.model.errors import InvalidInput
from zmem.sources.records import folders
from zmem.sources.records.reading import parse


def adr(head, decision="Use Redis."):
    return parse(f"# Cache\n\n{head}\n\n## Decision\n\n{decision}\n", "adr/1.md", "decision")


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("Date: 2024-01-02 | Status: Rejected", "rejected"),
        ("> **Status**: Superseded", "superseded"),
        ("## 1. Status\nRejected", "rejected"),
        ("## Status\nAccepted\n\nDeprecated on 2024-05-01", "deprecated"),
        ("Status: Accepted, then deprecated in May", "deprecated"),
        ("## Status\n- 2024-02-01 Accepted\n- 2024-01-01 Proposed", "accepted"),
        ("## Status\nProposed\n\nSupersedes [2. Old](2.md)", "proposed"),
        ("## Status\n- [ ] Accepted\n- [x] Rejected", "rejected"),
        ("* Status: on hold", "proposed"),
        ("**State:** Rejected", "rejected"),
        ("- Stage: Draft", "proposed"),
        ("Memcached: rejected for its lack of sets", "accepted"),
        ("Status: Accepted\nMemcached: rejected", "accepted"),
        ("| Status | Date |\n|---|---|\n| Rejected | 2024-01-02 |", "rejected"),
        ("| Field | Value |\n|---|---|\n| **Status** | ✅ Accepted |", "accepted"),
        ("## Status\n| Date | Status |\n|-|-|\n| 2024-01-02 | Proposed |\n| 2024-02-02 | Accepted |", "accepted"),
        ("## Metadata\n- Status: Draft", "proposed"),
        ("> This ADR has been superseded by ADR-7.", "superseded"),
        ("## Context\n```\nStatus: rejected\n```", "accepted"),
    ],
)
def test_a_status_is_read_in_each_layout(head, status):
    assert adr(head).status == status


@pytest.mark.parametrize("head", ["Status: Not accepted", "## Status", "Status: ❌", "## Statut\nRejeté", "Status TBD"])
def test_a_status_that_cannot_be_read_is_reported(head):
    with pytest.raises(InvalidInput, match="is not a status"):
        adr(head)


def test_a_partly_superseded_decision_holds_and_says_so():
    record = adr("Status: Partly superseded by ADR-7")

    assert record.status == "accepted"
    assert record.memory.content.startswith("Cache (Partly superseded by ADR-7).")


def test_a_long_decision_is_taken_from_under_its_image_and_subheadings():
    record = adr("## Context\n" + "Long. " * 200, "![diagram](a.png)\n\n### Store\nUse Redis.\n\n## Risks\nFew.")

    assert record.memory.content == "Cache. Store: Use Redis. (adr/1.md)"


def test_adrs_are_found_where_adr_tools_and_custom_put_them(tmp_path):
    paths = ["design/log/1.md", "docs/architecture-decisions/2.md"]
    for path in paths:
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("# Cache\nUse Redis.")
    (tmp_path / ".adr-dir").write_bytes(b"\xef\xbb\xbfdesign/log\r\n")

    assert list(folders.listing(tmp_path.resolve())) == paths


@pytest.mark.parametrize("filler", ["\n", "*\n", "[", "_"])
def test_a_status_is_read_around_a_long_run_of_marks(filler):
    assert adr(f"## Status\nProposed x{filler * 20_000}x\n- [ ] Rejected\n\nAccepted").status == "accepted"


@pytest.mark.parametrize(("line", "status"), [("state: rejected", "rejected"), ("tags: deprecated", "accepted")])
def test_front_matter_may_give_the_status_under_another_key(line, status):
    assert parse(f"---\n{line}\n---\n# Cache\n\nUse Redis.\n", "adr/1.md", "decision").status == status
