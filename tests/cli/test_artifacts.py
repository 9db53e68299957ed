"""artifacts and download against the stand-in."""

import io
import json
import random
import signal
import stat
import subprocess
import zipfile

import pytest
from launching import wait_until
from standin import faults, upload_zip
from support import KERNELPAD, clean_environment, need_program, need_tool, run_program

MIB = 1 << 20
NOISE = random.Random(1).randbytes(12 * MIB)
LARGE = upload_zip({"before.bin": NOISE[: 10 * MIB], "small.txt": "hello", "after.bin": NOISE[10 * MIB :]}, stored=True)


@pytest.fixture
def run(github):
    return github.add_run()


@pytest.fixture
def download(kernelpad, github, run):
    def call(*arguments, name="data", expect=0):
        done = kernelpad("download", run.id, name, *arguments, env=github.env, expect=expect, text=False)
        done.stderr = done.stderr.decode()
        assert github.storage.SIGNATURE_PREFIX not in done.stderr
        return done

    return call


def files_under(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_index_has_every_page_and_both_links(kernelpad, github, run):
    for number in range(2345):
        run.upload(f"part-{number}", b"x")
    index = json.loads(kernelpad("artifacts", run.id, "--json", env=github.env, expect=0).stdout)["artifacts"]
    assert [item["id"] for item in index] == [item.id for item in run.artifacts]
    last = run.artifacts[-1].id
    assert index[-1]["public_download_url"] == f"{github.html_url}/actions/runs/{run.id}/artifacts/{last}"
    assert index[-1]["archive_download_url"] == f"{github.repo_api_url}/actions/artifacts/{last}/zip"


def test_a_name_cannot_steer_the_terminal(kernelpad, github, run):
    run.upload("a\x1b[2Jb", b"x")
    assert "\x1b" not in kernelpad("artifacts", run.id, env=github.env, expect=0).stdout


def test_of_two_with_one_name_the_index_keeps_both_and_the_newer_is_read(kernelpad, download, github, run):
    run.upload("data", {"a": "old"}).created -= 100
    run.upload("data", {"a": "new"})
    run.upload("data", {"a": "older, with the highest id"}).created -= 200
    assert download("--file", "a").stdout == b"new"
    assert kernelpad("artifacts", run.id, env=github.env, expect=0).stdout.count("data") == 3


def test_an_expired_artifact_is_called_that(kernelpad, download, github, run):
    run.upload("data", {"a": "x"}).expired = True
    assert "expired" in kernelpad("artifacts", run.id, env=github.env, expect=0).stdout
    assert "'data' expired" in download("--file", "a", expect=3).stderr


def test_an_artifact_that_expires_after_it_was_listed(download, github, run):
    run.upload("data", {"a": "x"})
    github.inject("artifact_link", faults.answer(410, "Artifact has expired"))
    assert "Artifact has expired" in download("--dir", "out", expect=3).stderr


def test_what_is_missing_is_named_with_what_there_is(download, github, run):
    run.upload("data", LARGE)
    assert "it has: data" in download("--file", "a", name="other", expect=3).stderr
    assert "before.bin, small.txt" in download("--file", "absent", expect=3).stderr
    assert github.storage.bytes_sent < MIB


@pytest.mark.parametrize("arguments", [[], ["--file", "a", "--dir", "b"], ["--file", "a", "--json"], ["--dir", ""]])
def test_bad_usage(download, github, arguments):
    download(*arguments, expect=2)
    assert not github.calls


@pytest.mark.parametrize("options", [{}, {"stored": True}, {"zip64": True}, {"stored": True, "zip64": True}])
def test_every_kind_of_zip_unpacks(download, run, tmp_path, options):
    files = {"a.txt": b"text", "empty": b"", "größe/核.json": b"{}", "inner": b"PK\x07\x08" * 99 + NOISE[:300_000]}
    run.upload("data", upload_zip(files, **options))
    assert json.loads(download("--dir", "out", "--json").stdout) == {"dir": "out", "files": list(files)}
    assert files_under(tmp_path / "out") == files
    assert download("--file", "größe/核.json").stdout == b"{}"


@pytest.mark.parametrize("level", [0, 6])
def test_zips_from_upload_artifacts_own_writer(download, run, tmp_path, level):
    archiver = json.dumps(str(need_tool("node/node_modules/archiver")))
    script = f"""
        const zip = require({archiver}).create("zip", {{zlib: {{level: {level}}}}});
        const stream = text => require("stream").Readable.from([Buffer.from(text)]);
        zip.pipe(process.stdout);
        zip.append(stream("x".repeat(9999)), {{name: "größe/a.txt"}}).append(stream(""), {{name: "empty"}}).finalize();
    """
    real = run_program([need_program("node"), "-e", script], cwd=tmp_path, env=None, expect=0, text=False).stdout
    files = {"größe/a.txt": b"x" * 9999, "empty": b""}
    run.upload("data", real)
    download("--dir", "out")
    assert files_under(tmp_path / "out") == files

    def form(data):
        return [(entry.flag_bits, entry.compress_type) for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()]

    assert form(upload_zip(files, stored=level == 0)) == form(real)


def test_a_zip64_directory_of_more_than_65535_entries(download, run):
    run.upload("data", upload_zip({str(number): str(number) for number in range(66_000)}, stored=True))
    assert download("--file", "65999").stdout == b"65999"


@pytest.mark.parametrize("size", [0, 3, MIB])
def test_an_artifact_that_is_no_zip_is_one_file_of_its_name(download, run, tmp_path, size):
    run.upload("report.bin", NOISE[:size])
    assert download("--file", "report.bin", name="report.bin").stdout == NOISE[:size]
    download("--dir", "out", name="report.bin")
    assert files_under(tmp_path / "out") == {"report.bin": NOISE[:size]}
    assert "no zip" in download("--file", "other", name="report.bin", expect=3).stderr


def test_a_small_member_moves_few_bytes_over_one_link(download, github, run):
    run.upload("data", LARGE)
    assert download("--file", "small.txt").stdout == b"hello"
    assert github.storage.bytes_sent < MIB / 4
    assert len(github.calls_to("artifact_link")) == 1


def test_a_large_member_takes_few_requests(download, github, run):
    run.upload("data", LARGE)
    assert download("--file", "before.bin").stdout == NOISE[: 10 * MIB]
    assert len(github.storage.requests) < 12


@pytest.mark.parametrize("fault", [faults.ignore_range, faults.answer(416), faults.damage(0.99), faults.cut_short])
def test_a_member_is_read_whatever_happens_to_a_range(download, github, run, fault):
    run.upload("data", LARGE)
    github.inject("storage", fault, times=None if fault is faults.ignore_range else 1)
    assert download("--file", "after.bin").stdout == NOISE[10 * MIB :]


def test_damage_inside_a_ranged_member_is_caught_by_its_crc(download, github, run):
    run.upload("data", LARGE)
    github.inject("storage", faults.delay(0), times=3)
    github.inject("storage", faults.damage())
    assert download("--file", "after.bin").stdout == NOISE[10 * MIB :]
    assert github.storage.bytes_sent > len(LARGE)


def test_a_cut_download_goes_on_where_it_was_with_a_fresh_link(download, github, run, tmp_path):
    run.upload("data", LARGE)
    github.inject("storage", faults.cut_short, times=3)
    assert download("--dir", "out").stderr.startswith("downloading data\n")
    assert (tmp_path / "out" / "after.bin").read_bytes() == NOISE[10 * MIB :]
    assert github.storage.bytes_sent < len(LARGE) + MIB / 8
    assert len({request.query["sig"] for request in github.storage.requests}) == 4


def test_a_cut_download_starts_again_where_ranges_are_ignored(download, github, run, tmp_path):
    run.upload("data", LARGE)
    github.inject("storage", faults.cut_short)
    github.inject("storage", faults.ignore_range)
    download("--dir", "out")
    assert sorted(files_under(tmp_path / "out")) == ["after.bin", "before.bin", "small.txt"]
    assert len(github.storage.requests) == 2


def test_a_large_zip_takes_one_request_and_leaves_only_its_files(download, github, run, tmp_path):
    files = {"noise.bin": NOISE[: 5 * MIB], "text": b"x" * 9 * MIB}
    run.upload("data", files)
    download("--dir", "out")
    assert files_under(tmp_path / "out") == files
    assert (len(list((tmp_path / "out").iterdir())), len(github.storage.requests)) == (2, 1)


@pytest.mark.parametrize("damaged", range(4))
def test_of_large_files_that_unpack_side_by_side_none_appears_if_one_is_damaged(download, run, tmp_path, damaged):
    data = bytearray(upload_zip({str(number): NOISE[:MIB] for number in range(4)}, stored=True))
    data[damaged * MIB + MIB // 2] ^= 1
    run.upload("data", bytes(data))
    assert f"'{damaged}' from the zip: CRC" in download("--dir", "out", expect=3).stderr
    assert not list((tmp_path / "out").iterdir())


def test_no_file_is_replaced_before_the_digest_is_known(download, run, tmp_path):
    run.upload("data", LARGE).digest = "sha256:" + "0" * 64
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "before.bin").write_text("mine")
    assert "SHA-256" in download("--dir", "out", expect=3).stderr
    assert files_under(tmp_path / "out") == {"before.bin": b"mine"}


def test_a_zip_that_lags_behind_its_listing_is_waited_for(download, github, run):
    run.upload("data", {"a": "x"})
    github.inject("artifact_link", faults.answer(404, "Not Found"), times=2)
    assert download("--file", "a").stdout == b"x"


def test_an_interrupted_download_answers_in_json_and_leaves_nothing(github, run, tmp_path):
    run.upload("data", LARGE)
    github.inject("storage", faults.cut_short)
    github.inject("storage", faults.answer(503, headers={"Retry-After": 600}), times=None)
    argv = [KERNELPAD, "download", str(run.id), "data", "--dir", "out", "--json"]
    environment = clean_environment(tmp_path / "home", **github.env)
    with subprocess.Popen(argv, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(github.storage.requests) == 2)
        finally:
            process.send_signal(signal.SIGINT)
        answer = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, answer["verdict"]) == (130, "cancelled")
    assert not list((tmp_path / "out").iterdir())


