"""Setup's one screen of questions: a row for each host that was found, and one for each of `OFFERS` that applies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Callable, NamedTuple

from zmem.episodes import finding, repeats
from zmem.hosts.catalog import NAMES, all_hosts, host_named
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
    served: Sequence[Host]  # the hosts that have zmem's tools, or may get them, and ask permission for them
    choose: Choose | None  # None with --yes
    progress: Callable[[str], Progress]
    warn: Warn


class Offer(NamedTuple):
    """One line of the screen. Its actions return what the user needs to know beyond its label."""

    name: str
    label: Callable[[Situation], str]  # empty where the offer does not apply
    accept: Callable[[Situation], list[str]]
    is_on: Callable[[Situation], bool] = lambda _: False
    withdraw: Callable[[Situation], list[str]] = lambda _: []
    is_partly_on: Callable[[Situation], bool] = lambda _: False
    suggested: bool = False  # it is ticked the first time that it is shown
    with_yes: bool = False  # --yes accepts it
    if_unasked: str = ""  # what to say if it stays off because no one was asked


class Answers(NamedTuple):
    """Which rows of the screen the user left ticked."""

    hosts: dict[str, bool]
    offers: dict[str, bool]


def ask(situation: Situation, hosts: Mapping[str, bool]) -> Answers | None:
    """Show the screen, and return the answers, or None if no one gave any.

    `hosts` says for each host to ask about whether zmem is registered with it.
    """
    if not situation.choose:
        return None
    labels = {offer: label for offer in OFFERS if (label := offer.label(situation))}
    rows = [
        (f"Use zmem in {host_named(name).title}", is_registered or _is_new(name, situation))
        for name, is_registered in hosts.items()
    ]
    rows += [(label, _starts_ticked(offer, situation)) for offer, label in labels.items()]
    ticks = situation.choose("Set up zmem:", rows)
    if ticks is None:
        return None
    offered = [offer.name for offer in labels]
    return Answers(dict(zip(hosts, ticks)), dict(zip(offered, ticks[len(hosts) :])))


def _is_new(name: str, situation: Situation) -> bool:
    """Return whether the user has never answered for a host or an offer."""
    return not (situation.answered / name).exists()


def _starts_ticked(offer: Offer, situation: Situation) -> bool:
    """Return whether an offer is on, or is suggested and has not been turned down before."""
    is_suggested = offer.suggested and _is_new(offer.name, situation)
    return offer.is_on(situation) or offer.is_partly_on(situation) or is_suggested


def carry_out(situation: Situation, answers: Answers | None) -> tuple[bool, list[str]]:
    """Switch each offer as it was answered. Return whether all of that worked, and what to tell the user."""
    ok, lines = True, []
    for offer in OFFERS:
        if label := offer.label(situation):
            try:
                lines += _switch(offer, situation, answers.offers.get(offer.name) if answers else None)
            except (ZmemError, OSError) as error:
                ok = False
                lines.append(f"not changed: {label}: {error}")
    if answers:
        # An offer that is ticked but could not apply yet, as for want of the packages, stays suggested.
        pending = {offer.name for offer in OFFERS if answers.offers.get(offer.name) and not offer.label(situation)}
        for name in {*answers.hosts, *answers.offers} - pending:
            touch_private(situation.answered / name)
    elif not any(situation.answered.glob("*")):
        lines.append("`zmem setup` at a terminal, without --yes, also offers to share rule files and to keep sessions")
    return ok, lines


def _switch(offer: Offer, situation: Situation, answer: bool | None) -> list[str]:
    """Carry out one answer, which is None if the user was not asked, and return what to tell the user."""
    is_on = offer.is_on(situation)
    if answer is False:
        return offer.withdraw(situation) if is_on or offer.is_partly_on(situation) else []
    if is_on:
        return []
    if answer or (offer.with_yes and not situation.choose):
        return offer.accept(situation)
    return [offer.if_unasked] if offer.if_unasked else []


# Saving and recalling without a prompt


def _servers(situation: Situation) -> list[tuple[Host, ToolServer]]:
    return [(host, host.plugin.server) for host in situation.served if host.plugin.server]


def _saving_label(situation: Situation) -> str:
    titles = " and ".join(host.title for host in situation.served)
    return f"Let {titles} save and recall memories without asking" if titles else ""


def _is_saving_allowed(situation: Situation) -> bool:
    return all(permissions.are_granted(server, situation.config) for _, server in _servers(situation))


def _is_saving_allowed_anywhere(situation: Situation) -> bool:
    return any(permissions.are_granted(server, situation.config) for _, server in _servers(situation))


def _allow_saving(situation: Situation) -> list[str]:
    lines = []
    for host, server in _servers(situation):
        if not permissions.are_granted(server, situation.config):
            permissions.grant(server, situation.config)
            lines.append(
                f"{host.name}: may save and recall without asking, by rules in {server.settings(situation.config)}"
            )
    return lines


def _forbid_saving(situation: Situation) -> list[str]:
    revoked = [host for host, server in _servers(situation) if permissions.revoke(server, situation.config)]
    return [f"{host.name}: asks again before it saves or recalls" for host in revoked]


# Following rule files


def _start_following(situation: Situation) -> list[str]:
    situation.config.save("follow_notes", True)
    return []


def _stop_following(situation: Situation) -> list[str]:
    situation.config.save("follow_notes", None)
    return ["only the files that you name to `zmem import` are followed; the notes from the others are retired"]


# Corrections from past sessions


def _repeats_label(situation: Situation) -> str:
    if situation.choose and finding.everywhere(situation.config, list(NAMES), lambda _: None):
        return "Look through past sessions, on this machine, for corrections that you have repeated"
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
    return []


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
        _is_saving_allowed_anywhere,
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
    ),
    Offer(
        "dream",
        _dream_label,
        _start_dreaming,
        lambda situation: situation.config.flag("dream_auto"),
        _stop_dreaming,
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
