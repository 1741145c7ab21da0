"""A real PostgreSQL with pgvector, on loopback."""

import os
import socket
import subprocess
import uuid

import psycopg

from support.parts import conda_program

PASSWORD = "made-up-" + "pw4711"
# PostgreSQL refuses root. In a user namespace it has another id, and still the same access to files.
NOT_AS_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"] if hasattr(os, "geteuid") and not os.geteuid() else []


class Postgres:
    def __init__(self, folder, *settings):
        self.programs, self.folder = conda_program("postgres", "pg_ctl").parent, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = (f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *settings)
        self.settings = " ".join(f"-c {each}" for each in settings)
        if not (folder / "db").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "password").write_text(PASSWORD)
            options = ["-U", "zmem", "-A", "password", f"--pwfile={folder / 'password'}", "-E", "UTF8", "--no-locale"]
            self._run("initdb", *options, "--no-sync")
        self.start()

    def _run(self, program, *args):
        command = [*NOT_AS_ROOT, self.programs / program, "-D", self.folder / "db", *args]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]})

    def start(self):
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "-o", self.settings, "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-w", "-m", mode, "stop")

    close = stop

    def url(self, name):
        return f"postgresql://zmem:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self, name=None):
        name = name or f"t{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)
