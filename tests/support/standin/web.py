"""A small threaded HTTP server whose replies can misbehave."""

import contextlib
import json
import socket
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def token(self):
        return self.headers.get("Authorization", "").partition(" ")[2]

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    # 0 closes the connection with no answer.
    status: int
    body: bytes | memoryview = b""
    headers: dict = field(default_factory=dict)
    # Closes the connection after so many bytes of the body.
    cut_after: int | None = None
    chunked: bool = False


def json_reply(status, document, headers=None):
    return Reply(status, json.dumps(document).encode(), {"Content-Type": "application/json", **(headers or {})})


def error_reply(status, message, headers=None):
    return json_reply(status, {"message": message, "documentation_url": "https://docs.github.com/rest"}, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(
            Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        )
        self.close_connection = reply.status == 0 or reply.cut_after is not None
        if reply.status:
            self.send_reply(reply)

    do_DELETE = do_HEAD = do_PATCH = do_POST = do_GET

    def send_reply(self, reply):
        self.send_response_only(reply.status)
        framing = {"Transfer-Encoding": "chunked"} if reply.chunked else {"Content-Length": len(reply.body)}
        for name, value in {"Date": self.date_time_string(), **framing, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        body = memoryview(reply.body)[: reply.cut_after]
        for start in range(0, len(body), 1 << 20):
            piece = body[start : start + (1 << 20)]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if reply.chunked else piece)
        if reply.chunked and reply.cut_after is None:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves `answer(request) -> Reply` on a free port of 127.0.0.1 until it is closed."""

    request_queue_size = 256

    def __init__(self, answer, tls=None, name="127.0.0.1"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.tls = tls
        self.url = f"{'https' if tls else 'http'}://{name}:{self.server_port}"
        self.connections = 0
        self.open_sockets = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        self.connections += 1
        # Clients hang up on purpose: on a refused certificate, or on a body that they do not want.
        with contextlib.suppress(ConnectionError, ssl.SSLError), self.secured(request) as peer:
            self.open_sockets.add(peer)
            try:
                super().finish_request(peer, client_address)
            finally:
                self.open_sockets.discard(peer)

    def secured(self, peer):
        return self.tls.wrap_socket(peer, server_side=True) if self.tls else contextlib.nullcontext(peer)

    def close(self):
        self.shutdown()
        for peer in list(self.open_sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(peer, socket.SHUT_RDWR)
        self.server_close()
