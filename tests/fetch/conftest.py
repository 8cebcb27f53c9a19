"""A mirror on this machine that can be told to misbehave. No test here uses a public address."""

import socket
import threading
import zlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from metasplice.fetch import download
from metasplice.fetch.catalogue import SOURCES


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        mirror, name = self.server, self.path[1:]
        if name.startswith("moved/"):
            return self.answer(307, {"Location": self.path.removeprefix("/moved"), "Content-Length": 0})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        mirror.requests.append((name, start))
        turn = mirror.turns.pop(0) if mirror.turns else {}
        mirror.files |= turn.get("files", {})
        if "status" in turn or name not in mirror.files:
            return self.answer(turn.get("status", 404), {"Content-Length": 0})
        content = mirror.files[name]
        start *= mirror.resumes
        if start >= len(content) > 0:
            return self.answer(416, {"Content-Range": f"bytes */{len(content)}", "Content-Length": 0})
        headers = {"Content-Length": len(content) - start, "ETag": f'"{zlib.crc32(content)}"'}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        headers, body = headers | mirror.headers, content[start:]
        if headers.get("Transfer-Encoding"):
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        self.answer(206 if start else 200, headers, body[: turn.get("cut")])
        if "hang" in turn:
            turn["hang"].wait(30)

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    """Each of `turns` changes one answer, in order: its `status`, where to `cut` it, or the `files` from then on."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.headers, self.turns, self.requests, self.resumes = {}, {}, [], [], True

    def handle_error(self, *_):
        """A client that wants only the size hangs up early."""


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr(download, "WAITS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    look_up = socket.getaddrinfo

    def only_here(host, *rest, **more):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", only_here)
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def unpinned(monkeypatch):
    """Lets made-up files stand in for those whose checksums are known."""
    for name, source in SOURCES.items():
        files = tuple(file._replace(checksum=None, size=None) for file in source.files[:5])
        monkeypatch.setitem(SOURCES, name, replace(source, files=files))


@pytest.fixture
def fetch(metasplice, mirror, tmp_path):
    """Runs the command against the mirror, into `fetch.out`."""

    def run(*arguments):
        return metasplice("fetch", *arguments, "--out", run.out, "--mirror", mirror.url)

    run.out = tmp_path / "my [refs] $(x)"
    return run
