#include <algorithm>
#include <memory>

#include <fmt/format.h>

#include "common/text/table.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/service_history.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/results/reports.hpp"
#include "launcher/task/task.hpp"

namespace kernelpad {
namespace {

struct HistoryFlags {
    std::int64_t limit = 50;
    HistoryFilter filter;
    std::optional<std::string> server;
    SettingFlags settings;
};

// Other verbs name a task by its path, so that is taken here too.
std::string task_name_of(const std::string& argument) {
    try {
        return load_task(argument).config.task_name;
    } catch (const Error&) {
        return argument;
    }
}

std::vector<HistoryEntry> entries_for(const HistoryFlags& flags, Console& console) {
    HistoryFilter filter = flags.filter;
    filter.limit = flags.limit;
    if (filter.task) {
        filter.task = task_name_of(*filter.task);
    }
    if (!flags.server) {
        std::vector<std::string> warnings;
        std::vector<HistoryEntry> entries = History().list(filter, warnings);
        console.warn(warnings);
        return entries;
    }
    ServiceConnection service(*flags.server, flags.settings, console);
    return service.loop.run(list_service_jobs(service.client, *flags.server, filter));
}

std::string outcome_of(const HistoryEntry& entry) {
    if (entry.gate) {
        return fmt::format("gate: {}", name_of(*entry.gate));
    }
    return std::string(entry.verdict ? name_of(*entry.verdict) : "unfinished");
}

std::string mode_of(const HistoryEntry& entry) {
    if (entry.candidates > 0) {
        return fmt::format("batch of {}", entry.candidates);
    }
    return entry.variants > 0 && !entry.gate ? fmt::format("sweep of {}", entry.variants) : entry.mode;
}

void drop_empty_columns(Table& table) {
    for (std::size_t column = table.columns.size(); column-- > 0;) {
        if (std::ranges::all_of(table.rows, [&](const auto& row) { return row[column].empty(); })) {
            const auto offset = static_cast<std::ptrdiff_t>(column);
            table.columns.erase(table.columns.begin() + offset);
            std::ranges::for_each(table.rows, [&](auto& row) { row.erase(row.begin() + offset); });
        }
    }
}

Table history_table(const std::vector<HistoryEntry>& entries) {
    using enum Table::Align;
    // A GPU's UUID, which may be a machine's name, has this many characters.
    constexpr std::size_t name_width = 40;
    const auto cell = [](const std::optional<std::string>& text) {
        return printable_line(text.value_or(""), name_width);
    };
    Table table{{{"entry"},
                 {"time"},
                 {"user"},
                 {"task"},
                 {"submission"},
                 {"values"},
                 {"mode"},
                 {"hardware"},
                 {"machine"},
                 {"verdict"},
                 {"mean", right},
                 {"speed-up", right},
                 {"label"}}};
    for (const HistoryEntry& entry : entries) {
        table.rows.push_back(
            {entry.id, format_time(entry.time), cell(entry.user), cell(entry.task), cell(entry.submission),
             cell(fmt::format("{}", fmt::join(spelled_defines(entry.defines), " "))), mode_of(entry),
             cell(entry.hardware), cell(entry.machine), outcome_of(entry),
             entry.mean_ns ? format_nanoseconds(*entry.mean_ns) : "-",
             entry.speedup ? fmt::format("{:.2f}x", entry.speedup->value) : "", entry.label.value_or("")});
    }
    drop_empty_columns(table);
    return table;
}

json::object brief_entry(const HistoryEntry& entry) {
    const json::object whole = to_json(entry);
    json::object brief;
    for (const char* key :
         {"id", "task", "submission", "defines", "variants", "label", "verdict", "gate", "mean_ns", "speedup"}) {
        if (const json::value& value = whole.at(key); !value.is_null() && value != 0 && value != json::object()) {
            brief[key] = value;
        }
    }
    return brief;
}

ExitCode list_history(const HistoryFlags& flags, Console& console) {
    if (flags.limit < 1) {
        throw bad_input("--limit must be 1 or more");
    }
    const HistoryFilter& filter = flags.filter;
    if (filter.user && !flags.server) {
        throw bad_input("--user goes with --server", "this machine's history has only your own jobs");
    }
    const std::vector<HistoryEntry> entries = entries_for(flags, console);
    if (console.wants_json()) {
        const auto entry_json = [&](const HistoryEntry& entry) {
            return console.wants_brief() ? brief_entry(entry) : to_json(entry);
        };
        console.print_json(json::object{{"runs", json_array(entries, entry_json)}});
    } else if (entries.empty()) {
        console.note(filter.task || filter.machine || filter.user
                         ? "No job matches. A filter takes the whole name."
                         : "There are no jobs yet; `kernelpad run` adds them.");
    } else {
        console.print(to_text(history_table(entries)));
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::history(Flags& flags) {
    const auto target = std::make_shared<HistoryFlags>();
    flags.option("--limit", "N", target->limit, "How many jobs to list; by default 50");
    flags.option("--task", "TASK", target->filter.task, "Only the jobs of the task with this name or path");
    flags.option("--machine", "NAME", target->filter.machine, "Only the jobs that this machine measured");
    flags.option("--user", "NAME", target->filter.user, "With --server, only this user's jobs");
    add_server_flag(flags, target->server, "List your jobs on this service, or as an admin everyone's");
    flags.brief_flag();
    add_settings_file_flag(flags, target->settings);
    flags.examples({"kernelpad history --task my-task --limit 5",
                    "kernelpad history --server https://kernels.example.org --user ada --json"});
    return [target](Console& console) { return list_history(*target, console); };
}

}  // namespace kernelpad
