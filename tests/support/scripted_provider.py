"""An OpenAI-compatible server in the test's own process, which gives scripted answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Raw(NamedTuple):
    """A whole HTTP reply."""

    status: int
    body: Any
    headers: Any = ()


class ScriptedProvider:
    """It becomes the machine's local model, "scripted". `requests` holds the bodies that it was sent."""

    def __init__(self, machine):
        self.requests, self.paths, self.keys = [], [], []
        self._replies, self._lock = ["done"], threading.Lock()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body, headers = provider._reply(request, self.path, self.headers["Authorization"])
                raw = (body if isinstance(body, str) else json.dumps(body)).encode()
                try:
                    self.send_response(status)
                    for name, value in (dict(headers) | {"Content-Length": str(len(raw))}).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(raw)
                except OSError:
                    pass  # the client has given up

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        machine.env["ZMEM_LLM_MODE"] = "local"
        for side, model in (("LOCAL", "scripted"), ("CLOUD", "scripted-cloud")):
            settings = {"PROVIDER": "openai", "MODEL": model, "URL": self.url}
            machine.env |= {f"ZMEM_LLM_{side}_{name}": value for name, value in settings.items()}

    def answer(self, *replies):
        """Give these in turn, and the last one from then on.

        Each is a text, a JSON value, an HTTP status, a `Raw`, or a function from the request's body to one of those.
        """
        with self._lock:
            self._replies = list(replies)

    def _reply(self, request, path, key):
        with self._lock:
            self.requests.append(request)
            self.paths.append(path)
            self.keys.append(key)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        if type(reply) is int:
            return Raw(reply, {"error": {"message": "scripted failure"}}, {"Retry-After": "0"})
        text = reply if isinstance(reply, str) else json.dumps(reply)
        usage = {"prompt_tokens": len(json.dumps(request["messages"])) // 2, "completion_tokens": len(text) // 4 + 1}
        return Raw(200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}], "usage": usage})

    def close(self):
        self._server.shutdown()
        self._server.server_close()
