"""A language model that gives scripted answers and records its requests. Run as a program, this file is its server.

To serve another host, add its wire format to `FORMATS`.
"""

import json
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def say(text):
    return {"text": text}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def refuse(message):
    return {"refusal": message}


def filling(tokens, step):
    """The step, with the report that the context has this many tokens. That makes a host compact it."""
    return step | {"tokens": tokens}


def text_in(value):
    """Every string of a request, unescaped: hosts differ in where they put injected text."""
    if isinstance(value, (dict, list)):
        return "\n".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


class ScriptedModel:
    def __init__(self, network, folder):
        folder.mkdir(parents=True)
        self._folder, self.record = folder, folder / "requests.jsonl"
        self.script()
        self._server = subprocess.Popen(
            network.inside(sys.executable, "-I", __file__, folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = f"http://127.0.0.1:{int(self._server.stdout.readline())}"

    def script(self, *steps):
        """Forget the requests so far, and answer the next ones with `steps`, then with "done"."""
        (self._folder / "steps.json").write_text(json.dumps(steps))
        self.record.write_text("")

    @property
    def requests(self):
        return [json.loads(line) for line in self.record.read_text().splitlines()]

    def close(self):
        self._server.communicate()


def anthropic_messages(request, step):
    """Returns the reply's content type and body."""
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": step["tool"], "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}, "end_turn"
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": step.get("tokens", 10), "output_tokens": 1},
    }
    return event_stream(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    )


def event_stream(*events):
    return "text/event-stream", "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def function_of(step):
    return {"name": step["tool"], "arguments": json.dumps(step["arguments"])}


def openai_responses(request, step):
    """A tool in a namespace, such as an MCP server's, is scripted as "namespace.tool"."""
    key = uuid.uuid4().hex
    if "tool" in step:
        namespace, _, name = step["tool"].rpartition(".")
        item = {"type": "function_call", "call_id": f"call_{key}", **function_of(step), "name": name}
        item |= {"namespace": namespace} if namespace else {}
    else:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{key}", "content": content}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return event_stream(
        {"type": "response.created", "response": {"id": f"resp_{key}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": usage}},
    )


def chat_completions(request, step):
    key = uuid.uuid4().hex
    message, reason = {"role": "assistant", "content": step.get("text")}, "stop"
    if "tool" in step:
        message["tool_calls"] = [{"index": 0, "id": f"call_{key}", "type": "function", "function": function_of(step)}]
        reason = "tool_calls"
    head = {"id": f"chatcmpl-{key}", "created": 0, "model": request["model"]}
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return "application/json", json.dumps(head | usage | {"object": "chat.completion", "choices": [choice]})
    head["object"] = "chat.completion.chunk"
    chunks = (
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | usage | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
    )
    return "text/event-stream", "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))


def gemini_content(request, step):
    part = (
        {"functionCall": {"name": step["tool"], "args": step["arguments"]}}
        if "tool" in step
        else {"text": step["text"]}
    )
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    tokens = step.get("tokens", 10)
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 5, "totalTokenCount": tokens + 5}
    return "application/json", json.dumps({"candidates": [candidate], "usageMetadata": usage})


def gemini_stream(request, step):
    return "text/event-stream", f"data: {gemini_content(request, step)[1]}\n\n"


FORMATS = {
    "/v1beta/models/gemini-2.5-pro:generateContent": gemini_content,
    "/v1beta/models/gemini-2.5-pro:streamGenerateContent": gemini_stream,
    "/v1/messages": anthropic_messages,
    "/v1/responses": openai_responses,
    "/v1/chat/completions": chat_completions,
}
MODELS = {"object": "list", "data": [{"id": "mock-model", "object": "model", "context_length": 200_000}]}


def serve(folder):
    """Print the port, and serve until standard input closes."""
    lock = threading.Lock()

    def next_step(request):
        with lock, open(folder / "requests.jsonl", "a") as record:
            record.write(json.dumps(request) + "\n")
            steps = json.loads((folder / "steps.json").read_text())
            # A host's side requests, such as for a title or a summary, allow no tools.
            if not (steps and request.get("tools")) or request.get("tool_choice") == {"type": "none"}:
                return say("done")
            (folder / "steps.json").write_text(json.dumps(steps[1:]))
            return steps[0]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.split("?")[0] != "/v1/models":
                return self.send_error(404)
            self.answer("application/json", json.dumps(MODELS))

        def do_POST(self):
            raw, render = self.rfile.read(int(self.headers["Content-Length"])), FORMATS.get(self.path.split("?")[0])
            if not render:
                return self.send_error(404)
            request = json.loads(raw)
            step = next_step(request)
            if "refusal" in step:
                error = {"type": "error", "error": {"type": "invalid_request_error", "message": step["refusal"]}}
                return self.answer("application/json", json.dumps(error), 400)
            self.answer(*render(request, step))

        def answer(self, kind, body, status=200):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
