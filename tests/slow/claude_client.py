"""The real Claude Code, talking to a scripted model on loopback."""
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CLAUDE = Path(os.environ["CORDON_TEST_NPM"], "claude")


def events(block, delta, stop_reason):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(6).hex()}", "type": "message", "role": "assistant",
               "model": "mock", "content": [], "stop_reason": None, "usage": usage}
    return [{"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
            {"type": "message_stop"}]


def stop_task(results):
    """A call that stops what the first one started in the background."""
    return "TaskStop", {"task_id": re.search(r"ID: (\w+)", str(results["toolu_0"]["content"]))[1]}


class Model(BaseHTTPRequestHandler):
    """Makes the server's `calls` one by one, and keeps what it is told of each in `results`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        for message in request.get("messages", []):
            for block in message["content"]:
                if isinstance(block, dict) and block["type"] == "tool_result":
                    self.server.results[block["tool_use_id"]] = block
        done = len(self.server.results)
        if request.get("tools") and done < len(self.server.calls):
            call = self.server.calls[done]
            tool, arguments = call(self.server.results) if callable(call) else call
            reply = events({"type": "tool_use", "id": f"toolu_{done}", "name": tool, "input": {}},
                           {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
                           "tool_use")
        else:
            reply = events({"type": "text", "text": ""}, {"type": "text_delta", "text": "done"},
                           "end_turn")
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Conversation:
    """`results` is the text that the model got for each call, `failed` whether as an error, and
    `asks` what was put to the user, who answers `approve`."""

    def __init__(self, w, *calls, wrapper=(), approve=False, mode="default", env=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
        server.calls = [("Bash", {"command": c}) if isinstance(c, str) else c for c in calls]
        server.results = {}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        w.trust()
        self.asks = []
        client = w.spawn(
            [*wrapper, CLAUDE, "-p", "--verbose", "--input-format", "stream-json",
             "--output-format", "stream-json", "--permission-prompt-tool", "stdio",
             "--permission-mode", mode],
            stdin=subprocess.PIPE, bufsize=1,
            env={"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
                 "ANTHROPIC_API_KEY": "made-up", "SHELL": "/bin/bash",
                 "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", **(env or {})})
        watchdog = threading.Timer(90, client.kill)
        watchdog.start()
        try:
            self.converse(client, approve)
            self.stderr = client.communicate()[1]
        finally:
            watchdog.cancel()
            server.shutdown()
            server.server_close()
        assert len(server.results) == len(calls), self.stderr
        self.results = [str(block["content"]) for block in server.results.values()]
        self.failed = [bool(block.get("is_error")) for block in server.results.values()]

    def converse(self, client, approve):
        print(json.dumps({"type": "user", "message": {"role": "user", "content": "go"}}),
              file=client.stdin)
        for event in map(json.loads, client.stdout):
            if event["type"] == "result":
                return
            if event["type"] != "control_request":
                continue
            self.asks.append(event["request"])
            answer = ({"behavior": "allow", "updatedInput": event["request"]["input"]} if approve
                      else {"behavior": "deny", "message": "the user said no"})
            print(json.dumps({"type": "control_response", "response": {
                "subtype": "success", "request_id": event["request_id"], "response": answer}}),
                file=client.stdin)
