#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/json/fields.hpp"
#include "common/text/utf8.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/launch/cancellation.hpp"
#include "launcher/remote/remote_job.hpp"

namespace kernelpad {
namespace {

struct CancelFlags {
    std::optional<std::string> name;
    RunFlags run;
    std::optional<std::string> server;
    // The keys are the names of the service's query parameters.
    std::map<std::string, std::optional<std::string>> filters;
};

void print_outcome(const json::value& document, std::string_view words, Console& console) {
    if (console.wants_json()) {
        console.print_json(document);
    } else {
        console.print(printable_line(words) + "\n");
    }
}

void print_cancellation(const json::value& id, const CancelReport& report, Console& console) {
    if (report.outcome == CancelReport::Outcome::unconfirmed) {
        throw failure(report.message, report.hint);
    }
    print_outcome({{"id", id}, {"cancelled", report.outcome == CancelReport::Outcome::cancelled}}, report.message,
                  console);
}

void cancel_matching(ServiceConnection& service, const std::string& query, Console& console) {
    http::Request request{.method = "POST", .url = "/v1/jobs/cancel?" + query};
    const json::value answer = service.loop.run(service.client.ask_once(std::move(request)));
    const auto count = Fields(answer, "answer").get<std::uint64_t>("cancelled");
    print_outcome(answer, fmt::format("{} {} being cancelled", count, count == 1 ? "job is" : "jobs are"), console);
}

ExitCode cancel_and_report(CancelFlags flags, Console& console) {
    std::string query;
    for (const auto& [name, value] : flags.filters) {
        if (value) {
            query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, percent_encode(*value));
        }
    }
    if (!query.empty() && (flags.name || !flags.server)) {
        throw bad_input("a filter needs --server, and takes the place of RUN");
    }
    if (query.empty() && !flags.name) {
        throw bad_input("RUN is required", "see `kernelpad cancel --help`");
    }
    if (!flags.server) {
        flags.run.run = *flags.name;
        RunHandle run(flags.run, console);
        print_cancellation(run.id(), run.cancel(), console);
    } else if (ServiceConnection service(*flags.server, flags.run.settings, console); flags.name) {
        print_cancellation(json::value(*flags.name),
                           service.loop.run(cancel_remote_job(service.client, *flags.name, service.loop)), console);
    } else {
        cancel_matching(service, query, console);
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::cancel(Flags& flags) {
    const auto target = std::make_shared<CancelFlags>();
    flags.argument("RUN", target->name, "The run's id or URL, as `kernelpad run` printed it");
    add_run_options(flags, target->run);
    add_server_flag(flags, target->server, "RUN is the id or link of a job of this service");
    for (const std::string name : {"user", "gpu", "task", "state"}) {
        flags.option("--" + name, "NAME", target->filters[name],
                     fmt::format("In place of RUN, for an admin: all of the service's jobs with this {}", name));
    }
    flags.examples({"kernelpad cancel 20471130582",
                    "kernelpad cancel --user ada --state accepted --server https://kernels.example.org"});
    return [target](Console& console) { return cancel_and_report(*target, console); };
}

}  // namespace kernelpad
