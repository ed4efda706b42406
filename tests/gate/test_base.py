"""The base of a change, in the checkouts that real runners make."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers.skills import check, commit, git, make_skill, write
from skillpact.gate.base import open_base
from skillpact.gate.request import BaseRevision

LOGIN = "basic " + base64.b64encode(b"x-access-token:secret").decode()
FILES = [f"skills/demo/{number}.py" for number in range(5)]


class PrivateRepositories(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get_all("Authorization") != [LOGIN]:
            return self.send_error(401)
        self.server.fetches += b"command=fetch" in body
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.server.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": "version=2",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        answer = subprocess.check_output(["git", "http-backend"], input=body, env=variables)
        return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), PrivateRepositories) as server:
        server.folder, server.fetches = tmp_path, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("GITHUB_SERVER_URL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.mark.parametrize("depth", [1, 2])
def test_a_partial_clone_of_a_private_repository_gives_its_base(server, tmp_path, depth):
    write("origin", {name: f"old {name}" for name in FILES})
    before = commit("origin")
    write("origin", {name: f"new {name}" for name in FILES})
    commit("origin")
    git("config", "uploadpack.allowFilter", "true", cwd="origin")
    url = f"{os.environ['GITHUB_SERVER_URL']}/origin"
    login = ("-c", f"http.extraheader=AUTHORIZATION: {LOGIN}")
    git(*login, "clone", f"--depth={depth}", "--filter=blob:none", url, "clone")
    own_files = set(Path("clone/.git").rglob("*"))
    files = [tmp_path / "clone" / name for name in FILES]

    with open_base("clone", BaseRevision(before, token="secret")) as base:
        assert base.read(files[:1]) == {files[0]: f"old {FILES[0]}".encode()}
        server.fetches = 0
        base.download([tmp_path / "clone/skills/demo"])
        assert list(base.read(files).values()) == [f"old {name}".encode() for name in FILES]
    assert server.fetches == 1
    assert set(Path("clone/.git").rglob("*")) == own_files


def test_the_workflows_checkout_may_belong_to_another_user(tmp_path, monkeypatch):
    make_skill()
    before = commit()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")  # git's own switch for this
    assert "dubious ownership" in check("--no-tests", "--changed-since", before)["notes"][0]
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert "touch 0 of 1" in check("--no-tests", "--changed-since", before)["notes"][0]
