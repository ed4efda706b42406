"""Runs a command in a new network namespace, beside a web server and an upstream proxy.

Both append what they are asked to the file given as --log.
"""

import argparse
import fcntl
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEB_PORT, PROXY_PORT = 8000, 3128
SET_INTERFACE_FLAGS, UP_AND_RUNNING = 0x8914, 0x41


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.note(body.decode())
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")

    do_POST = do_GET  # noqa: N815

    def do_CONNECT(self):
        self.note("")
        self.send_response(200)
        self.end_headers()
        self.close_connection = False  # so that this server is the far end of the tunnel too

    def note(self, body):
        login = self.headers.get("Proxy-Authorization", "")
        with open(arguments.log, "a") as log:
            words = (self.server.server_port, self.command, self.path, login, body)
            print(*filter(None, words), file=log)

    def log_message(self, *_):
        pass


parser = argparse.ArgumentParser()
parser.add_argument("--hosts")
parser.add_argument("--log")
parser.add_argument("command", nargs="+")
arguments = parser.parse_args()

with socket.socket() as control:
    fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP_AND_RUNNING))
if arguments.hosts:
    subprocess.run(["mount", "--bind", arguments.hosts, "/etc/hosts"], check=True)
for port in (WEB_PORT, PROXY_PORT) if arguments.log else ():
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.run(arguments.command, check=False).returncode)
