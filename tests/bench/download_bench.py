"""Downloading an artifact.

`kernelpad download` beside `gh run download`, against the stand-in for GitHub, over TLS on loopback, into the system's
temporary folder; the median of five runs. A profile zip holds a folder for each of many runs, with a profiler's JSON
trace, which deflates to a tenth, and the same trace gzipped, which does not deflate; each is about half of the zip.
A zip of noise holds random bytes. There is nothing to inflate in it, so the time goes to TLS, to the disk and, for
kernelpad alone, to the SHA-256 of the whole zip, which gh does not check. Noise has no target.
"""

import gzip
import random
import shutil
import struct
import zlib
from dataclasses import dataclass

from gh import enterprise_stand_in, gh_variables
from measuring import Row, times_less, under
from support import KERNELPAD
from traces import kineto, training_step

MB = 1_000_000
SMALL_FILE = "summary.txt"
SMALL_TEXT = "softmax: 12.3 us\n" * 100


@dataclass(frozen=True)
class Deflated:
    """Deflating gigabytes would take minutes, so a zip repeats a few files that are deflated once."""

    data: bytes
    crc: int
    size: int

    @classmethod
    def of(cls, content):
        return cls(zlib.compress(content, wbits=-15), zlib.crc32(content), len(content))


def zip_of(files):
    body, directory = bytearray(), bytearray()
    for name, file in files.items():
        facts = struct.pack("<5H3L2H", 20, 0, 8, 0, 33, file.crc, len(file.data), file.size, len(name), 0)
        directory += b"PK\1\2\x14\0" + facts + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + facts + name.encode() + file.data
    end = struct.pack("<4H2LH", 0, 0, len(files), len(files), len(directory), len(body), 0)
    return b"".join((body, directory, b"PK\5\6", end))


def profile_files(steps):
    dice = random.Random(1)
    events = [
        event | {"ts": round(step * 100 + dice.uniform(0, 100), 3), "dur": round(dice.expovariate(0.05), 3)}
        for step in range(steps)
        for event in training_step()
    ]
    for number, event in enumerate(events):
        event["args"] = event["args"] | {"External id": number, "Addr": dice.getrandbits(40)}
    trace = kineto(events).encode()
    return {"torch.json": Deflated.of(trace), "trace.json.gz": Deflated.of(gzip.compress(trace, 6))}


def zip_repeating(files, size):
    count = max(2, round(size / sum(len(file.data) for file in files.values())))
    members = [(f"profile.{number}/{name}", file) for number in range(count) for name, file in files.items()]
    members.insert(len(members) // 2, (SMALL_FILE, Deflated.of(SMALL_TEXT.encode())))
    return zip_of(dict(members))


def unpack_rows(bench, github, label, data):
    run = github.add_run({"data": data})
    out = bench.folder / "out"

    def unpack(*argv):
        usage = bench.run([*argv, "--dir", out], env=github.env | gh_variables(github))
        assert (out / SMALL_FILE).read_text() == SMALL_TEXT
        shutil.rmtree(out)
        return usage

    ours, theirs = bench.alternate(
        5,
        lambda: unpack(KERNELPAD, "download", run.id, "data"),
        lambda: unpack("gh", "run", "download", run.id, "--name", "data"),
    )
    seconds, peaks = (
        [[getattr(usage, figure) for usage in runs] for runs in (ours, theirs)] for figure in ("seconds", "peak_mib")
    )
    target = times_less(2) if label == "profiles" else None
    yield Row(f"Download and unpack {len(data) / MB:.0f} MB of {label}", "s", *seconds, target)
    yield Row("Its peak memory, the worst run", "MiB", *peaks, under(64), summary=max)


def member_row(bench, github, data):
    run = github.add_run({"data": data})

    def kilobytes_moved(*argv):
        before = github.storage.bytes_sent
        usage = bench.run(argv, env=github.env | gh_variables(github))
        return usage.stdout, (github.storage.bytes_sent - before) / 1000

    text, ours = kilobytes_moved(KERNELPAD, "download", run.id, "data", "--file", SMALL_FILE)
    assert text == SMALL_TEXT
    _, theirs = kilobytes_moved("gh", "run", "download", run.id, "--name", "data", "--dir", bench.folder / "whole")
    shutil.rmtree(bench.folder / "whole")
    return Row(f"Bytes moved for one small file of {len(data) / MB:.0f} MB", "kB", [ours], [theirs], times_less(100))


def measure(bench):
    sizes = [5 * MB] if bench.quick else [35 * MB, 350 * MB]
    profile = profile_files(500 if bench.quick else 5000)
    noise = {"noise.bin": Deflated.of(random.Random(1).randbytes(MB if bench.quick else 7 * MB))}
    with enterprise_stand_in(bench.folder) as github:
        for label, files in (("profiles", profile), ("noise", noise)):
            for size in sizes:
                yield from unpack_rows(bench, github, label, zip_repeating(files, size))
        yield member_row(bench, github, zip_repeating(profile, sizes[-1]))
