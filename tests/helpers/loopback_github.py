"""The parts of GitHub's REST API that the Action calls, as its documentation describes them."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "the-token"
BOT = {"user": {"login": "github-actions[bot]", "type": "Bot"}, "author_association": "NONE"}
STRANGER = {"user": {"login": "stranger", "type": "User"}, "author_association": "NONE"}


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.events, self.runs, self.writes = [], [], [], []
        self.refusals = {}  # a status for each method


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub, address = self.server, urlsplit(self.path)
        path, query = address.path.removeprefix("/repos/o/r/"), dict(parse_qsl(address.query))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(401, {"message": "Bad credentials"})
        if status := hub.refusals.get(self.command):
            return self.reply(status, {"message": "Resource not accessible by integration"})
        if len(body.get("body", "")) > 65_536:
            return self.reply(422, {"message": "Validation Failed"})
        hub.writes += [self.command] * (self.command != "GET")
        match self.command, re.sub(r"\d+", "N", path):
            case "GET", "issues/N/comments" | "issues/N/events":
                return self.page(getattr(hub, path.rpartition("/")[2]), address.path, query)
            case "GET", "actions/runs":
                runs = [run for run in hub.runs if run["created_at"] < query["created"][1:]]
                return self.reply(200, {"total_count": len(runs), "workflow_runs": runs[::-1]})
            case "POST", "issues/N/comments":
                hub.comments.append({"id": len(hub.comments), **BOT, **body})
                return self.reply(201, hub.comments[-1])
            case "PATCH", "issues/comments/N":
                hub.comments[int(path.rpartition("/")[2])] |= body
                return self.reply(200, body)
        return self.reply(404, {"message": "Not Found"})

    do_GET = do_POST = do_PATCH = answer  # noqa: N815

    def page(self, items, path, query):
        size, number = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        following = f'<{self.server.url}{path}?per_page={size}&page={number + 1}>; rel="next"'
        link = following if number * size < len(items) else None
        self.reply(200, items[(number - 1) * size : number * size], link)

    def reply(self, status, data, link=None):
        self.send_response(status)
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *_):
        pass


@contextmanager
def loopback_github():
    with GitHub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()
