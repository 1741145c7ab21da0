"""What setup offers beyond installing. Each offer is a row of `OFFERS`, and one screen shows all that apply."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Callable, NamedTuple

from zmem.episodes import finding, repeats
from zmem.hosts.catalog import NAMES, all_hosts
from zmem.hosts.common.host import Host, ToolServer
from zmem.llm.routing import CLIS
from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.memory import GLOBAL
from zmem.model.progress import Progress, Warn
from zmem.setup import permissions, registration
from zmem.store.store import open_store
from zmem.system.config import Config
from zmem.system.files import touch_private

# Shows a title, and labels with their defaults. It returns which are on, or None if no one is there to answer.
Choose = Callable[[str, Sequence[tuple[str, bool]]], "list[bool] | None"]

REPEATS_SHOWN = 5


class Situation(NamedTuple):
    """What the offers know of this run of setup."""

    config: Config
    answered: Path  # the folder with an empty file for each offer that the user has answered
    served: Sequence[Host]  # the registered hosts that ask permission for zmem's tools
    choose: Choose | None  # None with --yes
    progress: Callable[[str], Progress]
    warn: Warn


class Offer(NamedTuple):
    """One line of the screen. Its actions return what to tell the user, which includes how to take them back."""

    name: str
    label: Callable[[Situation], str]  # empty where the offer does not apply
    accept: Callable[[Situation], list[str]]
    is_on: Callable[[Situation], bool] = lambda _: False
    withdraw: Callable[[Situation], list[str]] = lambda _: []
    suggested: bool = False  # it is ticked the first time that it is shown
    with_yes: bool = False  # --yes accepts it
    if_unasked: str = ""  # what to say if it stays off because no one was asked


def make_offers(situation: Situation) -> tuple[bool, list[str]]:
    """Show the offers and carry out the answers. Return whether all of that worked, and what to tell the user."""
    labels = {offer: label for offer in OFFERS if (label := offer.label(situation))}
    if not labels:
        return True, []
    were_on = {offer: offer.is_on(situation) for offer in labels}
    if situation.choose:
        rows = [(label, were_on[offer] or _is_suggested(offer, situation)) for offer, label in labels.items()]
        answers = situation.choose("zmem can also:", rows)
    else:
        answers = None
    ok, lines = True, []
    for index, offer in enumerate(labels):
        if answers is not None:
            wanted = answers[index]
            touch_private(situation.answered / offer.name)
        else:
            wanted = were_on[offer] or (offer.with_yes and not situation.choose)
        try:
            if wanted and not were_on[offer]:
                lines += offer.accept(situation)
            elif were_on[offer] and not wanted:
                lines += offer.withdraw(situation)
            elif not wanted and answers is None and offer.if_unasked:
                lines.append(offer.if_unasked)
        except (ZmemError, OSError) as error:
            ok = False
            lines.append(f"not changed: {labels[offer]}: {error}")
    return ok, lines


def _is_suggested(offer: Offer, situation: Situation) -> bool:
    """Return whether an offer that is off starts ticked. One that the user has answered before does not."""
    return offer.suggested and not (situation.answered / offer.name).exists()


# Saving and recalling without a prompt


def _servers(situation: Situation) -> list[tuple[Host, ToolServer]]:
    return [(host, host.plugin.server) for host in situation.served if host.plugin.server]


def _saving_label(situation: Situation) -> str:
    titles = " and ".join(host.title for host in situation.served)
    return f"Let {titles} save and recall memories without asking" if titles else ""


def _is_saving_allowed(situation: Situation) -> bool:
    return all(permissions.are_granted(server, situation.config) for _, server in _servers(situation))


def _allow_saving(situation: Situation) -> list[str]:
    lines = []
    for host, server in _servers(situation):
        permissions.grant(server, situation.config)
        lines.append(
            f"{host.name}: may call zmem's {', '.join(permissions.ALLOWED_TOOLS)} without asking, by rules in "
            f"{server.settings(situation.config)}. To take that back, untick it in `zmem setup`, or uninstall"
        )
    return lines


def _forbid_saving(situation: Situation) -> list[str]:
    revoked = [host for host, server in _servers(situation) if permissions.revoke(server, situation.config)]
    return [f"{host.name}: asks again before it saves or recalls" for host in revoked]


# Following rule files


def _start_following(situation: Situation) -> list[str]:
    situation.config.save("follow_notes", True)
    return ["rule files and the agents' own memories are followed; `zmem config follow_notes off` stops that"]


def _stop_following(situation: Situation) -> list[str]:
    situation.config.save("follow_notes", None)
    return ["only the files that you name to `zmem import` are followed; the notes that were read stay"]


# Corrections from past sessions


def _repeats_label(situation: Situation) -> str:
    if situation.choose and finding.everywhere(situation.config, list(NAMES), lambda _: None):
        return "Look through past sessions now, on this machine, for corrections that you have repeated"
    return ""


def _offer_repeats(situation: Situation) -> list[str]:
    """Show the corrections that the user has repeated most, and save those that they tick."""
    with open_store(situation.config, warn=situation.warn) as store:
        found = repeats.most_repeated(store, REPEATS_SHOWN, situation.progress("reading past sessions"))
        if not (found and situation.choose):
            return ["no correction was repeated in past sessions; `zmem mine-history` lists the single ones"]
        rows = [(f"{each.text} ({each.sessions} sessions; for {_reach(each.namespace)})", False) for each in found]
        ticked = situation.choose("You have said these more than once. Tick those to remember:", rows) or []
        saved = [(repeats.save(store, each), each) for each, is_ticked in zip(found, ticked) if is_ticked]
    return [f'remembered "{each.text}"; `zmem supersede {id[:8]}` takes it back' for id, each in saved]


def _reach(namespace: str) -> str:
    return "every project" if namespace == GLOBAL else namespace.removeprefix("project:")


# Keeping past sessions


def _history_label(situation: Situation) -> str:
    return "Keep a searchable copy of your sessions on this machine, since agents delete theirs"


def _start_keeping(situation: Situation) -> list[str]:
    situation.config.save("history_import", True)
    return [
        "past sessions are copied after your agent's next turn, or now with `zmem history import`; "
        "`zmem config history_import off` stops that"
    ]


def _stop_keeping(situation: Situation) -> list[str]:
    situation.config.save("history_import", None)
    return ["sessions are no longer copied; `zmem purge --episode ID` erases one that was"]


# Dreaming


def _own_program(config: Config) -> str:
    """Return the name of the first agent on the PATH that zmem can use as a language model, or an empty string."""
    return next(
        (host.name for host in all_hosts() if host.name in CLIS and registration.is_installed(host, config)), ""
    )


def _reader(config: Config) -> str:
    """Return the words for what would read the sessions. A model that the user has set up comes first."""
    if config.text("llm_mode") != "off" and config.text("llm_cloud_provider") not in CLIS:
        return "the language model that you set up"
    if config.text("llm_mode") != "off":
        return f"your own `{config.text('llm_cloud_provider')}`"
    return f"your own `{program}`" if (program := _own_program(config)) else ""


def _dream_label(situation: Situation) -> str:
    reader = _reader(situation.config)
    return f"Let {reader} read sessions as they finish, and save what was missed (spends your quota)" if reader else ""


def _start_dreaming(situation: Situation) -> list[str]:
    config = situation.config
    reader = _reader(config)
    settings: dict[str, object] = dict.fromkeys(("history_import", "dream_auto", "dream_accept_verified"), True)
    settings["dream_since"] = clock.now()  # reading all the past at once could use up a quota
    if config.text("llm_mode") == "off":
        settings |= {"llm_mode": "cloud", "llm_cloud_provider": _own_program(config)}
    config.save_in(config.file, settings)
    return [
        f"zmem keeps a copy of your sessions, and {reader} reads those that finish from now on. "
        "`zmem config dream_auto off` stops the reading, and `zmem config history_import off` the copies"
    ]


def _stop_dreaming(situation: Situation) -> list[str]:
    situation.config.save("dream_auto", None)
    return ["finished sessions are no longer read; `zmem config history_import off` stops copying them too"]


OFFERS = (
    Offer(
        "saving",
        _saving_label,
        _allow_saving,
        _is_saving_allowed,
        _forbid_saving,
        suggested=True,
        with_yes=True,
        if_unasked="your agent will ask before each save; `zmem setup --yes` lets it save and recall without asking",
    ),
    Offer("repeats", _repeats_label, _offer_repeats, suggested=True),
    Offer(
        "history",
        _history_label,
        _start_keeping,
        lambda situation: situation.config.flag("history_import"),
        _stop_keeping,
        suggested=True,
        if_unasked="agents delete old sessions; `zmem config history_import on` keeps a searchable copy",
    ),
    Offer(
        "dream",
        _dream_label,
        _start_dreaming,
        lambda situation: situation.config.flag("dream_auto"),
        _stop_dreaming,
        if_unasked="no model reads finished sessions; `zmem setup` at a terminal, without --yes, offers that",
    ),
    Offer(
        "following",
        lambda _: "Share CLAUDE.md, AGENTS.md, Cursor's rules and each agent's own memory among your agents",
        _start_following,
        lambda situation: situation.config.flag("follow_notes"),
        _stop_following,
        suggested=True,
    ),
)
