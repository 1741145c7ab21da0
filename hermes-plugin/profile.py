"""The environment of the Hermes profile that a session belongs to."""

from __future__ import annotations

import os


def profile_environment() -> dict[str, str]:
    """Return this process's environment, with the `ZMEM_` variables of the current profile.

    A gateway that serves several profiles keeps each one's .env out of `os.environ`, which may hold another's values.
    """
    try:
        from agent.secret_scope import current_secret_scope, get_secret, is_multiplex_active
    except ImportError:  # outside Hermes
        return dict(os.environ)
    env = dict(os.environ)
    names = {name for name in (*env, *(current_secret_scope() or ())) if name.startswith("ZMEM_")}
    for name in names | {"ZMEM_URL"}:  # always at least one, so that Hermes can refuse a session with no profile
        value = get_secret(name)
        if value is not None:
            env[name] = value
        elif is_multiplex_active():
            env.pop(name, None)
    return env
