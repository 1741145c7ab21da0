"""Checks of the server that the setting `url` names, and of the PostgreSQL that `database` names."""

from __future__ import annotations

from contextlib import closing

from zmem.model.errors import Forbidden, ZmemError
from zmem.model.findings import LEFT_OUT, Finding, failed, passed, skipped, warned
from zmem.setup.doctor.case import Case
from zmem.store.api import Api
from zmem.system import http

TIMEOUT = 5.0
NEW_TOKEN = "make a token on the server with `zmem token create NAME`, and record it with `zmem config token TOKEN`"


def check(case: Case) -> Finding:
    """Check that the server answers, and accepts the token."""
    config = case.config
    if not config.text("url"):
        return skipped("no url is set; memories are kept on this machine")
    if not case.slow:
        return LEFT_OUT
    try:
        api = Api.of(config)._replace(timeout=TIMEOUT)
    except (ZmemError, OSError) as error:
        return failed(f"the token cannot be read: {error}", "correct the mcp_token_file setting")
    try:
        host = http.host_of(api.url)
        api.call("GET", "store/count")
    except Forbidden as error:
        return failed(f"the token is refused by {error}" if api.token else "no token is set", NEW_TOKEN)
    except (ZmemError, OSError) as error:
        return failed(str(error), "start `zmem serve` there, or correct the url and ca_file settings")
    if api.url.lower().startswith("http:") and not http.is_loopback(api.url):
        return warned(f"{host} accepts the token, which travels unencrypted", "serve over TLS, and use an https url")
    return passed(f"{host} answers, and accepts the token", host=host)


def database(case: Case) -> Finding:
    """Check that PostgreSQL answers. The other checks of the store are about the local file, which is then unused."""
    if not case.config.text("database"):
        return skipped("no database is set; the store is a file")
    if not case.slow:
        return LEFT_OUT
    try:
        from zmem.storage.postgres import migrations
        from zmem.storage.postgres.connections import Connections

        with closing(Connections(case.config.text("database"))) as connections, connections.borrow() as db:
            return passed(f"PostgreSQL answers, and has format {migrations.steps_done(db)}")
    except ImportError:
        return skipped("this Python lacks psycopg; `zmem list` tries the database")
    except ZmemError as error:
        return failed(str(error), "start PostgreSQL, or correct the database setting")
