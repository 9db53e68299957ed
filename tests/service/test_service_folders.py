"""Which folders of the runner's machine a job that comes through the service can read."""

from runner_support import native_job, new_machine
from serving import Service


def test_a_link_leads_out_of_a_user_folder_only_for_an_admin(tmp_path):
    with new_machine("self", "auto") as machine:
        machine.write("sdk/include/value.h", "#define VALUE 1")
        machine.write("private/value.h", "#define VALUE 2")
        sdk = machine.root / "sdk"
        (sdk / "link").symlink_to("../private")

        def run(client, folder):
            submission = "#include <value.h>\nint answer() { return VALUE; }"
            config = native_job(submission, include_dirs=[str(sdk / folder)], allowed_folders=["/"])
            return client.wait(client.submit(config, local=True))["result"]

        with Service(tmp_path, "--allow-local", "--user-folder", sdk) as service:
            ada = service.as_user("ada")
            assert run(ada, "include")["runs"]["test"]["run"]["stdout"] == "1"
            assert "leads out of the folders that this job may read" in run(ada, "link")["error"]
            assert run(service, "link")["runs"]["test"]["run"]["stdout"] == "2"
