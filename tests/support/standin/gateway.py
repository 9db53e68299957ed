"""A reverse proxy that serves a kernelpad service under a path, and can fail as one does."""

from urllib.parse import quote

from .web import Reply, Server


class Gateway:
    """Each of `faults`, as in faults.py, meets one submission or deletion in turn. A stream is passed on at its end."""

    def __init__(self, service):
        self.faults = []
        self.submissions = []
        self._service = service
        self._server = Server(self._answer)
        self.url = self._server.url + "/behind/"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.close()

    def _answer(self, request):
        is_submission = (request.method, request.path) == ("POST", "/behind/v1/jobs")
        if is_submission:
            self.submissions.append(request)
        if self.faults and (is_submission or request.method == "DELETE"):
            return self.faults.pop(0)(request, lambda: self._forward(request))
        return self._forward(request)

    def _forward(self, request):
        path = quote(request.path.removeprefix("/behind"))
        answer = self._service.request(request.method, path, request.body or None, dict(request.headers))
        kept = {name: answer.headers[name] for name in ("Content-Type", "Retry-After") if answer.headers.get(name)}
        return Reply(answer.status, answer.body, kept)
