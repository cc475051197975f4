"""Serves one repository through `git http-backend` on loopback, until its standard input closes.

Arguments: the repository, the Authorization header to insist on, a log file, and for TLS a certificate and its key.
It prints its port. It is also a proxy to other ports on loopback.
"""

import os
import select
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

REPOSITORY, AUTHORIZATION, LOG, *TLS = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, status, headers, body=b""):
        with open(LOG, "a") as log:
            print(self.command, self.path, status, file=log)
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        body, url = self.body(), urlsplit(self.path)
        if AUTHORIZATION and self.headers["Authorization"] != AUTHORIZATION:
            return self.reply(401, [("WWW-Authenticate", 'Basic realm="git"')])
        if url.path.startswith("/moved.git"):
            target = f"http://localhost:{self.server.server_port}{self.path.replace('moved', 'shop')}"
            return self.reply(302, [("Location", target)])
        if not url.path.startswith("/shop.git/"):
            return self.reply(404, [])
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": REPOSITORY,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": url.path.replace("/shop.git", "/.git"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
        }
        backend = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True, check=False)
        head, _, content = backend.stdout.partition(b"\r\n\r\n")
        self.reply(200, [line.split(": ", 1) for line in head.decode().splitlines()], content)

    do_POST = do_GET

    def do_CONNECT(self):
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as target:
            self.reply(200, [])
            peers = {self.connection: target, target: self.connection}
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)
        self.close_connection = True


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if TLS:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*TLS)
    server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
