"""A mock of four model APIs: `python model.py FOLDER PORT`.

It appends each request to `requests.jsonl`. A request that offers tools takes the next call from
`calls.json`; once there is none, the answer is plain text: that of `answer.txt`, if it exists.
`every.jsonl` also has the requests without tools.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ANSWER = "The mock has answered."


def answer():
    given = Path(sys.argv[1], "answer.txt")
    return given.read_text() if given.exists() else ANSWER


def anthropic(call):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer()}
    if call:
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    reason = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {"type": "message", **message}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": reason, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(call):
    text = [{"type": "output_text", "text": answer()}]
    item = {"type": "message", "role": "assistant", "id": "msg", "content": text}
    if call:
        namespace, _, name = call["name"].rpartition(".")
        item = {"type": "function_call", "call_id": call["id"], "namespace": namespace}
        item |= {"name": name, "arguments": json.dumps(call["arguments"])}
    return [
        {"type": "response.created", "response": {"id": "resp"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp"}},
    ]


def gemini(call):
    part = {"text": answer()}
    if call:
        part = {"functionCall": {"name": call["name"], "args": call["arguments"]}}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def chat(call):
    delta = {"role": "assistant", "content": answer()}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        calls = [{"index": 0, "id": call["id"], "type": "function", "function": function}]
        delta = {"role": "assistant", "tool_calls": calls}
    reason = "tool_calls" if call else "stop"
    return [
        {"id": "chat", "choices": [{"index": 0, "delta": delta}]},
        {"id": "chat", "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        "[DONE]",
    ]


def whole_anthropic(call):
    start, block, _, _, end, _ = anthropic(call)
    filled = {"input": call["arguments"]} if call else {"text": answer()}
    return start["message"] | end["delta"] | {"content": [block["content_block"] | filled]}


def whole_responses(call):
    return {"id": "resp", "output": [responses(call)[1]["item"]]}


# For a request that does not ask for a stream.
WHOLE = {anthropic: whole_anthropic, responses: whole_responses}
APIS = {
    "/messages": anthropic,
    "/responses": responses,
    ":streamGenerateContent": gemini,
    "/chat/completions": chat,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if not api:
            self.send_error(404)
            return
        folder, call = Path(sys.argv[1]), None
        with (folder / "every.jsonl").open("a") as log:
            log.write(json.dumps(body, ensure_ascii=False) + "\n")
        if body.get("stream") is False:  # ygg's own question.
            (folder / "distilled.json").write_text(json.dumps(body))
            self.send_response(200)
            self.end_headers()
            message = {"role": "assistant", "content": '{"memories": []}'}
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())
            return
        # Requests for a title have no tools. One that continues a thread has those of its start.
        if body.get("tools") or body.get("thread", {}).get("type") == "continue":
            with (folder / "requests.jsonl").open("a") as log:
                log.write(json.dumps(body, ensure_ascii=False) + "\n")
            calls = json.loads((folder / "calls.json").read_text())
            call = calls and {"id": f"call_{len(calls)}", **calls[0]}
            (folder / "calls.json").write_text(json.dumps(calls[1:]))
        self.send_response(200)
        if api in WHOLE and "stream" not in body:
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(WHOLE[api](call)).encode())
            return
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    print("ready", flush=True)
    server.serve_forever()
