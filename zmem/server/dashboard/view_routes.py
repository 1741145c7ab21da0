"""The routes of the dashboard's views that any token may use. Each shows only what the token reaches."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from zmem.episodes.episode_store import EpisodeStore
from zmem.hosts.catalog import NAMES
from zmem.model.events import ToolCall
from zmem.model.text import storable
from zmem.server.calls import OWNER, Body, Caller, Place, in_project, reply
from zmem.server.dashboard import learned, past_sessions
from zmem.session.decision_log import logged_for, with_content
from zmem.session.explaining import preview_call, preview_prompt
from zmem.session.handoff.listing import session_shown
from zmem.session.injection import explained
from zmem.session.report import findings, row_of
from zmem.session.timeline import Timeline, timelines
from zmem.store import serializers

REPORT_ROWS = 5  # of each section
router = APIRouter(prefix="/dashboard", include_in_schema=False)
Day = Annotated[str, Query(pattern=r"^(\d{4}-\d\d-\d\d)?$")]


class Kept(Body):
    kept: bool


class Trial(Body):
    kind: Literal["prompt", "command", "file"]
    text: str = Field(min_length=1, max_length=20_000)
    namespace: str


@router.get("/caller")
def caller(store: Caller) -> Response:
    """Return who is signed in: their project, and their rights. The owner is the user who ran `zmem ui`."""
    grant = store.grant or OWNER
    rights = {"owner": not store.grant, "admin": grant.admin, "read_only": grant.read_only}
    return reply({"project": store.project.namespace, "hosts": NAMES} | rights)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    """End the token that the link of `zmem ui` gave out. A named token is left alone, since agents use it too."""
    is_owner = request.state.grant is OWNER
    if is_owner:
        request.app.state.link.fixed.clear()
    return reply({"ended": is_owner})


@router.get("/projects")
def projects(store: Caller, episodes: bool = False) -> Response:
    """Return the namespaces that have memories, candidates or logged prompts, and with `episodes`, past sessions."""
    sizes = store.namespace_sizes()
    names = sorted(sizes, key=lambda name: -sizes[name])
    names += [item["namespace"] for item in store.candidates(None)]
    names += [event.namespace for event in logged_for(store)]
    if episodes:
        names += [episode.namespace for episode in EpisodeStore(store).listed()]
    return reply({"projects": [name for name in dict.fromkeys(names) if name and store.scope.reaches(name)]})


@router.get("/memories")
def with_id(store: Caller, id: str) -> Response:
    """Return the memory whose id starts so, as a list of one. For a search, it is no failure that there is none."""
    memory = store.find(id)
    return reply({"results": [serializers.whole(memory)] if memory else []})


@router.get("/learned")
def learned_lately(store: Caller, namespace: str | None = None) -> Response:
    return reply(learned.lately(store, namespace))


@router.put("/learned/{id}")
def keep(store: Caller, id: str, asked: Kept) -> Response:
    learned.set_kept(store, id, kept=asked.kept)
    return reply({"kept": asked.kept})


@router.post("/learned/{id}/undo")
def take_back(store: Caller, id: str) -> Response:
    restored = learned.take_back(store, id)
    return reply({"restored": restored.id if restored else None})


@router.get("/timelines")
def list_timelines(store: Caller, namespace: str | None = None, session: str | None = None) -> Response:
    """Return the logged sessions, and the events of the one that is asked for, or else of the latest."""
    found = timelines(store, store.aliases_or_all(namespace))
    keys = (session, store.scope.session_key(session or ""))  # a memory names its session without the token
    asked = [each for each in found if session and each.session in keys]
    chosen = next(iter(asked or found), Timeline("", []))
    events = [event._replace(memories=with_content(store, event.memories))._asdict() for event in chosen.events]
    summaries, is_missing = list(map(_summary, found)), bool(session) and not asked
    return reply({"sessions": summaries, "chosen": chosen.session, "missing": is_missing, "events": events})


def _summary(timeline: Timeline) -> dict[str, Any]:
    """Return a session's row in the list: its first prompt, its last moment, and what it cost."""
    events = timeline.events
    return {
        "session": timeline.session,
        "title": next((event.prompt for event in events if event.kind == "prompt"), ""),
        "namespace": events[0].namespace,
        "at": events[-1].at,
        "kinds": [event.kind for event in events],
        "chars": sum(event.chars for event in events),
    }


@router.post("/trial")
def trial(store: Caller, asked: Trial) -> Response:
    """Return what the hooks would now do with a prompt, a command or an edit in a new session. Record nothing."""
    namespace, text = store.namespace_aliases(asked.namespace)[0], storable(asked.text)
    if not store.is_on(namespace):
        return reply({"off": True, "stopped_by": [], "memories": []})
    store = in_project(store, namespace).warning_to(lambda _: None)
    if asked.kind == "prompt":
        context = preview_prompt(store, text)
        rows = [explained(hit) | {"content": hit.memory.content} for hit in context.hits]
        return reply({"stopped_by": [], "memories": rows, "text": context.text})
    folder = str(store.project.root)
    if asked.kind == "command":
        call = ToolCall("", command=text, folder=folder)
    else:
        call = ToolCall("", paths=(text,), edits=True, folder=folder)
    return reply(preview_call(store, call)._asdict())


@router.get("/report")
def short_report(store: Caller, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    """Return each section of `zmem report` with its totals and its first rows."""
    found, sections = findings(store, None, days), {}
    found["unused"].reverse()  # the oldest first: a new memory has had no chance to be used
    for name, section in found.items():
        rows = [row_of(name, each) for each in section[:REPORT_ROWS]]
        sections[name] = {"count": len(section), "times": sum(each.times for each in section), "rows": rows}
    return reply(sections)


@router.get("/sessions")
def find_sessions(
    store: Caller,
    q: str = "",
    namespace: str | None = None,
    host: str = "",
    since: Day = "",
    until: Day = "",
    page: Place = 0,
) -> Response:
    limits = past_sessions.Limits(host, since, until)
    return reply(past_sessions.find(store, q, store.aliases_or_all(namespace), limits, page))


@router.get("/sessions/{id}")
def show_session(store: Caller, id: str, first: Place = 1, limit: Place = 100) -> Response:
    """Return a session's turns, and for the owner of this machine its hand-off note."""
    return reply(session_shown(store, id, first, limit))
