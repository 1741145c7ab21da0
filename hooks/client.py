"""Hands a hook's payload to the daemon, or else runs the hook in this process. Its arguments are VERB and HOST.

The hooks that setup writes start here. This is transport only, and zmem/system/daemon_protocol.py describes it. Each
import costs a hook a millisecond or more, so it uses Python's C modules directly.
"""

import _json
import _socket
import sys

system = __import__("nt" if sys.platform == "win32" else "posix")  # `os` without its imports
MAX_INPUT = 32 << 20
DAEMON_SECONDS = 1.5


class Decoder:
    """What json's C scanner asks for."""

    strict, object_hook, object_pairs_hook = True, None, None
    parse_float, parse_int, parse_constant = float, int, float


def text(value):
    return value.decode(sys.getfilesystemencoding(), "surrogateescape") if isinstance(value, bytes) else value


def read_json(path):
    try:
        with open(path, "rb", buffering=0) as file:
            return dict(_json.make_scanner(Decoder)(file.read().decode().lstrip("\ufeff \r\n"), 0)[0])
    except Exception:  # zmem reads the file again, and says what is wrong with it
        return {}


def json_object(fields):
    """Return a JSON object, given its values as JSON."""
    return "{" + ",".join(f"{_json.encode_basestring_ascii(name)}:{value}" for name, value in fields.items()) + "}"


def find_daemon(env):
    """Return the daemon's address, for the usual cases of zmem/system/config.py."""
    home = env.get("USERPROFILE" if sys.platform == "win32" else "HOME", "")
    file, folder = env.get("ZMEM_STORE"), env.get("ZMEM_DATA") or env.get("CLAUDE_PLUGIN_OPTION_STOREDIRECTORY")
    if not (file or folder):
        recorded = read_json(f"{home}/.zmem/config.json")
        file, folder = recorded.get("store"), recorded.get("data")
    store = str(file or f"{folder or '~/.zmem'}/store.sqlite").replace("\\", "/")
    folder, _, name = (home + store[1:] if store.startswith("~/") else store).rpartition("/")
    return read_json(f"{folder or '.'}/run/{name}-daemon.json")


def ask(address, env, root, payload):
    """Return the daemon's output, or None if it has declined."""
    quoted = _json.encode_basestring_ascii
    fields = {
        "token": quoted(address["token"]),
        "argv": f"[{','.join(map(quoted, ['hook', *sys.argv[1:]]))}]",
        "env": json_object({name: quoted(value) for name, value in env.items()}),
        "cwd": quoted(system.getcwd()),
        "size": len(payload),
        "package": quoted(f"{root}zmem"),
    }
    connection = _socket.socket(_socket.AF_INET if "port" in address else _socket.AF_UNIX)
    try:
        connection.settimeout(DAEMON_SECONDS)
        connection.connect(("127.0.0.1", address["port"]) if "port" in address else address["path"])
        connection.sendall(f"{json_object(fields)}\n".encode() + payload)
        reply = b""
        while not reply.endswith(b"\n") and (chunk := connection.recv(1 << 16)):
            reply += chunk
        output = _json.make_scanner(Decoder)(reply.decode(), 0)[0].get("out")
        if output:
            connection.sendall(b"\n")  # only now do the memories count as given
        return output
    finally:
        connection.close()


def main():
    env = {text(name): text(value) for name, value in system.environ.items()}
    root, payload, launched = __file__[: -len("hooks/client.py")], sys.stdin.buffer.read(MAX_INPUT + 1), "1"
    address = {} if env.get("ZMEM_DAEMON") == "0" or len(payload) > MAX_INPUT else find_daemon(env)
    if "token" in address:
        try:
            if output := ask(address, env, root, payload):
                print(output, end="", flush=True)
                system._exit(0)
            launched = "asked"
        except (_socket.timeout, BlockingIOError):
            launched = "late"
        except Exception:  # nothing listens there, or the folder is gone: zmem sorts that out
            pass
    sys.path[0] = root
    from zmem.entry import run_hook

    run_hook(payload, launched)


main()
