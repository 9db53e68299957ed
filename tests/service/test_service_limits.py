"""How the service meets clients that are too many, too large or wrong. The deadlines are in the unit tests."""

import contextlib
import http.client
import json
import re
import socket
from urllib.parse import urlsplit

import pytest
from launching import scripted_config, wait_until
from serving import Service
from standin import StandIn

MIB = 1 << 20
CONNECTIONS = 8
TOKEN = f"Authorization: Bearer {Service.token}\r\n"
HEALTH = "GET /healthz HTTP/1.1\r\n\r\n"
POST_JOB = f"POST /v1/jobs HTTP/1.1\r\n{TOKEN}"
JOB = json.dumps({"config": scripted_config(), "gpu": "CPU"})


@pytest.fixture
def service(tmp_path):
    """Its jobs stay queued."""
    with (
        StandIn(tmp_path, lambda _github, _run: None) as github,
        Service(tmp_path, "--max-connections", CONNECTIONS, env=github.env) as running,
    ):
        yield running


@pytest.fixture
def send(service):
    """Opens a connection and sends the text, which need not be a whole request."""
    address = urlsplit(service.url)
    with contextlib.ExitStack() as stack:

        def open_with(text):
            client = stack.enter_context(socket.create_connection((address.hostname, address.port), timeout=60))
            client.sendall(text.encode())
            return client

        yield open_with


def reply_on(client):
    with http.client.HTTPResponse(client) as reply:
        reply.begin()
        return reply.status, reply.headers, reply.read()


def all_from(client):
    return b"".join(iter(lambda: client.recv(MIB), b""))


def open_events(send, job):
    client = send(f"GET /v1/jobs/{job['id']}/events HTTP/1.1\r\n{TOKEN}\r\n")
    assert client.recv(12) == b"HTTP/1.1 200"
    return client


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("\0\0\0\r\n\r\n", 400),
        ("GET /healthz HTTP/2.0\r\n\r\n", 400),
        (f"GET /{'x' * 17_000} HTTP/1.1\r\n\r\n", 431),
        (f"GET /healthz HTTP/1.1\r\nCookie: {'x' * 17_000}", 431),
        ("GET /healthz HTTP/1.1\r\n" + "A: b\r\n" * 101 + "\r\n", 431),
        (f"{POST_JOB}Content-Length: 1\r\nContent-Length: 2\r\n\r\n{{}}", 400),
        (f"{POST_JOB}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (f"{POST_JOB}Transfer-Encoding: gzip\r\n\r\n{HEALTH}", 400),
        (f"{POST_JOB}Transfer-Encoding: chunked\r\n\r\nzz\r\n{HEALTH}", 400),
        (f"{POST_JOB}Transfer-Encoding: chunked\r\n\r\n1;{'x' * 17_000}", 400),
        (f"{POST_JOB}Content-Length: {35 * MIB}\r\nExpect: 100-continue\r\n\r\n", 413),
        ("POST /v1/jobs HTTP/1.1\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n", 401),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_bad_request_gets_one_problem_and_ends_its_connection(send, text, status):
    head, _, body = all_from(send(text)).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d " % status)
    assert b"application/problem+json" in head
    assert json.loads(body)["status"] == status


def test_a_body_that_is_cut_short_makes_no_job(service, send):
    client = send(f"{POST_JOB}Content-Length: {len(JOB) + 1}\r\n\r\n{JOB}")
    client.shutdown(socket.SHUT_WR)
    assert reply_on(client)[0] == 400
    assert service.get("/v1/jobs")["jobs"] == []


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_client_that_sends_all_before_it_reads_still_hears_the_refusal(service, is_chunked):
    def body():
        return iter([b" " * MIB] * 48) if is_chunked else b" " * 48 * MIB

    answer = service.request("POST", "/v1/jobs", body())
    assert (answer.status, "34 MiB" in answer.json["detail"]) == (413, True)
    assert service.request("POST", "/v1/jobs", body(), {"Authorization": None}).status == 401


def test_a_chunked_body_is_asked_for_and_taken(send):
    client = send(f"{POST_JOB}Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n")
    assert client.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
    for piece in (JOB[:10], JOB[10:]):
        client.sendall(f"{len(piece):x};note=1\r\n{piece}\r\n".encode())
    client.sendall(b"0\r\nTrailer-Field: x\r\n\r\n")
    assert reply_on(client)[0] == 202
    client.sendall(HEALTH.encode())
    assert reply_on(client)[0] == 200


def test_requests_in_a_row_are_answered_in_order_and_an_unread_body_is_none_of_them(send):
    unread = f"POST /nowhere HTTP/1.1\r\nContent-Length: {len(HEALTH)}\r\n\r\n{HEALTH}"
    text = all_from(send(f"{HEALTH}{unread}HEAD /healthz HTTP/1.1\r\n\r\nGET /v1/jobs HTTP/1.0\r\n\r\n")).decode()
    assert re.findall(r"HTTP/1\.1 (\d+)", text) == ["200", "404", "200", "401"]
    assert text.count('"ok"') == 1


@pytest.mark.parametrize("text", ["", "GET /healthz HT"])
def test_clients_that_dawdle_make_room_the_oldest_first(service, send, text):
    dawdlers = [send(text) for _ in range(CONNECTIONS)]
    wait_until(lambda: service.request("GET", "/healthz").status == 200)
    status, headers, _ = reply_on(dawdlers[0])
    assert (status, headers["Retry-After"]) == (503, "1")
    dawdlers[-1].sendall(HEALTH.removeprefix(text).encode())
    assert reply_on(dawdlers[-1])[0] == 200


def test_a_crowd_of_silent_clients_keeps_nobody_out(service, send):
    for _ in range(300):
        send("")
    wait_until(lambda: service.request("GET", "/healthz").status == 200)


def test_an_idle_connection_makes_room_without_a_word(service, send):
    idle = []
    for _ in range(CONNECTIONS):
        idle.append(send(HEALTH))
        assert reply_on(idle[-1])[0] == 200
    assert service.request("GET", "/healthz").status == 200
    assert all_from(idle[0]) == b""


def test_bodies_that_stall_make_room(service, send):
    for _ in range(CONNECTIONS):
        assert send(f"{POST_JOB}Content-Length: 99\r\nExpect: 100-continue\r\n\r\n").recv(12) == b"HTTP/1.1 100"
    wait_until(lambda: service.request("GET", "/healthz").status == 200)


def test_event_streams_keep_their_places_until_they_leave(service, send):
    job = service.submit()
    streams = [open_events(send, job) for _ in range(CONNECTIONS)]
    answer = service.request("GET", "/healthz")
    assert (answer.status, answer.headers["Retry-After"], answer.json["status"]) == (503, "1", 503)
    streams[0].close()
    wait_until(lambda: service.request("GET", "/healthz").status == 200)


def test_a_stop_closes_what_is_idle_and_finishes_the_request_under_way(service, send):
    idle = send(HEALTH)
    reply_on(idle)
    upload = send(f"POST /v1/traces HTTP/1.1\r\n{TOKEN}Content-Length: 2\r\nExpect: 100-continue\r\n\r\n")
    assert upload.recv(25).startswith(b"HTTP/1.1 100")
    service.process.terminate()
    assert all_from(idle) == b""
    upload.sendall(b"[]")
    status, headers, _ = reply_on(upload)
    assert (status, headers["Connection"]) == (201, "close")
    assert service.process.wait(60) == 0
