"""The command that moves a store between SQLite and PostgreSQL."""

from __future__ import annotations

from zmem.cli.commands import Args, Reply, command, option, status_reply
from zmem.cli.terminal import progress
from zmem.model.errors import NotFound, Refused
from zmem.store.store import Store, open_store
from zmem.system.config import Config
from zmem.transfer.migrate import migrate as copy_store


def _store_at(config: Config, place: str | None) -> Store:
    config = config.without("url")
    if place and "://" in place and not place.startswith("sqlite://"):
        return open_store(Config(config.env | {"ZMEM_DATABASE": place}).without("url"), embed=False)
    if place:
        config = Config(config.env | {"ZMEM_STORE": place.removeprefix("sqlite://")}, follow_move=False)
        config = config.without("url", "database", "backup_dir")  # or a new file is "rebuilt" from our backups
    return open_store(config, embed=False)


@command(
    "zmem migrate --to postgresql://zmem@db.example.com/zmem",
    option("--to", "a PostgreSQL address, or a SQLite file", required=True),
    option("--from", "the same (default: this store)", dest="source"),
    option("--namespace", "copy only this namespace, or `prefix*`; repeatable", action="append", default=[]),
)
def migrate(store: Store, args: Args) -> Reply:
    """Copy a store with its history, vectors, queue and tokens, and verify the copy. A rerun goes on where it was."""
    with _store_at(store.config, args.source) as source, _store_at(store.config, args.to) as target:
        places = [each.config.text("database") or each.config.store for each in (source, target)]
        if places[0] == places[1]:
            raise Refused("the source and the target are the same store")
        if not source.local().database.exists():
            raise NotFound(f"there is no store at {source.config.store}")
        counts = copy_store(
            source.local(), target.local(), list(map(store.project.resolve, args.namespace)), progress("migrating")
        )
    line = (
        "migrate: {memories} memories verified, {copied} of them copied now; {candidates} candidates, {tokens} tokens"
    )
    return status_reply(line.format(**counts) + "\nmigrate: the source is unchanged", counts)
