"""scripted_model.py SCRIPT COMMAND...: runs a command beside a model that follows a script.

The script is a JSON list of moves: a tool's name and arguments, or words that end a turn. The
model keeps no state: the number of its moves in a request picks the next.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8431


def move_after(number):
    moves = json.loads(Path(sys.argv[1]).read_text())
    return moves[number] if number < len(moves) else "Done."


def anthropic_events(request):
    number = sum(message["role"] == "assistant" for message in request["messages"])
    move = move_after(number) if request.get("tools") else "A title"
    if "SUB-TASK" in json.dumps(request["messages"][0]):
        move = "Done." if number else ["Bash", {"command": "make test"}]
    if isinstance(move, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
    else:
        block = {"type": "tool_use", "id": f"toolu_{os.urandom(6).hex()}", "name": move[0], "input": {}}  # fmt: skip
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(6).hex()}", "type": "message", "role": "assistant"}
    yield "message_start", {"message": message | {"model": request["model"], "content": [], "usage": usage}}  # fmt: skip
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    reason = "end_turn" if isinstance(move, str) else "tool_use"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


def openai_events(request):
    ours = (i for i in request["input"] if i.get("role") == "assistant" or "name" in i)
    number = len(list(ours))
    if isinstance(move := move_after(number), str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move}]}  # fmt: skip
    elif "Run JavaScript code" in json.dumps(request):  # the model's name has chosen code mode
        code = f"text(await tools.{move[0]}({json.dumps(move[1])}));"
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec", "input": code}  # fmt: skip
    else:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": move[0]}
        item["arguments"] = json.dumps(move[1])
    yield "response.created", {"response": {"id": f"r{number}"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": f"r{number}"}}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        dialects = {"/v1/messages": anthropic_events, "/v1/responses": openai_events}
        dialect = dialects.get(self.path.partition("?")[0])
        if not dialect or move_after(0) is None:
            self.send_error(400, "The model is out of order")
            return
        events = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in dialect(request))  # fmt: skip
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(events).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This runs only where there is no network but loopback.")
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:], check=False).returncode)
