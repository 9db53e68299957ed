"""HTTP to one service, repeated for as long as it is away or busy."""

import asyncio
import contextlib
import io
import ipaddress
import itertools
import json
import logging
import random
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from .errors import KernelpadError, Refused, Unavailable

log = logging.getLogger("kernelpad")

NETWORK_ERRORS = (aiohttp.ClientError, asyncio.TimeoutError)
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 4.0
# An event stream has a heartbeat every 15 seconds.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=45)


@dataclass
class Call:
    """A request that does no harm if it arrives twice."""

    method: str
    path: str
    query: Mapping[str, str | int | None] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | Path | None = None
    # The transport sets this once an attempt may have reached the service without being refused.
    may_have_arrived: bool = False


class Transport:
    def __init__(
        self, url: str, token: str, *, patience: float, allow_http: bool, session: aiohttp.ClientSession | None
    ) -> None:
        self.root = _checked_root(url, allow_http)
        self.session = session
        self._authorization = {"Authorization": f"Bearer {token.strip()}"}
        self._patience = patience

    async def json(self, call: Call) -> Any:
        async with self.open(call, whole=True) as response:
            try:
                return json.loads(await response.read())
            except ValueError:
                raise _stranger(response) from None

    @contextlib.asynccontextmanager
    async def open(self, call: Call, *, whole: bool = False) -> AsyncIterator[aiohttp.ClientResponse]:
        """Gives a successful answer. With `whole`, a body that breaks off is asked for again too."""
        async with contextlib.AsyncExitStack() as stack:
            session = self.session
            if session is None:
                session = await stack.enter_async_context(new_session())
            yield await stack.enter_async_context(await self._insist(session, call, whole))

    async def _insist(self, session: aiohttp.ClientSession, call: Call, whole: bool) -> aiohttp.ClientResponse:
        deadline = time.monotonic() + self._patience
        pauses = (min(FIRST_PAUSE * 2 ** min(tries, 10), LONGEST_PAUSE) for tries in itertools.count())
        while True:
            # The jitter keeps the hundreds of jobs that one restart cut off from coming back together.
            pause = next(pauses) * random.uniform(0.5, 1)
            had_arrived, call.may_have_arrived = call.may_have_arrived, True
            try:
                response = await self._send(session, call)
                if whole or response.status >= 300:
                    await response.read()
                if response.status < 300:
                    return response
                call.may_have_arrived = had_arrived or not _is_problem(response)
                trouble = await _error_of(response)
                retry_after = response.headers.get("Retry-After", "")
                pause += int(retry_after) if retry_after.isdecimal() else 0
            except aiohttp.ClientSSLError as error:
                call.may_have_arrived = had_arrived
                raise Refused(f"no secure connection to {self.root}: {error}") from error
            except NETWORK_ERRORS as error:
                call.may_have_arrived = had_arrived or not isinstance(error, aiohttp.ClientConnectorError)
                trouble = Unavailable(f"no answer from {self.root}: {str(error) or 'it took too long'}")
            if isinstance(trouble, Refused) or time.monotonic() + pause > deadline:
                raise trouble
            log.info("trying %s %s again in %.1f s: %s", call.method, call.path, pause, trouble)
            await asyncio.sleep(pause)

    async def _send(self, session: aiohttp.ClientSession, call: Call) -> aiohttp.ClientResponse:
        with call.body.open("rb") if isinstance(call.body, Path) else contextlib.nullcontext(call.body) as body:
            return await session.request(
                call.method,
                self.root + call.path,
                params={name: value for name, value in call.query.items() if value is not None},
                headers={**call.headers, **self._authorization},
                data=io.BytesIO(body) if isinstance(body, bytes) else body,
                allow_redirects=False,
                raise_for_status=False,
                timeout=TIMEOUT,
            )


def new_session() -> aiohttp.ClientSession:
    # Each job that is waited for holds a connection, so aiohttp's limit of 100 would stall the rest.
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def server_sent_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[tuple[int, bytes]]:
    """Yields the id and data of each event. A result is too long a line for aiohttp's readline."""
    event_id, data, unended = 0, [], bytearray()
    async for chunk in chunks:
        unended += chunk
        if b"\n" not in chunk:
            continue
        *lines, unended = unended.split(b"\n")
        for line in lines:
            if line.startswith(b"id:"):
                event_id = int(line[3:])
            elif line.startswith(b"data:"):
                data.append(line[5:])
            elif data and not line.strip():
                yield event_id, b"\n".join(data)
                data = []


def _checked_root(url: str, allow_http: bool) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError("the service's address must be an http or https URL with no user and no query")
    if parts.scheme == "http" and not allow_http and not _is_loopback(parts.hostname):
        raise ValueError(
            f"the API token would travel to {parts.hostname} unencrypted: "
            "use https, or pass allow_http=True on a network that you trust"
        )
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_problem(response: aiohttp.ClientResponse) -> bool:
    """The body may also come from a proxy in front of the service, and then has another form."""
    return response.content_type == "application/problem+json"


def _stranger(response: aiohttp.ClientResponse) -> KernelpadError:
    kind = Unavailable if response.status in (408, 429, 502, 503, 504) else Refused
    return kind(f"{response.url.origin()} answered {response.status}, and not as kernelpad does", response.status)


async def _error_of(response: aiohttp.ClientResponse) -> KernelpadError:
    if not _is_problem(response):
        return _stranger(response)
    problem = json.loads(await response.read())
    kind = Unavailable if response.status in (408, 429, 503, 507) else Refused
    return kind(problem["detail"], response.status, problem.get("hint"))
