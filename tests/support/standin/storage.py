"""Where downloads are redirected to. It behaves as Azure Blob Storage does."""

import re
import secrets
import time

from .web import Reply, Server


class Storage:
    SIGNATURE_PREFIX = "signature-"

    def __init__(self, with_faults, tls):
        self._with_faults = with_faults
        self._links = {}
        self.requests = []
        self.bytes_sent = 0
        self.server = Server(self._answer, tls)

    def link(self, data):
        signature = self.SIGNATURE_PREFIX + secrets.token_hex(8)
        self._links[signature] = (data, time.time() + 60)
        return f"{self.server.url}/results/blob.zip?sp=r&sig={signature}"

    def data_behind(self, request):
        return self._links[request.query["sig"]][0]

    def _answer(self, request):
        self.requests.append(request)
        reply = self._with_faults("storage", request, lambda: self._serve(request))
        self.bytes_sent += len(reply.body) if reply.cut_after is None else reply.cut_after
        return reply

    def _serve(self, request):
        data, expiry = self._links.get(request.query.get("sig"), (b"", 0))
        if "Authorization" in request.headers:
            return Reply(400, b"<Error><Code>InvalidAuthenticationInfo</Code></Error>")
        if time.time() > expiry:
            return Reply(403, b"<Error><Code>AuthenticationFailed</Code></Error>")
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        if not asked:
            return Reply(200, data, {"Content-Type": "application/zip"})
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        if first > last:
            return Reply(416)
        return Reply(206, memoryview(data)[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(data)}"})
