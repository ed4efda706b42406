"""An index for Python and a registry for npm, on loopback, with packages made up on the spot."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, path = self.server, unquote(self.path)
        index.requests.append(path)
        if index.login and self.headers.get("Authorization") != index.login:
            return self.send_error(401)
        if (body := index.files.get(path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.command == "HEAD" or self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


class LoopbackIndex(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.login = {}, [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def wheel(self, name, version="1.0", *, requires=(), files=None):
        """Its module has VERSION, and its command prints that. Returns its hash."""
        info = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        members = {
            f"{name}.py": f"VERSION = {version!r}\ndef main(): print({name!r}, VERSION)\n",
            f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
            **(files or {}),
        }
        members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in members)
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for path, text in members.items():
                archive.writestr(path, text)
        return self._list(name, f"{name}-{version}-py3-none-any.whl", content.getvalue())

    def source(self, name, setup_py):
        files = {"setup.py": setup_py, "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\n"}
        self._list(name, f"{name}-1.0.tar.gz", _tarball(f"{name}-1.0", files))

    def npm(self, name, version="1.0.0", **manifest):
        """It exports its version, and its command prints that."""
        command = name.rpartition("/")[2]
        manifest = {"name": name, "version": version, "bin": {command: "cli.js"}, **manifest}
        files = {
            "package.json": json.dumps(manifest),
            "index.js": f"module.exports = {version!r};",
            "cli.js": f"#!/usr/bin/env node\nconsole.log({command!r}, {version!r});",
        }
        path = f"/{name}/-/{command}-{version}.tgz"
        self.files[path] = _tarball("package", files)
        digest = base64.b64encode(hashlib.sha512(self.files[path]).digest()).decode()
        dist = {"tarball": self.url + path, "integrity": f"sha512-{digest}"}
        known = json.loads(self.files.get(f"/{name}", "{}")).get("versions", {})
        versions = known | {version: {**manifest, "dist": dist}}
        page = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self.files[f"/{name}"] = json.dumps(page).encode()
        return dist

    def _list(self, name, file_name, content):
        digest, page = hashlib.sha256(content).hexdigest(), f"/simple/{name}/"
        self.files[f"/files/{file_name}"] = content
        link = f'<a href="/files/{file_name}#sha256={digest}">{file_name}</a>\n'
        self.files[page] = self.files.get(page, b"") + link.encode()
        return f"sha256:{digest}"


def _tarball(top, files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{top}/{path}")
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()
