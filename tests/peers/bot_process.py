"""kernelbot's own backend, API and Discord command in one process, on the Python that kernelbot needs.

Usage: bot_process.py kernelpad|github. Prints its URL. The routes under /test do what admins and Discord would.
"""

import asyncio
import base64
import datetime
import functools
import os
import socket
import sys
import types
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

# Neither Debian nor conda-forge has these two packages.
sys.modules["modal"] = types.ModuleType("modal")
sys.modules["better_profanity"] = SimpleNamespace(profanity=SimpleNamespace(contains_profanity=lambda _: False))

import uvicorn  # noqa: E402
import yoyo  # noqa: E402
from fastapi import FastAPI  # noqa: E402
from kernelbot.api import main as api  # noqa: E402
from kernelbot.cogs.leaderboard_cog import LeaderboardSubmitCog  # noqa: E402
from kernelbot.env import env  # noqa: E402
from kernelpad.kernelbot import KernelpadLauncher, label_jobs  # noqa: E402
from libkernelbot.backend import KernelBackend  # noqa: E402
from libkernelbot.background_submission_manager import BackgroundSubmissionManager  # noqa: E402
from libkernelbot.launchers import github  # noqa: E402
from libkernelbot.task import make_task_definition  # noqa: E402

USER = SimpleNamespace(id=7, name="ada", global_name=None, mention="<@7>")
app = FastAPI()


def migrate():
    database = yoyo.get_backend(env.DATABASE_URL)
    with database.lock():
        migrations = yoyo.read_migrations(f"{os.environ['KERNELBOT']}/src/migrations")
        database.apply_migrations(database.to_apply(migrations))


def github_launcher():
    """kernelbot's own launcher has no setting for GitHub's address or for its waits, so this patches both."""
    unpaced = {"seconds_between_requests": 0, "seconds_between_writes": 0}
    github.Github = functools.partial(github.Github, base_url=os.environ["GITHUB_API_URL"], **unpaced)
    github.asyncio = SimpleNamespace(to_thread=asyncio.to_thread, sleep=lambda seconds: asyncio.sleep(seconds / 100))
    return github.GitHubLauncher(env.GITHUB_REPO, env.GITHUB_TOKEN, env.GITHUB_WORKFLOW_BRANCH)


@app.post("/leaderboards")
async def create_leaderboard(body: dict):
    with api.backend_instance.db as db:
        return db.create_leaderboard(
            name=body["name"],
            deadline=datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1),
            definition=make_task_definition(Path(body["folder"])),
            creator_id=1,
            forum_id=1,
            gpu_types=body["gpus"],
        )


@app.get("/newest/{leaderboard}")
async def newest_submission(leaderboard: str):
    with api.backend_instance.db as db:
        db.cursor.execute(
            "SELECT max(id) FROM leaderboard.submission WHERE leaderboard_id = %s",
            [db.get_leaderboard_id(leaderboard)],
        )
        return dict(db.get_submission_by_id(db.cursor.fetchone()[0]))


@app.post("/discord")
async def discord_command(body: dict):
    """Gives what Discord would have shown."""
    shown = {"progress": [], "thread": [], "replies": [], "files": {}}

    def channel(name):
        async def send(content, file=None, **_):
            if len(content) > 2000:
                raise ValueError("Discord refuses a message of over 2,000 characters")
            shown[name].append(content)
            if file:
                shown["files"][file.filename] = base64.b64encode(file.fp.read()).decode()

        return send

    thread = SimpleNamespace(send=channel("thread"), add_user=mock.AsyncMock(), jump_url="the thread")
    interaction = SimpleNamespace(
        user=USER,
        response=SimpleNamespace(is_done=lambda: True),
        followup=SimpleNamespace(send=channel("replies")),
        edit_original_response=channel("progress"),
        channel=SimpleNamespace(create_thread=mock.AsyncMock(return_value=thread)),
    )
    script = SimpleNamespace(filename="submission.py", read=mock.AsyncMock(return_value=body["code"].encode()))
    cog = LeaderboardSubmitCog(SimpleNamespace(backend=api.backend_instance, leaderboard_db=api.backend_instance.db))
    command = cog.get_command({"leaderboard": "ranked"}.get(body["mode"], body["mode"]))
    await command.callback(cog, interaction, script=script, leaderboard_name=body["leaderboard"], gpu=body["gpu"])
    return shown


async def serve(launcher):
    """Starts the bot as kernelbot's main.py does, except that it listens only on loopback."""
    backend = KernelBackend(env)
    backend.register_launcher(launcher)
    label_jobs(backend)
    with backend.db as db:
        if not db.validate_cli_id(USER.name):
            db.init_user_from_cli(USER.name, "discord")
            db.create_user_from_cli(str(USER.id), USER.name, USER.name, "discord")
    api.init_api(backend)
    api.app.mount("/test", app)
    manager = api.init_background_submission_manager(BackgroundSubmissionManager(backend))
    await manager.start()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.__stdout__, flush=True)
    try:
        await uvicorn.Server(uvicorn.Config(api.app, access_log=False)).serve([listener])
    finally:
        await manager.stop()


if __name__ == "__main__":
    # The migrations print, and stdout must hold only the URL.
    sys.stdout = sys.stderr
    migrate()
    asyncio.run(serve(github_launcher() if sys.argv[1] == "github" else KernelpadLauncher()))
