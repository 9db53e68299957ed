"""What a whole job may take from the machine: its disk, and the folders that it names."""

import pytest
from runner_support import BUBBLEWRAP, LANDLOCK, machine_fixture, native_job, python_job

machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)

WRITE = "open(os.path.expanduser('~/big'), 'wb').write(bytes(8 << 20))"


def sweep(machine, **code):
    variants = [{"name": str(number)} for number in range(4)]
    config = python_job(**code, mode="benchmark", variants=variants, rounds={"max": 2})
    result = machine.evaluate(config, KERNELPAD_DISK_LIMIT="20M").result
    return sorted(result["variants"], key=lambda variant: variant["name"])


def test_what_variants_keep_counts_towards_one_disk_limit(machine):
    # What a submission writes while it is pre-compiled is kept for its stages.
    variants = sweep(machine, module=WRITE)

    assert [variant["verdict"] == "passed" for variant in variants] == [True, True, False, False]
    assert all("of which the job's other variants hold 16" in variant["reason"] for variant in variants[2:])


def test_what_a_stage_leaves_behind_costs_no_other_variant_anything(machine):
    assert [variant["verdict"] for variant in sweep(machine, body=WRITE)] == ["passed"] * 4


@pytest.fixture
def folders(machine):
    """The allowed folder is itself a link, as /opt/rocm is. It holds one link that stays inside and two that leave."""
    machine.write("sdk-1/include/value.h", "#define VALUE 1")
    machine.write("sdk-1-private/inner/value.h", "#define VALUE 2\n#warning hunter2")
    (machine.root / "sdk").symlink_to("sdk-1")
    (machine.root / "sdk/inside").symlink_to("include")
    (machine.root / "sdk/outside").symlink_to("../sdk-1-private")
    (machine.root / "sdk/system").symlink_to("/usr/include")
    return machine.root / "sdk"


def job(allowed, header="value.h", **keys):
    submission = f'#include "{header}"\nint answer() {{ return VALUE; }}'
    return native_job(submission, allowed_folders=[str(folder) for folder in allowed], **keys)


def test_a_link_in_an_allowed_folder_shows_nothing_outside_it(machine, folders):
    outside = f"{folders}/outside/inner"
    flags = ([f"-I{outside}"], ["-isystem", outside], [f"-L{outside}"])
    for keys in ({"include_dirs": [outside]}, *({"compile_flags": one} for one in flags)):
        outcome = machine.evaluate(job([folders], **keys)).expect("error")
        assert f"'{outside}' leads out of the folders that this job may read" in outcome.result["error"]

    through_the_folder = job([folders], "outside/inner/value.h", include_dirs=[str(folders)])
    assert "hunter2" not in machine.evaluate(through_the_folder).expect("compile_error").text


def test_other_links_are_followed(machine, folders):
    harmless = [f"{folders}/inside", f"{folders}/system"]
    assert machine.evaluate(job([folders], include_dirs=harmless, compile_flags=[f"-I{folders}/none"])).printed() == 1
    assert machine.evaluate(job([], include_dirs=[f"{folders}/outside/inner"])).printed() == 2
