"""Commands that save, change and retire memories."""

from __future__ import annotations

from typing import Any

from zmem.cli.commands import (
    CAPTURE_MODE,
    ID,
    Args,
    Argument,
    Reply,
    command,
    either,
    flag,
    given,
    option,
    status_reply,
    with_capture_mode,
)
from zmem.cli.terminal import text_or_stdin
from zmem.maintenance.former_namespaces import notice_changed_remote
from zmem.model.errors import Refused
from zmem.model.fields import EDITABLE, FIELDS, Field
from zmem.model.memory import GLOBAL
from zmem.session import saving
from zmem.session.opening import pin_warnings
from zmem.store import serializers
from zmem.store.store import Store


def option_for(field: Field) -> Argument:
    """Describe the option that sets one of a memory's fields."""
    settings: dict[str, Any] = {"dest": field.name}
    if field.metavar:
        settings["metavar"] = field.metavar
    if field.kind == "choice":
        settings |= {"choices": field.choices, "type": str.lower}
    elif field.kind in ("list", "tags"):
        settings["action"] = "append"
    elif field.kind == "fraction":
        settings["type"] = float
    elif field.kind == "switch":
        settings |= {"action": "store_const", "const": True}
    return option(field.flags, field.help, **settings)


LISTS = tuple(field for field in FIELDS if field.kind == "list" and field.flags)
FIELD_OPTIONS = (
    *(option_for(field) for field in FIELDS if field.flags),
    option(
        "--global", f"for every project: the namespace {GLOBAL}", action="store_const", const=GLOBAL, dest="namespace"
    ),
    option("--symbol", "it goes stale when this function or class changes: NAME once scanned, or PATH#NAME"),
    option("--reason", "why the earlier version gives way", default=""),
)


def _fields(store: Store, args: Args) -> dict[str, Any]:
    """Return the fields of a memory that the options give."""
    if args.symbol:
        from zmem.code.index import CodeIndex

        args.source_ref = CodeIndex(store).reference(args.symbol)
    return {name: getattr(args, name) for name in EDITABLE if getattr(args, name, None) is not None}


def _with_terminal_signal(store: Store, fields: dict[str, Any], replaces: str | None) -> dict[str, Any]:
    """Return the fields with the signal `user` if a person typed the text, unless a signal is given or inherited."""
    if store.config.env.get("ZMEM_AT_TERMINAL") and (replaces is None or store.get(replaces).signal == "none"):
        return {"signal": "user"} | fields
    return fields


@command(
    'zmem add "Use pnpm here, never npm" --signal user --cue "add a dependency" --cue "the lockfile changed"',
    *either("content", "--content", "the memory; `-` reads it from standard input"),
    *FIELD_OPTIONS,
    option("--replaces", "supersede this memory in the same step, and inherit its fields", metavar="ID"),
    flag("--record", "write it as a file in the repository (default type: decision; default signal: user)"),
    CAPTURE_MODE,
)
def add(store: Store, args: Args) -> Reply:
    """Save a memory. A near match is kept beside it, and named."""
    store = with_capture_mode(store, args)
    content, fields = text_or_stdin(given(args, "content")), _fields(store, args)
    fields = _with_terminal_signal(store, fields, args.replaces)
    saved = saving.save(store, content, fields, record=args.record, replaces=args.replaces, reason=args.reason)
    store.warn(*dict.fromkeys(serializers.advice(saved) + pin_warnings(store, saved.memory)))
    notice_changed_remote(store.local())
    namespace = store.project.namespace if saved.memory.record else saved.memory.namespace
    if not namespace.startswith(("project:", "user:")):
        store.warn(f"{namespace} is no project's namespace; this one's is {store.project.namespace}")
    if faults := store.config.faults():
        store.warn(f"{faults[0]}. Hooks capture and inject nothing until that is corrected")
    elif namespace != GLOBAL and not store.is_on(None if namespace == store.namespace_aliases()[0] else namespace):
        store.warn("memory is off for this project, so nothing is injected here until `zmem on`")
    lines = [serializers.status_line(saved, store.config.number("dedup_threshold")), *serializers.relations(saved)]
    return status_reply("\n".join(lines), serializers.outcome(saved))


@command(
    'zmem edit 3fa85f64 "The queue is NATS" --reason "moved off RabbitMQ"',
    option("id", "a memory's id, or its first characters"),
    *either("content", "--content", "the new text; `-` reads it from standard input"),
    *FIELD_OPTIONS,
    option("--unpin", "undo --pin", action="store_const", const=False, dest="pinned"),
    option("--no-guard", "undo --guard", action="store_const", const=False, dest="guard"),
    *(flag(f"--clear-{each.name}", f"drop its {each.name}; without this, {each.flags} adds to them") for each in LISTS),
    option("--clear-headline", "drop its written headline", action="store_const", const="", dest="headline"),
    option("--clear-valid-until", "drop its end date", action="store_const", const="", dest="valid_until"),
    CAPTURE_MODE,
)
def edit(store: Store, args: Args) -> Reply:
    """Change a memory. New text makes a new version, and the old one stays in history."""
    store = with_capture_mode(store, args)
    old, fields = store.get(args.id), _fields(store, args)
    content = None if args.content is None and args.content_flag is None else text_or_stdin(given(args, "content"))
    for field in LISTS:
        if getattr(args, f"clear_{field.name}"):
            fields.setdefault(field.name, ())
        elif field.name in fields:
            fields[field.name] = (*getattr(old, field.name), *fields[field.name])
    if content is None and not fields:
        raise Refused("give the new text, or a field to change; see `zmem edit --help`")
    if content is not None:
        fields = _with_terminal_signal(store, fields, old.id)
    saved = saving.edit(store, old.id, content, fields, reason=args.reason)
    memory = saved.memory
    store.warn(*saved.warnings, *pin_warnings(store, memory))
    if memory.held and memory.id != old.id:
        return status_reply(f"{memory.id} is held for review", serializers.summary(memory))
    return status_reply(
        f"updated {old.id}" if memory.id == old.id else f"{memory.id} replaces {old.short_id}",
        serializers.summary(memory),
    )


@command(
    'zmem supersede 3fa85f64 --reason "CI deploys now"',
    *ID,
    option("--reason", "why it no longer holds", default=""),
    flag("--undo", "bring a superseded memory back"),
)
def supersede(store: Store, args: Args) -> Reply:
    """Retire a memory. It leaves recall, and stays in history."""
    memory = store.get(given(args, "id"))
    if args.undo:
        return status_reply(f"{memory.id} is live again", serializers.summary(store.undo(memory.id)))
    if not memory.live:
        store.warn(f"it was already superseded on {(memory.superseded_at or '')[:10]}; the first reason stays")
    memory = saving.supersede(store, memory.id, args.reason)
    reason = f": {memory.supersede_reason}" if memory.supersede_reason else ""
    return status_reply(
        f"superseded {memory.id}{reason}", serializers.summary(memory) | {"supersede_reason": memory.supersede_reason}
    )