def test_damage_is_caught_without_a_digest_too(download, github, run):
    run.upload("data", upload_zip({"a": NOISE[:1000]}, stored=True), old_uploader=True)
    github.inject("storage", faults.damage())
    assert download("--file", "a").stdout == NOISE[:1000]
    assert len(github.storage.requests) == 2


def test_nothing_is_delivered_of_what_stays_damaged(download, github, run, tmp_path):
    run.upload("data", LARGE)
    github.inject("storage", faults.damage(), times=None)
    assert download("--file", "after.bin", expect=3).stdout == b""
    assert "SHA-256" in download("--dir", "out", expect=3).stderr
    assert files_under(tmp_path / "out") == {}


def test_a_member_that_was_uploaded_damaged_is_refused(download, run):
    run.upload("data", upload_zip({"a": "some text"}, stored=True).replace(b"some", b"same"))
    done = download("--file", "a", expect=3)
    assert (done.stdout, "CRC" in done.stderr) == (b"", True)


@pytest.mark.parametrize("name", ["../up.txt", "a/../../up.txt", "link"])
def test_an_entry_that_leaves_the_folder_or_is_a_symlink_is_refused_by_name(download, run, tmp_path, name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("fine.txt", "text")
        archive.writestr(entry, "fine.txt")
    run.upload("data", data.getvalue())
    assert f"'{name}'" in download("--dir", "deep/out", expect=3).stderr
    assert files_under(tmp_path / "deep") == {}


def test_an_artifact_over_the_size_limit_is_refused_before_it_moves(download, github, run):
    run.upload("data", {"a": "x"}).size = 33 << 30
    assert "limit of 32" in download("--dir", "out", expect=3).stderr
    assert not github.storage.requests
