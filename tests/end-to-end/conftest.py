import pytest

pytest.register_assert_rewrite("support")

from support import KERNELPAD, clean_environment, run_program  # noqa: E402


@pytest.fixture
def kernelpad(tmp_path):
    """kernelpad("check", task, expect=0, env={...}) runs the real binary in the test's own folder."""

    def run(*arguments, env=None, cwd=tmp_path, **options):
        environment = clean_environment(tmp_path / "home", **(env or {}))
        return run_program([KERNELPAD, *arguments], cwd=cwd, env=environment, **options)

    return run
