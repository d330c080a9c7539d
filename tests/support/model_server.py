"""A chat server on loopback that follows the API docs of Ollama, or of OpenAI.

with ModelServer("ollama") as server:
    monkeypatch.setenv("YGG_DISTILL_URL", server.url)
    server.answer = {"memories": []}
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Failure(NamedTuple):
    status: int
    message: str = "it failed"


class ModelServer:
    """`answer` is JSON, raw text, a Failure, or a function from the user's message to one."""

    def __init__(self, dialect="ollama", answer=None, *, model="qwen2.5:1.5b", key=""):
        self.dialect, self.answer, self.model, self.key = dialect, answer, model, key
        self.finish_reason = "stop"
        self.unknown_options = set()
        self.requests = []
        self.interruptions = []  # Each a status and headers, sent in place of the next answer.
        self.authorizations = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self._server.handle_error = lambda *_: None  # A client that gave up.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def respond(self, method, path, body, authorization):
        ollama = self.dialect == "ollama"
        if self.key and authorization != f"Bearer {self.key}":
            return self._error(401, "invalid API key")
        if ollama and (method, path) == ("GET", "/api/version"):
            return 200, {"version": "0.12.6"}
        if (method, path) != ("POST", "/api/chat" if ollama else "/v1/chat/completions"):
            return self._error(404, "page not found")
        if body["model"] != self.model:
            return self._error(404, f"model '{body['model']}' not found")
        if unknown := self.unknown_options & set(body):
            return self._error(400, f"unknown option {unknown}")
        if body.get("stream", ollama):
            return self._error(400, "this server does not stream")
        self.requests.append(body)
        prompt = body["messages"][-1]["content"]
        answer = self.answer(prompt) if callable(self.answer) else self.answer
        if isinstance(answer, Failure):
            return self._error(*answer)
        content = answer if isinstance(answer, str) else json.dumps(answer)
        reply = {"message": {"role": "assistant", "content": content}}
        if ollama:
            return 200, {**reply, "done": True, "done_reason": self.finish_reason}
        choice = {**reply, "index": 0, "finish_reason": self.finish_reason}
        return 200, {"object": "chat.completion", "model": self.model, "choices": [choice]}

    def _error(self, status, message):
        return status, {"error": message if self.dialect == "ollama" else {"message": message}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        owner, authorization = self.server.owner, self.headers["Authorization"]
        owner.authorizations.append(authorization)
        if owner.interruptions:
            (status, headers), reply = owner.interruptions.pop(0), {}
        else:
            headers = {}
            status, reply = owner.respond(self.command, self.path, body, authorization)
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
