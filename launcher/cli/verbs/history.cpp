#include <memory>

#include <fmt/format.h>

#include "common/text/table.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/service_history.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct HistoryFlags {
    std::int64_t limit = 50;
    std::optional<std::string> server;
    SettingFlags settings;
};

std::vector<HistoryEntry> entries_for(const HistoryFlags& flags, Console& console) {
    if (!flags.server) {
        std::vector<std::string> warnings;
        std::vector<HistoryEntry> entries = History().list(flags.limit, warnings);
        console.warn(warnings);
        return entries;
    }
    ServiceConnection service(*flags.server, flags.settings, console);
    return service.loop.run(list_service_jobs(service.client, *flags.server, flags.limit));
}

std::string outcome_of(const HistoryEntry& entry) {
    if (entry.gate) {
        return fmt::format("gate: {}", name_of(*entry.gate));
    }
    return std::string(entry.verdict ? name_of(*entry.verdict) : "unfinished");
}

Table history_table(const std::vector<HistoryEntry>& entries) {
    constexpr std::size_t name_width = 32;
    Table table{{{"entry"},
                 {"time"},
                 {"task"},
                 {"submission"},
                 {"mode"},
                 {"hardware"},
                 {"verdict"},
                 {"mean", Table::Align::right},
                 {"label"}}};
    for (const HistoryEntry& entry : entries) {
        table.rows.push_back({entry.id, format_time(entry.time), printable_line(entry.task, name_width),
                              printable_line(entry.submission.value_or(""), name_width), entry.mode,
                              printable_line(entry.hardware, name_width), outcome_of(entry),
                              entry.mean_ns ? format_nanoseconds(*entry.mean_ns) : "-", entry.label.value_or("")});
    }
    return table;
}

ExitCode list_history(const HistoryFlags& flags, Console& console) {
    if (flags.limit < 1) {
        throw bad_input("--limit must be 1 or more");
    }
    const std::vector<HistoryEntry> entries = entries_for(flags, console);
    if (console.wants_json()) {
        const auto entry_json = [](const HistoryEntry& entry) { return to_json(entry); };
        console.print_json(json::object{{"runs", json_array(entries, entry_json)}});
    } else if (entries.empty()) {
        console.note("There are no jobs yet; `kernelpad run` adds them.");
    } else {
        console.print(to_text(history_table(entries)));
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::history(Flags& flags) {
    const auto target = std::make_shared<HistoryFlags>();
    flags.option("--limit", "N", target->limit, "How many jobs to list; by default 50");
    add_server_flag(flags, target->server, "List your jobs on this service");
    add_settings_file_flag(flags, target->settings);
    flags.examples({"kernelpad history --limit 5", "kernelpad history --server https://kernels.example.org --json"});
    return [target](Console& console) { return list_history(*target, console); };
}

}  // namespace kernelpad
