"""Each way to install kernelpad gives programs that run a job where the checkout and the build cannot be seen."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from packaged import TARBALL, build_setting, not_sanitized, on_debian
from standin import StandIn
from support import BUILD, ROOT, RUNNER, VERSION, clean_environment, need_program, run_program

pytestmark = not_sanitized

# What docs/install.md asks of a machine.
RUNTIMES = re.compile(r"/(ld-linux|lib(c|m|gcc_s|stdc\+\+)\.so)")
NEWEST_SYMBOLS = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29)}


def tool(*argv, cwd=None, **options):
    """In the developer's own environment, which has the compiler cache."""
    return run_program(argv, cwd=cwd, env=os.environ, expect=0, **options).stdout


def libraries_of(program):
    return [Path(path) for path in re.findall(r"(/.*) \(0x", tool("ldd", program))]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    tool(ROOT / "scripts" / "package", "--from", BUILD, "--to", folder)
    return folder


@pytest.fixture(scope="module")
def tarball(packages, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("a prefix")
    tool("tar", "-xzf", packages / TARBALL, "--strip-components", "1", "-C", prefix)
    return prefix


@pytest.fixture(scope="module")
def deb(packages):
    (file,) = packages.glob(f"kernelpad_{VERSION}_*.deb")
    return file


def run_example(prefix, folder, *, hidden_libraries=()):
    """Reaches the programs through a link, as from a folder on PATH."""
    (folder / "kernelpad").symlink_to(prefix / "bin" / "kernelpad")
    hiding = [word for tree in (ROOT, BUILD) for word in ("--tmpfs", tree)]
    for library in libraries_of(BUILD / "bin" / "kernelpad"):
        # The compiler needs zlib.
        if library.name in hidden_libraries and library.name != "libz.so.1":
            hiding += ["--ro-bind", "/dev/null", library.resolve()]
    task = prefix / "share" / "kernelpad" / "examples" / "softmax-cpp"
    argv = [need_program("bwrap"), "--dev-bind", "/", "/", *hiding, "./kernelpad", "run", task, "--local", "--json"]
    environment = clean_environment(folder / "home", PATH="/usr/bin:/bin")

    result = json.loads(run_program(argv, cwd=folder, env=environment, expect=0).stdout)

    # In the full sandbox the runner starts itself again, and must find its libraries there too.
    assert (result["verdict"], result["isolation"]) == ("passed", "bubblewrap")


def bundled_in(prefix):
    return {library.name for library in (prefix / "lib" / "kernelpad").iterdir()}


def bare_root(prefix):
    """A system that has nothing but the C and C++ runtimes, and `prefix` at /kernelpad."""
    argv = [need_program("bwrap"), "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"]
    for library in libraries_of(RUNNER):
        if RUNTIMES.search(str(library)):
            argv += ["--ro-bind", library, library]
    return [*argv, "--ro-bind", prefix, "/kernelpad"]


@on_debian
def test_every_published_file_has_its_checksum(packages):
    checked = tool("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=packages).replace(": OK", "").split()

    assert sorted([*checked, "SHA256SUMS"]) == sorted(os.listdir(packages))


@on_debian
def test_the_tarball_runs_a_job_with_its_own_libraries(tarball, tmp_path):
    run_example(tarball, tmp_path, hidden_libraries=bundled_in(tarball))


@on_debian
def test_the_tarball_starts_on_a_bare_system_where_the_build_does_not(tarball, tmp_path):
    def start(prefix, program, *arguments, expect=0):
        argv = [*bare_root(prefix), f"/kernelpad/bin/{program}", *arguments]
        return run_program(argv, cwd=tmp_path, env=clean_environment("/tmp"), expect=expect)

    assert json.loads(start(tarball, "kernelpad-runner", "--describe").stdout)["version"] == VERSION
    assert "softmax" in start(tarball, "kernelpad", "check", "/kernelpad/share/kernelpad/examples/softmax-cpp").stdout
    assert "error while loading shared libraries" in start(BUILD, "kernelpad-runner", "--version", expect=127).stderr


@on_debian
def test_the_tarball_resolves_names_and_trusts_the_roots_of_another_kind_of_system(tarball, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n")
    with StandIn(tmp_path, tls=True) as github:

        def ask(roots_file):
            files = ("--ro-bind", tmp_path / "hosts", "/etc/hosts", "--ro-bind", github.ca_file, roots_file)
            argv = [*bare_root(tarball), *files, "/kernelpad/bin/kernelpad", "artifacts", "1"]
            settings = {"GITHUB_API_URL": github.api_url, "GITHUB_REPO": github.repo, "GITHUB_TOKEN": github.token}
            return run_program(argv, cwd=tmp_path, env=clean_environment("/tmp", **settings))

        assert "certificate" in ask("/elsewhere.crt").stderr
        assert not github.calls
        ask("/etc/pki/tls/certs/ca-bundle.crt")
        assert github.calls


@on_debian
def test_the_tarball_needs_no_newer_system_than_the_manual_says(tarball):
    if not Path("/etc/debian_version").read_text().startswith("12."):
        pytest.skip("releases are built on Debian 12")
    table = tool("objdump", "--dynamic-syms", *tarball.glob("bin/*"), *tarball.glob("lib/kernelpad/*"))
    needed = re.findall(r"\((GLIBC|GLIBCXX)_([0-9.]+)\) +(\S+)", table)

    assert needed
    assert [name for kind, version, name in needed if tuple(map(int, version.split("."))) > NEWEST_SYMBOLS[kind]] == []


@on_debian
def test_each_bundled_library_comes_with_its_licence(tarball):
    notices = tarball / "share" / "doc" / "kernelpad" / "third-party"
    owners = tool("dpkg-query", "--search", *(f"*/{name}" for name in bundled_in(tarball)))

    shipped = {file.read_bytes() for file in notices.glob("*.copyright")}
    for owner in re.findall(r"^[^:\n]+", owners, re.MULTILINE):
        assert Path("/usr/share/doc", owner, "copyright").read_bytes() in shipped, owner
    assert "Apache License" in (notices / "common-licenses" / "Apache-2.0").read_text()


@on_debian
def test_the_deb_runs_a_job_and_depends_on_each_library_that_it_does_not_bring(deb, tmp_path):
    tool("dpkg-deb", "--extract", deb, tmp_path / "root")
    prefix = tmp_path / "root" / "usr"
    depends = {entry.split()[0] for entry in tool("dpkg-deb", "--field", deb, "Depends").split(",")}
    foreign = {path.name for path in libraries_of(prefix / "bin" / "kernelpad")} - bundled_in(prefix)
    owners = {tool("dpkg-query", "--search", f"/*lib/*-linux-gnu/{name}").split(":")[0] for name in foreign}

    assert depends == owners | {"bubblewrap", "ca-certificates"}
    # Their names change with each release of Debian or Ubuntu, so the package would fit only one.
    assert not [name for name in depends if re.match("lib(boost|fmt|yaml|zip)", name)]
    run_example(prefix, tmp_path, hidden_libraries=bundled_in(prefix))


@on_debian
def test_the_deb_has_completions_the_manual_and_a_sound_unit_that_is_not_enabled(deb, tmp_path):
    tool("dpkg-deb", "--extract", deb, tmp_path)
    share = tmp_path / "usr" / "share"
    unit = tmp_path / "usr" / "lib" / "systemd" / "system" / "kernelpad.service"

    for shell, file in {
        "bash": "bash-completion/completions/kernelpad",
        "zsh": "zsh/vendor-completions/_kernelpad",
        "fish": "fish/vendor_completions.d/kernelpad.fish",
    }.items():
        assert (share / file).read_text() == tool(tmp_path / "usr" / "bin" / "kernelpad", "completion", shell)
    assert sorted(os.listdir(share / "doc" / "kernelpad" / "docs")) == sorted(os.listdir(ROOT / "docs"))
    assert (os.listdir(tmp_path), os.listdir(unit.parent)) == (["usr"], [unit.name])

    verify = [need_program("systemd-analyze"), "verify", "--recursive-errors=no", f"--root={tmp_path}", unit]
    # It only warns of a setting that it does not know.
    assert run_program(verify, cwd=tmp_path, env={}, expect=0).stderr == ""


@on_debian
def test_the_units_command_serves_and_stops_cleanly(tarball, tmp_path):
    unit = (tarball / "lib" / "systemd" / "system" / "kernelpad.service").read_text()
    command = re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1].replace("%S", str(tmp_path))
    # For a dynamic user systemd makes the state folder a link.
    (tmp_path / "private").mkdir()
    (tmp_path / "kernelpad").symlink_to("private")
    settings = {"KERNELPAD_API_TOKEN": "0123456789abcdef" * 3, "KERNELPAD_SERVE_FLAGS": "--listen 127.0.0.1:0"}

    with StandIn(tmp_path) as github:
        environment = {"PATH": str(tarball / "bin"), **settings, **github.env}
        argv = ["/bin/sh", "-c", f"exec {command}"]
        with subprocess.Popen(argv, cwd="/", env=environment, stdout=subprocess.PIPE, text=True) as service:
            address = service.stdout.readline()
            service.terminate()

    assert (address.startswith("http://127.0.0.1:"), service.returncode) == (True, 0)
    assert os.listdir(tmp_path / "private")


def test_a_copy_of_the_source_builds_and_installs_programs_that_outlive_it(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this source is no git checkout")
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    for name in tool("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if name and os.path.lexists(ROOT / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, clone / name, follow_symlinks=False)
    # It is built as the build under test was, so that the compiler cache has every object.
    alike = [f"-D{name}={build_setting(name)}" for name in ("CMAKE_BUILD_TYPE", "KERNELPAD_UNITY", "KERNELPAD_WERROR")]

    tool("cmake", "--preset", "release", "-DBUILD_TESTING=OFF", *alike, cwd=clone)
    tool("cmake", "--build", "build", "--parallel", os.cpu_count(), cwd=clone, timeout=1000)
    tool("cmake", "--install", "build", "--prefix", prefix, cwd=clone)
    shutil.rmtree(clone)

    run_example(prefix, tmp_path)
