"""What every command shares: --help, --version, typos, colour, and completion in the real shells."""

import contextlib
import json
import os
import pty
import re
import shlex
import subprocess

import pytest
from support import EXAMPLES, KERNELPAD, ROOT, RUNNER, VERSION, clean_environment, need_program, run_program


def section(text, title):
    return text.partition(f"\n{title}:\n")[2].partition("\n\n")[0]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[A-Za-z][a-z-]*", text))


@pytest.fixture(scope="module")
def helps(tmp_path_factory):
    """The text of --help by verb, and the program's own under ""."""
    folder = tmp_path_factory.mktemp("help")

    def help_of(*verb):
        return run_program([KERNELPAD, *verb, "--help"], cwd=folder, env=clean_environment(folder), expect=0).stdout

    top = help_of()
    verbs = re.findall(r"^  ([a-z]+)", section(top, "Commands"), re.MULTILINE)
    assert {"run", "doctor", "completion"} < set(verbs)
    return {"": top} | {verb: help_of(verb) for verb in verbs}


def declared_flags(help_text):
    return flags_in(" ".join(re.findall(r"^  (-\S+)", section(help_text, "Options"), re.MULTILINE)))


def test_every_help_has_examples_whose_flags_exist(helps):
    for verb, text in helps.items():
        commands = re.findall(r"\bkernelpad ([a-z]+)([^|&>)\n]*)", section(text, "Examples"))
        assert any(name == verb or not verb for name, _ in commands), f"no example of '{verb}'"
        for name, rest in commands:
            assert flags_in(rest) <= declared_flags(helps[name]), f"kernelpad {name}{rest}"


def test_the_manual_lists_every_command(helps):
    table = "".join(line for line in (ROOT / "docs" / "commands.md").open() if line.startswith("| `"))

    assert [verb for verb in helps if not re.search(rf"`{verb}[ `]", table)] == []


def test_the_manual_has_every_flag_of_every_command_on_a_page_that_names_the_command(helps):
    pages = [page.read_text() for page in (ROOT / "docs").glob("*.md")]
    missing = []
    for verb, text in helps.items():
        documented = flags_in("\n".join(page for page in pages if re.search(rf"(`|kernelpad ){verb}\b", page)))
        # One spelling of a flag will do, such as -D for --define.
        spellings = re.findall(r"^  (-\S+)", section(text, "Options"), re.MULTILINE)
        missing += [f"{verb} {names}" for names in spellings if not flags_in(names) & documented]

    assert missing == []


def test_the_manual_shows_no_command_with_a_flag_that_it_lacks(helps):
    unknown = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for verb, rest in re.findall(r"\bkernelpad ([a-z]+)([^|&>)`#\n]*)", page.read_text()):
            if verb in helps:
                unknown += [f"{page.name}: {verb} {flag}" for flag in flags_in(rest) - declared_flags(helps[verb])]

    assert unknown == []


def test_both_programs_tell_their_version_and_the_runner_has_examples_too(tmp_path):
    def output(*argv, expect=0):
        done = run_program(argv, cwd=tmp_path, env=clean_environment(tmp_path), expect=expect)
        return done.stdout + done.stderr

    assert output(KERNELPAD, "--version") == f"kernelpad {VERSION}\n"
    assert output(RUNNER, "--version") == f"kernelpad-runner {VERSION}\n"
    assert "kernelpad-runner --describe" in section(output(RUNNER, "--help"), "Examples")
    assert "did you mean '--describe'?" in output(RUNNER, "--descirbe", expect=2)


@pytest.mark.parametrize(
    ("line", "error", "hint"),
    [
        ("docter --local", "unknown command 'docter'", "did you mean 'doctor'?"),
        ("frobnicate", "unknown command 'frobnicate'", "see `kernelpad --help`"),
        ("--verison", "unknown flag '--verison'", "did you mean '--version'?"),
        ("run task --mdoe test", "unknown flag '--mdoe'", "did you mean '--mode'?"),
        ("run task --queue_timeout=5", "unknown flag '--queue_timeout'", "did you mean '--queue-timeout'?"),
        ("compare --treshold=2", "unknown flag '--treshold'", "did you mean '--threshold'?"),
        ("check task --zzz", "unknown flag '--zzz'", "see `kernelpad check --help`"),
        ("--local run task", "--local must come after the command", "see `kernelpad run --help`"),
        ("cancel -- 1 2", "unexpected argument '2'", "see `kernelpad cancel --help`"),
        ("compare one", "NEW is required", "see `kernelpad compare --help`"),
        ("", "no command was given", "see `kernelpad --help`"),
    ],
)
def test_a_typo_is_named_with_the_word_that_was_likely_meant(kernelpad, line, error, hint):
    answer = json.loads(kernelpad("--json", *line.split(), expect=2).stdout)

    assert (answer["error"], answer["hint"]) == (error, hint)


