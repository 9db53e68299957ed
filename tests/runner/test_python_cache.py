"""The cache of what a Python job's pre-compile step built. No verdict may depend on what is in it."""

import os

import pytest
from runner_support import AS_IT_COMES, machine_fixture, python_job
from support import need_tool

machine = machine_fixture(*AS_IT_COMES)
either_level = machine_fixture(("self", "bubblewrap"), ("self", "landlock"))

HIT = "is in the cache"

BUILDS_SLOWLY = """
path = os.path.expanduser("~/built")
if not os.path.exists(path):
    time.sleep(0.5)
    open(path, "w").write(f"{os.urandom(4).hex()} {os.environ.get('POPCORN_SEED')}")
    os.symlink("built", path + "-link")
elif __name__ == "__main__":
    open(path, "a").write(" and again")
"""


def test_what_was_built_serves_the_same_submission_and_no_other(machine):
    def built(comment="", mode="test", **keys):
        body = "print(json.dumps([open(path + '-link').read(), os.stat(path).st_mtime_ns]))"
        config = python_job(body, module=BUILDS_SLOWLY + comment, mode=mode, seed=77, **keys)
        return machine.evaluate(config).printed()

    first = built()
    assert first[0].endswith(" 1") and built(mode="benchmark") == first
    assert first not in [built("# another"), built(defines={"TILE": "2"}), built(arch="90")]


def test_a_submission_that_fails_on_what_it_built_before_gets_a_fresh_start(machine):
    module = "if __name__ == '__main__': time.sleep(0.5); os.mkdir('once')"
    for _ in range(2):
        outcome = machine.evaluate(python_job(module=module, mode="compile")).expect("passed")
    assert "is in the cache" in outcome.log


def builds_once(expression):
    """A job that prints the expression's value. It works that out only if it finds no file with an earlier one."""
    module = f"""
    if not os.path.exists("built"):
        time.sleep(0.5)
        open("built", "w").write(str({expression}))
    """
    return python_job("print(open('built').read())", module=module)


def install_sdks(machine, name, text):
    """The second version's file has the same size as the first's, and is older."""
    for version in (1, 2):
        os.utime(machine.write(f"sdk/{version}/{name}", text.format(version)), (3000 - version * 1000,) * 2)
    switch_sdk(machine, 1)
    return machine.root / "sdk/current"


def switch_sdk(machine, version):
    (machine.root / "sdk/current").unlink(missing_ok=True)
    (machine.root / "sdk/current").symlink_to(str(version))


def printed_and_hit(machine, config, **variables):
    outcome = machine.evaluate(config, **{"KERNELPAD_SANDBOX_PATHS": machine.root / "sdk", **variables})
    return outcome.printed(), HIT in outcome.log


@pytest.mark.parametrize(
    "expression",
    [
        "subprocess.getoutput('cat {sdk}/value.py')[-1]",
        "sys.path.append('{sdk}') or __import__('value').VALUE",
        "os.symlink('{sdk}', 'mine') or open('mine/value.py').read()[-1]",
        "os.symlink('{sdk}', '/tmp/mine') or open('/tmp/mine/value.py').read()[-1]",
    ],
    ids=["a child process", "a package", "a link in the working folder", "a link in tmp"],
)
def test_a_link_that_now_leads_to_older_files_is_noticed(either_level, expression):
    config = builds_once(expression.format(sdk=install_sdks(either_level, "value.py", "VALUE = {}")))
    assert [printed_and_hit(either_level, config) for _ in range(2)] == [(1, False), (1, True)]
    switch_sdk(either_level, 2)
    assert printed_and_hit(either_level, config) == (2, False)


def test_a_file_that_changed_under_its_old_time_or_is_new_is_noticed(machine):
    sdk = machine.root / "sdk"
    config = builds_once(f"int(open('{sdk}/value').read()) + 10 * os.path.exists('{sdk}/more')")
    for value in (1, 2):
        os.utime(machine.write("sdk/value", str(value)), (1000, 1000))
        assert printed_and_hit(machine, config) == (value, False)
    machine.write("sdk/more", "")
    assert printed_and_hit(machine, config) == (12, False)


def test_a_link_that_is_switched_during_the_step_keeps_it_out_of_the_cache(machine):
    sdk = install_sdks(machine, "value", "{}")
    os.mkfifo(pause := machine.root / "sdk/pause")
    config = builds_once(f"(value := open('{sdk}/value').read()) + (open('{pause}').read() if value == '1' else '')")
    job = machine.start(config, KERNELPAD_SANDBOX_PATHS=machine.root / "sdk")
    with pause.open("w"):
        switch_sdk(machine, 2)
    assert machine.finish(job).printed() == 1
    assert printed_and_hit(machine, config) == (2, False)


def test_a_changed_header_of_the_job_is_noticed(machine):
    for value in (1, 2):
        config = builds_once("open('value.h').read()") | {"headers": {"value.h": str(value)}}
        assert machine.evaluate(config).printed() == value


def test_a_file_of_a_writable_folder_that_only_a_stage_reads_is_noticed(machine):
    table = machine.write("sdk/package/table", "1")
    config = python_job(f"print(open('{table}').read())", module="time.sleep(0.5 * (__name__ == '__main__'))")
    variables = {"KERNELPAD_SANDBOX_WRITABLE": table.parent}
    assert [printed_and_hit(machine, config, **variables) for _ in range(2)] == [(1, False), (1, True)]
    table.write_text("2")
    assert printed_and_hit(machine, config, **variables) == (2, False)


def test_a_slow_step_that_starts_warm_is_logged_by_the_next_job_and_then_follows_its_packages(machine):
    package = machine.write("sdk/torch/__init__.py", "VALUE = 1")
    config = builds_once("__import__('torch').VALUE")
    variables = {"PYTHONPATH": machine.root / "sdk"}
    assert [printed_and_hit(machine, config, **variables)[1] for _ in range(3)] == [False, False, True]
    package.write_text("VALUE = 2")
    assert printed_and_hit(machine, config, **variables) == (2, False)


def test_an_extension_is_built_once_for_all_stages_and_again_when_its_header_changes(machine):
    sdk = install_sdks(machine, "value.h", "#define VALUE {}")
    module = f"""
    from torch.utils.cpp_extension import load_inline
    source = '#include <value.h>\\nextern "C" int answer() {{ return VALUE; }}'
    path = load_inline("mine", source, extra_include_paths=["{sdk}"], no_implicit_headers=True,
                       is_python_module=False, verbose=True)
    """
    config = python_job("return ctypes.CDLL(path).answer() != 1 and 'wrong'", module=module)
    variables = {"PATH": f"{need_tool('torch/bin')}:{os.environ['PATH']}", "KERNELPAD_SANDBOX_PATHS": sdk.parent}
    first = machine.evaluate(config, **variables).expect("passed")
    assert "-DTORCH_EXTENSION_NAME=mine" in first.last["compilation"]["stdout"]
    assert "no work to do" in first.run["stdout"] and first.result["system"]["torch"]
    switch_sdk(machine, 2)
    machine.evaluate(config, **variables).expect("wrong_answer")
