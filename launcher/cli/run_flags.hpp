#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/cli/command_loop.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/launch/cancellation.hpp"
#include "launcher/remote/service_client.hpp"
#include "launcher/settings/settings.hpp"

namespace kernelpad {

// The arguments by which a verb names a run that exists.
struct RunFlags {
    // This is the run's id or URL, or an entry of the history.
    std::string run;
    bool local = false;
    SettingFlags settings;
};

// Adds RUN, --local and the flags of add_github_flags().
void add_run_flags(Flags& flags, RunFlags& target);
// Adds the same without RUN, for a verb in which that is optional.
void add_run_options(Flags& flags, RunFlags& target);

// The run that those arguments name, on whichever backend has it. Its functions block, and show their progress.
class RunHandle {
public:
    // Throws bad input. It makes no request yet. With `server`, RUN is a job of that service, and only the functions
    // for artifacts may be called.
    RunHandle(const RunFlags& flags, Console& console, const std::optional<std::string>& server = {});

    [[nodiscard]] RunId id() const { return m_id; }

    // Waits for the run's result. Ctrl-C ends the waiting and leaves the run alone.
    [[nodiscard]] Result watch(bool wants_job_id);
    [[nodiscard]] CancelReport cancel();

    // In these, `artifact` stands for the newest artifact of that name.
    [[nodiscard]] const std::vector<Artifact>& index();
    [[nodiscard]] std::vector<std::string> list_files(const std::string& artifact);
    // The sink gets nothing before all of the file has been checked.
    void stream_file(const std::string& artifact, const std::string& file, const ByteSink& sink);
    // Returns the names of the files. Ctrl-C ends it with an interrupted Error, and nothing is left behind.
    std::vector<std::string> extract(const std::string& artifact, const fs::path& folder);

private:
    void open_run(const RunFlags& flags);
    // Adds to the error's hint that the id may be a local run's.
    [[nodiscard]] Error with_hint_at_local(const Error& error) const;
    Async<> load_index();
    [[nodiscard]] ArtifactReader reader_of(const std::string& artifact);
    Async<std::vector<std::string>> list_and_extract(std::string artifact, fs::path folder);

    Console& m_console;
    CommandLoop m_loop;
    std::unique_ptr<Backend> m_backend;
    RunId m_id = 0;
    bool m_may_be_local = false;
    // These two take the backend's place for a service's job. The name becomes the job's path once it is looked up.
    std::optional<ServiceClient> m_service;
    std::string m_job;
    std::optional<std::vector<Artifact>> m_index;
};

}  // namespace kernelpad
