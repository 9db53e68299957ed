"""A Discord webhook on loopback. It refuses what Discord refuses, and fails its test if it had to."""

import itertools
import math
import re
import threading
import time

from .web import Reply, Server, json_reply


def length(text):
    """Discord does not say how it counts. This is the larger of the likely ways."""
    return len(text.encode("utf-16-le")) // 2


def flaws_of(message):
    embeds = message.get("embeds", [])
    fields = [field for embed in embeds for field in embed.get("fields", [])]
    texts = [(embed.get("title", ""), 256) for embed in embeds]
    texts += [(embed.get("description", ""), 4096) for embed in embeds]
    texts += [(field[key], limit) for field in fields for key, limit in (("name", 256), ("value", 1024))]
    rules = {
        "an empty message": not embeds and not message.get("content"),
        "too much content": length(message.get("content", "")) > 2000,
        "too many embeds or fields": len(embeds) > 10 or len(fields) > 25,
        "an empty field": not all(field["name"].strip() and field["value"].strip() for field in fields),
        "a text over its limit": any(length(text) > limit for text, limit in texts),
        "over 6,000 characters": sum(length(text) for text, _ in texts) > 6000,
        "mentions that ping": message.get("allowed_mentions") != {"parse": []},
    }
    return [flaw for flaw, is_found in rules.items() if is_found]


class Discord:
    """Allows `limit` calls in `window` seconds. Each of `faults`, as in faults.py, meets one request in turn."""

    secret = "stand-in-webhook-secret"

    def __init__(self, limit=20, window=1.0):
        self.limit, self.window = limit, window
        self.faults = []
        # Meets each request while there is none of the above.
        self.lasting_fault = None
        # By id: every version of the message's embed.
        self.messages = {}
        self.requests = []
        self.offences = []
        self._ids = itertools.count(1_300_000_000_000_000_001)
        self._lock = threading.Lock()
        self._used = 0
        self._reset_at = self._closed_until = 0.0
        self._server = Server(self._answer)
        self.url = f"{self._server.url}/api/v10/webhooks/42/{self.secret}"
        self.env = {"KERNELPAD_DISCORD_WEBHOOK": self.url}

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        self._server.close()
        assert error or not self.offences, self.offences

    @property
    def shown(self):
        return [versions[-1] for versions in list(self.messages.values())]

    @property
    def titles(self):
        return [embed["title"] for embed in self.shown]

    def rate_limited(self, seconds):
        """A fault: the 429 of a limit that the headers did not announce, such as the channel's."""

        def fault(_request, _proceed):
            self._closed_until = time.monotonic() + seconds
            body = {"message": "You are being rate limited.", "retry_after": seconds, "global": False}
            return json_reply(429, body, {"Retry-After": math.ceil(seconds)})

        return fault

    def _answer(self, request):
        with self._lock:
            if time.monotonic() < self._closed_until:
                self.offences.append("a call before retry_after had passed")
            fault = self.faults.pop(0) if self.faults else self.lasting_fault
            self.requests.append(request)
        return fault(request, lambda: self._within_limit(request)) if fault else self._within_limit(request)

    def _within_limit(self, request):
        now = time.monotonic()
        if now >= self._reset_at:
            self._used, self._reset_at = 0, now + self.window
        self._used += 1
        wait = math.ceil((self._reset_at - now) * 1000) / 1000
        if self._used > self.limit:
            self.offences.append("a call after X-RateLimit-Remaining: 0")
            return self.rate_limited(wait)(request, None)
        reply = self._serve(request)
        reply.headers.update({"X-RateLimit-Remaining": self.limit - self._used, "X-RateLimit-Reset-After": wait})
        return reply

    def _serve(self, request):
        route = re.fullmatch(rf"/api/v10/webhooks/42/{self.secret}(?:/messages/(\d+))?", request.path)
        if not route:
            return json_reply(404, {"message": "Unknown Webhook", "code": 10015})
        flaws = flaws_of(request.json)
        if request.method != ("PATCH" if route[1] else "POST"):
            flaws.append("the wrong method")
        if not request.headers["User-Agent"].startswith("DiscordBot ("):
            flaws.append("no bot's user agent")
        if flaws:
            self.offences += flaws
            return json_reply(400, {"message": "Invalid Form Body", "code": 50035})
        if route[1] and route[1] not in self.messages:
            return json_reply(404, {"message": "Unknown Message", "code": 10008})
        message_id = route[1] or str(next(self._ids))
        self.messages[message_id] = self.messages.get(message_id, []) + request.json["embeds"]
        return json_reply(200, {"id": message_id}) if route[1] or request.query.get("wait") == "true" else Reply(204)
