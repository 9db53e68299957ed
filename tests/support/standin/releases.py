"""GitHub's releases, as `gh release create` makes them and as anyone downloads them."""

import re
import shutil

from .tls import server_context
from .web import Reply, Server, error_reply, json_reply


class Releases:
    """A published release's files are in `folder`/OWNER/REPO/TAG."""

    def __init__(self, folder, token):
        folder.mkdir(exist_ok=True)
        self.folder, self.token = folder, token
        self.ca_file = folder / "authority.pem"
        self.draft = folder / "draft"
        self.place = None
        # gh takes any other host than github.com for an Enterprise Server, and speaks only TLS to it.
        self.api = Server(self.publish, server_context(self.ca_file, "localhost"), "localhost")
        self.web = Server(self.download, name="github.localhost")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        self.web.close()

    @property
    def env(self):
        return {
            "GITHUB_SERVER_URL": self.web.url,
            "GH_HOST": f"localhost:{self.api.server_port}",
            "GH_ENTERPRISE_TOKEN": self.token,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "SSL_CERT_FILE": self.ca_file,
        }

    def publish(self, request):
        if request.token != self.token:
            return error_reply(401, "Bad credentials")
        if request.method == "HEAD":
            return Reply(404)
        if found := re.fullmatch("/api/v3/repos/(.+)/releases", request.path):
            self.place = self.folder / found[1] / request.json["tag_name"]
            self.draft.mkdir()
        elif request.path == "/uploads":
            (self.draft / request.query["name"]).write_bytes(request.body)
        elif request.path == "/release" and request.json["draft"] is False:
            self.place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.draft, self.place)
        else:
            return error_reply(404, "Not Found")
        url = self.api.url
        return json_reply(200, {"url": f"{url}/release", "upload_url": f"{url}/uploads{{?name,label}}"})

    def download(self, request):
        path = request.path
        if "/releases/download/" in path:
            return Reply(302, headers={"Location": self.web.url + path.replace("/releases/download/", "/")})
        file = self.folder / path.lstrip("/")
        return Reply(200, file.read_bytes()) if file.is_file() else error_reply(404, "Not Found")
