#include "common/text/table.hpp"
#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct ArtifactsFlags {
    RunFlags run;
    std::optional<std::string> server;
};

Table index_table(const std::vector<Artifact>& index) {
    Table table{
        .columns = {{"name"}, {"id", Table::Align::right}, {"size", Table::Align::right}, {"expires"}, {"link"}}};
    for (const Artifact& artifact : index) {
        const std::string expiry = artifact.expires_at ? format_time(*artifact.expires_at) : "-";
        table.rows.push_back({artifact.name, std::to_string(artifact.id), format_bytes(artifact.size_in_bytes),
                              artifact.expired ? "expired" : expiry, artifact.public_download_url});
    }
    return table;
}

ExitCode print_index(const ArtifactsFlags& flags, Console& console) {
    RunHandle run(flags.run, console, flags.server);
    if (console.wants_json()) {
        console.print_json(index_to_json(run.index()));
    } else if (run.index().empty()) {
        console.note("the run has no artifacts");
    } else {
        console.print(to_text(index_table(run.index())));
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::artifacts(Flags& flags) {
    const auto target = std::make_shared<ArtifactsFlags>();
    add_run_flags(flags, target->run);
    add_server_flag(flags, target->server, "RUN is the id or link of a job of this service");
    flags.examples({"kernelpad artifacts 20471130582", "kernelpad artifacts --local 7 --json"});
    return [target](Console& console) { return print_index(*target, console); };
}

}  // namespace kernelpad
