#include <memory>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "launcher/cli/history.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/results/reports.hpp"

namespace kernelpad {
namespace {

ExitCode show_submission(const std::string& id, Console& console) {
    const History history;
    const HistoryEntry entry = history.entry_of(id);
    const std::string text = read_file(history.submission_of(entry.id), k_max_config_bytes);
    if (console.wants_json()) {
        json::object document = to_json(entry);
        document["text"] = text;
        console.print_json(document);
        return ExitCode::passed;
    }
    if (!entry.defines.empty()) {
        console.note(
            fmt::format("{} was measured with -D {}", entry.id, fmt::join(spelled_defines(entry.defines), " -D ")));
    }
    console.print(text);
    return ExitCode::passed;
}

}  // namespace

Action verbs::show(Flags& flags) {
    const auto id = std::make_shared<std::string>();
    flags.argument("ENTRY", *id, "An entry of the history, such as @7 or @last");
    flags.examples({"kernelpad show @7 > kernel.cu", "diff <(kernelpad show @7) kernel.cu"});
    return [id](Console& console) { return show_submission(*id, console); };
}

}  // namespace kernelpad
