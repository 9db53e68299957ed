#include <fmt/core.h>

#include "common/base/environment.hpp"
#include "common/http/url.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/service/http/service.hpp"

namespace kernelpad {
namespace {

struct ServeFlags {
    std::optional<std::string> listen;
    std::optional<std::string> data;
    std::optional<std::string> public_url;
    std::optional<std::int64_t> dispatch_rate;
    bool allow_local = false;
    std::optional<std::int64_t> local_jobs;
    std::optional<std::int64_t> max_jobs;
    std::optional<std::int64_t> user_jobs;
    std::optional<std::int64_t> user_mib;
    std::optional<std::int64_t> user_run_timeout;
    std::vector<std::string> user_folders;
    std::optional<std::int64_t> runs_ahead;
    std::optional<std::int64_t> max_connections;
    std::optional<double> keep_days;
    std::optional<std::int64_t> quota_mib;
    std::optional<std::int64_t> queue_timeout;
    SettingFlags settings;
};

template <typename Number>
std::optional<Number> within(std::string_view flag, std::optional<Number> value, Number least, Number most) {
    if (value && !(*value >= least && *value <= most)) {
        throw bad_input(fmt::format("{} must be from {} to {}", flag, least, most));
    }
    return value;
}

std::size_t count_of(std::string_view flag, std::optional<std::int64_t> value, std::int64_t least,
                     std::size_t otherwise) {
    constexpr std::int64_t most = 1'000'000'000;
    return within(flag, value, least, most).value_or(otherwise);
}

void apply_listen(const std::string& listen, service::Options& options) {
    const std::size_t colon = listen.rfind(':');
    const std::optional<std::uint16_t> port = parse_number<std::uint16_t>(listen.substr(colon + 1));
    std::string host = listen.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) {
        host = host.substr(1, host.size() - 2);
    }
    options.host = host == "localhost" ? "127.0.0.1" : host;
    if (colon == std::string::npos || !port || !http::address_bytes(options.host)) {
        throw bad_input(fmt::format("cannot listen on '{}'", listen),
                        "give an IP address and a port, such as 127.0.0.1:9001, 0.0.0.0:8080 or [::1]:9001");
    }
    options.port = *port;
}

std::string checked_public_url(std::string text) {
    const std::optional<http::Url> url = http::parse_url(text);
    if (!url || !url->userinfo.empty() || text.find_first_of("?#") != std::string::npos) {
        throw bad_input(fmt::format("--public-url '{}' is no plain http or https URL", text),
                        "give the address that people reach the service at, such as https://kernels.example.com");
    }
    text.erase(text.find_last_not_of('/') + 1);
    return text;
}

service::Options service_options(const ServeFlags& flags) {
    if (!flags.data || flags.data->empty()) {
        throw bad_input("--data is required", "give a folder for the jobs and profiles; it is created");
    }
    if (flags.local_jobs && !flags.allow_local) {
        throw bad_input("--local-jobs needs --allow-local");
    }
    service::Options options{.data = *flags.data,
                             .api_token = get_env("KERNELPAD_API_TOKEN"),
                             .webhook_secret = get_env("KERNELPAD_WEBHOOK_SECRET"),
                             .settings = load_settings(flags.settings)};
    if (flags.listen) {
        apply_listen(*flags.listen, options);
    }
    if (flags.public_url) {
        options.public_url = checked_public_url(*flags.public_url);
    }
    options.backends.dispatches_per_minute =
        count_of("--dispatch-rate", flags.dispatch_rate, 0, options.backends.dispatches_per_minute);
    options.backends.local_jobs = flags.allow_local ? count_of("--local-jobs", flags.local_jobs, 1, 1) : 0;
    options.unfinished_jobs = count_of("--max-jobs", flags.max_jobs, 1, options.unfinished_jobs);
    if (flags.user_jobs) {
        options.user_jobs = count_of("--user-jobs", flags.user_jobs, 1, 0);
    }
    if (flags.user_mib) {
        options.user_bytes = count_of("--user-mib", flags.user_mib, 1, 0) * k_mib;
    }
    options.user_run_timeout = checked_timeout("--user-run-timeout", flags.user_run_timeout);
    for (const std::string& folder : flags.user_folders) {
        if (!options.user_folders.emplace_back(folder).is_absolute()) {
            throw bad_input(fmt::format("--user-folder '{}' must be an absolute path", folder));
        }
    }
    if (flags.runs_ahead) {
        options.runs_ahead = count_of("--runs-ahead", flags.runs_ahead, 0, 0);
    }
    options.connections = count_of("--max-connections", flags.max_connections, 1, options.connections);
    options.quota_bytes = count_of("--quota-mib", flags.quota_mib, 1, options.quota_bytes / k_mib) * k_mib;
    options.queue_timeout = checked_timeout("--queue-timeout", flags.queue_timeout).value_or(options.queue_timeout);
    if (const std::optional<double> days = within("--keep-days", flags.keep_days, 0.00001, 36500.0)) {
        options.keep = std::chrono::ceil<std::chrono::seconds>(*days * std::chrono::days(1));
    }
    return options;
}

ExitCode start_service(const ServeFlags& flags, Console& console) {
    const service::Options options = service_options(flags);
    console.warn(options.settings.warnings);
    service::serve(options, [&console](const std::string& url) {
        if (console.wants_json()) {
            console.print_json(json::object{{"url", url}});
        } else {
            console.print(url + "\n");
        }
    });
}

}  // namespace

