"""Earlier names, kept until their callers have moved."""

from pathlib import Path

from zmem.hosts.catalog import host_named
from zmem.system.config import Config


def how_to_switch_off(host: str, config: Config, project: Path) -> str:
    return host_named(host).own_memory_switch(config, project)