def run_on_terminal(argv, folder, environment, keys=""):
    """All that the program wrote there."""
    ours, theirs = pty.openpty()
    argv = ["timeout", "--signal=KILL", "120", "setsid", "--ctty", "--wait", *argv]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with (
        subprocess.Popen(argv, cwd=folder, env=environment | {"TERM": "xterm"}, **streams),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        os.write(ours, keys.encode())
        shown = b""
        # The end of a terminal reads as an error.
        with contextlib.suppress(OSError):
            while piece := screen.read(4096):
                shown += piece
    return shown.decode(errors="replace")


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_no_color_takes_the_colour_out_of_all_that_a_terminal_shows(tmp_path, no_color, is_coloured):
    task = EXAMPLES / "prefix-sum-python"
    commands = [
        f"run {shlex.quote(str(task))} --local",
        f"report {shlex.quote(str(ROOT))}/tests/released/version-1/result.json",
        f"check {shlex.quote(str(task))} absent",
        "--help",
    ]
    script = "; ".join(f'"$0" {command}' for command in commands)

    shown = run_on_terminal(["sh", "-c", script, KERNELPAD], tmp_path, clean_environment(tmp_path, NO_COLOR=no_color))

    assert shown.count("Verdict: passed") == 2
    assert bool(re.search(r"\x1b\[[0-9;]*m", shown)) == is_coloured


def test_completion_offers_every_verb_and_flag_that_the_help_has(kernelpad, helps):
    def offered(*words):
        return {line.split("\t")[0] for line in kernelpad("__complete", *words, expect=0).stdout.splitlines()}

    assert offered("") == set(helps) - {""}
    for verb, text in helps.items():
        assert offered(*verb.split(), "-") == declared_flags(text)


def test_completion_outlives_a_broken_settings_file(kernelpad, tmp_path):
    (tmp_path / "kernelpad.yml").write_text("gpus: [")

    assert kernelpad("__complete", "run", "--gpu", "NV", expect=0).stdout == "NVIDIA\n"


# What is typed before the Tab, and the word that it becomes.
TABS = {
    "doc": "doctor",
    "--json compa": "compare",
    "run --mo": "--mode",
    "run --local --mode le": "leaderboard",
    "run --mode=be": "--mode=benchmark",
    "run --mode=test --profiler rocp": "rocprofv3",
    "run --gpu MI25": "MI250",
    "doctor --gpu H1": "H100-lab",
    "report result.json --format ma": "markdown",
    "completion fi": "fish",
    "run soft": "softmax/",
    "run --api-url http://127.0.0.1:9 softmax softmax/k": "softmax/kernel.cu",
    "run --config=con": "--config=config.json",
    "trace a b c tw": "two words.json",
    "run --records re": "records/",
    "run softmax kernel.cu con": "con",
    "run --seed con": "con",
}
SHELLS = {
    "bash": (["--norc"], "source <(kernelpad completion bash)"),
    "zsh": (["-f"], "bindkey -e; autoload compinit; compinit -uD; source <(kernelpad completion zsh)"),
    "fish": (["--no-config"], "fish_default_key_bindings; kernelpad completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_verbs_flags_values_and_paths(tmp_path, shell):
    for name in ("softmax/kernel.cu", "records/one.json", "result.json", "config.json", "two words.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "kernelpad.yml").write_text("gpus:\n  H100-lab: {runtime: CUDA}\n")
    (tmp_path / "last").write_text('for word; do :; done; echo "$word" >> words')
    options, set_up = SHELLS[shell]
    # After the Tab, Ctrl-A goes to the start of the line, which becomes a command that keeps its last word.
    keys = "".join(f"kernelpad {typed}\t\x01sh last \n" for typed in TABS)
    environment = clean_environment(tmp_path, PATH=f"{KERNELPAD.parent}:/usr/bin:/bin")

    shown = run_on_terminal([need_program(shell), *options], tmp_path, environment, f"{set_up}\n{keys}exit\n")

    words = [word.rstrip("/") for word in (tmp_path / "words").read_text().splitlines()]
    assert dict(zip(TABS, words, strict=False)) == {typed: word.rstrip("/") for typed, word in TABS.items()}, shown
