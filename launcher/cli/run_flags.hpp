#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/launch/backend.hpp"
#include "launcher/settings/settings.hpp"

namespace kernelpad {

// How a verb names a run that exists.
struct RunFlags {
    // As parse_run_address() takes it.
    std::string run;
    bool local = false;
    SettingFlags settings;
};

// RUN, --local and the flags of add_github_flags().
void add_run_flags(Flags& flags, RunFlags& target);
// The same without RUN, for a verb in which that is optional.
void add_run_options(Flags& flags, RunFlags& target);

// That run, with its backend and an event loop to reach it through.
class NamedRun {
public:
    // Throws bad input. It makes no request yet.
    NamedRun(const RunFlags& flags, Console& console);

    [[nodiscard]] RunId id() const { return m_id; }
    [[nodiscard]] EventLoop& loop() { return m_loop; }
    [[nodiscard]] Backend& backend() { return *m_backend; }

    // These block and show their progress. `artifact` is a name, and stands for the newest that has it.
    [[nodiscard]] const std::vector<Artifact>& index();
    [[nodiscard]] std::vector<std::string> list_files(const std::string& artifact);
    // The sink gets nothing before all of the file has been checked.
    void stream_file(const std::string& artifact, const std::string& file, const ByteSink& sink);
    // Returns the names of the files. Ctrl-C ends it with an interrupted Error, and nothing is left behind.
    std::vector<std::string> extract(const std::string& artifact, const fs::path& folder);

private:
    [[nodiscard]] ArtifactReader reader_of(const std::string& artifact);
    Async<std::vector<std::string>> list_and_extract(std::string artifact, fs::path folder);

    Console& m_console;
    StopSignal m_interrupt;
    EventLoop m_loop;
    std::unique_ptr<Backend> m_backend;
    RunId m_id = 0;
    std::optional<std::vector<Artifact>> m_index;
};

// For backends that note their retries and waits on the console.
[[nodiscard]] BackendSetup backend_setup(EventLoop& loop, Settings settings, Console& console);

}  // namespace kernelpad