Action verbs::serve(Flags& flags) {
    const auto target = std::make_shared<ServeFlags>();
    flags.option("--data", "DIR", target->data, "Where jobs and profiles are kept (required)");
    flags.option("--listen", "HOST:PORT", target->listen, "By default 127.0.0.1:9001; port 0 takes any free one");
    flags.option("--public-url", "URL", target->public_url,
                 "What links begin with; by default the address listened on");
    flags.option("--dispatch-rate", "PER_MINUTE", target->dispatch_rate, "By default 60; 0 turns pacing off");
    flags.flag("--allow-local", target->allow_local, "Take jobs that ask to run on this machine");
    flags.option("--local-jobs", "N", target->local_jobs,
                 "How many of those run at a time, each on a GPU of its own (default: 1)");
    flags.option("--max-jobs", "N", target->max_jobs, "Refuse new jobs while so many are unfinished (default: 10000)");
    flags.option("--user-jobs", "N", target->user_jobs,
                 "The same for each user (default: 200, for submit tokens only)");
    flags.option("--user-mib", "MIB", target->user_mib,
                 "What each user may store (default: 1024, for submit tokens only)");
    flags.option("--user-run-timeout", "SECONDS", target->user_run_timeout,
                 "How long each job of a user may run (default: 10800, for submit tokens only)");
    flags.option("--user-folder", "DIR", target->user_folders,
                 "A folder of the runners that a submit token's job may read, beside /usr; repeatable");
    flags.option("--runs-ahead", "N", target->runs_ahead,
                 "Runs queued on GitHub for a GPU (by default 3 once its runners are all busy; 0 sends all)");
    flags.option("--max-connections", "N", target->max_connections, "Event streams included (default: 4096)");
    flags.option("--keep-days", "DAYS", target->keep_days, "How long finished jobs and traces are kept (default: 28)");
    flags.option("--quota-mib", "MIB", target->quota_mib,
                 "For profiles and traces; beyond it new ones are refused (default: 10240)");
    flags.option("--queue-timeout", "SECONDS", target->queue_timeout,
                 "Cancel a job that no runner has taken by then (default: 21600)");
    flags.option("--perfetto-ui", "URL", target->settings.perfetto_ui, "Where the Perfetto UI is served");
    add_github_flags(flags, target->settings);
    flags.examples({"kernelpad serve --data data --allow-local",
                    "kernelpad serve --data /var/lib/kernelpad --public-url https://kernels.example.com"});
    return [target](Console& console) { return start_service(*target, console); };
}

}  // namespace kernelpad
