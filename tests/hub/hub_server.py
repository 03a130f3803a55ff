"""A hub on loopback. As on the real one, large files lie behind a redirection to another origin."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REPOSITORY = "owner/name"


def is_large(name):
    return ".onnx" in name


def tag_of(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Hub:
    def __init__(self):
        self.files = {}
        self.token = None  # that it asks for
        self.requests = []  # the origin, the method, the path and the headers
        self.bytes_left = None  # of large files, after which it breaks off
        self.most_at_once = None
        self.takes_ranges = True
        self.damages = False
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        for server, origin in zip(self._servers, ("hub", "store"), strict=True):
            server.hub, server.origin = self, origin
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.url, self.store_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)

    @property
    def commit(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def ranges(self):
        return [headers["Range"] for origin, _, _, headers in self.requests if origin == "store" and "Range" in headers]

    def stop(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, headers=(), body=b"", sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path)
        hub.requests.append((self.server.origin, self.command, path, self.headers))
        if self.server.origin == "store":
            return self.send_large(hub, hub.files[path[1:]])
        if "/old/name/" in path:
            return self.answer(307, {"Location": self.path.replace("old/name", REPOSITORY)})
        if f"/{REPOSITORY}/" not in path or (hub.token and self.headers["Authorization"] != f"Bearer {hub.token}"):
            return self.answer(401, {"X-Error-Message": "Invalid username or password."})
        if path.startswith("/api/models/"):
            listing = {"sha": hub.commit, "siblings": [{"rfilename": name} for name in hub.files]}
            return self.answer(200, body=json.dumps(listing).encode())
        name = path.split("/", 5)[5]
        content, described = hub.files[name], {"X-Repo-Commit": hub.commit}
        if not is_large(name):
            return self.answer(200, described | {"ETag": f'"{tag_of(name, content)}"'}, content)
        linked = {"X-Linked-Etag": f'"{tag_of(name, content)}"', "X-Linked-Size": len(content)}
        return self.answer(302, described | linked | {"Location": f"{hub.store_url}/{self.path.split('/', 5)[5]}"})

    do_HEAD = do_GET

    def send_large(self, hub, content):
        asked = hub.takes_ranges and re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        body = (content[:-1] + b"?" if hub.damages else content)[int(asked[1]) if asked else 0 :]
        sent = min(limit for limit in (len(body), hub.bytes_left, hub.most_at_once) if limit is not None)
        if hub.bytes_left is not None:
            hub.bytes_left -= sent
        self.answer(206 if asked else 200, body=body, sent=sent)
