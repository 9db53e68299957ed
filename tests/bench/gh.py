"""GitHub's own command-line client, pointed at a stand-in."""

from standin import StandIn


def _overlook_token(request, proceed):
    """gh 2.23 sends an Enterprise Server's token on to the storage."""
    del request.headers["Authorization"]
    return proceed()


def enterprise_stand_in(folder, *arguments):
    """gh takes every host but github.com for an Enterprise Server, and speaks only TLS."""
    github = StandIn(folder, *arguments, tls=True, prefix="/api/v3")
    github.inject("storage", _overlook_token, times=None)
    return github


def gh_variables(github):
    """They name the host and the repository, so a command needs no flag for either."""
    host = f"localhost:{github.api.server_port}"
    return {
        "GH_HOST": host,
        "GH_REPO": f"{host}/{github.repo}",
        "GH_ENTERPRISE_TOKEN": github.token,
        "GH_NO_UPDATE_NOTIFIER": 1,
        "SSL_CERT_FILE": github.ca_file,
        "TMPDIR": github.folder,
    }
