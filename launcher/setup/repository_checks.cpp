#include "launcher/setup/repository_checks.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "github/repository.hpp"
#include "launcher/backends/github/github_backend.hpp"
#include "launcher/setup/workflow_files.hpp"

namespace kernelpad {
namespace {

bool is_written_by_init(const std::string& workflow) {
    return std::ranges::count(workflow_files(), ".github/workflows/" + workflow, &EmbeddedFile::name) > 0;
}

CheckResult check_label(const Gpu& gpu, const std::vector<github::SelfHostedRunner>& runners, Severity if_none) {
    std::size_t registered = 0;
    std::size_t online = 0;
    for (const github::SelfHostedRunner& runner : runners) {
        if (runner.has_label(*gpu.runner)) {
            ++registered;
            online += runner.is_online ? 1 : 0;
        }
    }
    const std::string check = "runner for " + gpu.name;
    if (registered == 0) {
        return {check, if_none, fmt::format("none of the repository's own has the label {}", *gpu.runner),
                if_none == Severity::note ? ""
                                          : "register one or set the label in kernelpad.yml, unless it is a hosted, "
                                            "autoscaled or organisation's runner: those are not listed"};
    }
    const std::string detail = fmt::format("{} of {} with the label {} online", online, registered, *gpu.runner);
    if (online == 0) {
        return {check, Severity::warning, detail, "start the runner's service; jobs wait in the queue until then"};
    }
    return {check, Severity::ok, detail};
}

class RepositoryChecker {
public:
    RepositoryChecker(github::ClientOptions options, std::vector<Gpu> gpus, bool is_gpu_wanted)
        : m_client(std::move(options)), m_gpus(std::move(gpus)), m_is_gpu_wanted(is_gpu_wanted) {}

    CheckResults check_all(const std::optional<std::string>& ref) {
        if (check_access()) {
            if (ref) {
                check_ref(*ref);
            }
            if (const std::optional<std::string> workflow = check_workflows()) {
                check_dispatch(*workflow);
            }
            check_enterprise_server();
            check_blobs();
            m_results.push_back(check_key());
            check_runners();
        }
        return m_results;
    }

private:
    bool check_access() {
        const github::Credentials& credentials = m_client.options().credentials;
        const std::string kind = credentials.app                  ? "GitHub App " + credentials.app->app_id
                                 : credentials.tokens.size() == 1 ? "one token"
                                                                  : "a token and a backup";
        try {
            const github::Repository repository = m_loop.run(github::get_repository(m_client));
            m_results.push_back({"credentials", Severity::ok, kind});
            check_each_token();
            note_repository(repository);
            return true;
        } catch (const github::ApiError& error) {
            m_results.push_back(
                check_result_from(error.status() == 401 ? "credentials" : "repository", Severity::problem, error));
            return false;
        }
    }

    // The client falls back from one to the other, which would hide that only one still works.
    void check_each_token() {
        const std::vector<std::string>& tokens = m_client.options().credentials.tokens;
        for (std::size_t i = 0; tokens.size() > 1 && i < tokens.size(); ++i) {
            github::ClientOptions options = m_client.options();
            options.credentials.tokens = {tokens[i]};
            EventLoop loop;
            github::Client client(std::move(options));
            try {
                std::ignore = loop.run(github::get_repository(client));
            } catch (const github::ApiError& error) {
                m_results.push_back(
                    check_result_from(i == 0 ? "first token" : "backup token", Severity::warning, error));
            }
        }
    }

    void note_repository(const github::Repository& repository) {
        if (to_lower(repository.full_name) != to_lower(m_client.options().repo)) {
            m_results.push_back({"repository", Severity::warning, "it is now called " + repository.full_name,
                                 "use the new name: the old one stops working if another repository takes it"});
        } else {
            m_results.push_back({"repository", Severity::ok, repository.html_url});
        }
        m_is_public = !repository.is_private;
        if (m_is_public) {
            m_results.push_back(
                {"visibility", Severity::note, "public: any signed-in user can read logs and artifacts"});
        }
    }

    void check_ref(const std::string& ref) {
        try {
            m_results.push_back(
                m_loop.run(github::has_ref(m_client, ref))
                    ? CheckResult{"ref", Severity::ok, ref}
                    : CheckResult{"ref", Severity::problem, "no branch or tag is called " + ref,
                                  "correct --ref or GITHUB_WORKFLOW_BRANCH; a commit's SHA will not do"});
        } catch (const github::ApiError& error) {
            m_results.push_back(check_result_from("ref", Severity::note, error.within("not checked")));
        }
    }

    // Returns the name of an active workflow, if there is one.
    std::optional<std::string> check_workflows() {
        std::map<std::string, std::vector<std::string>> gpus_by_file;
        for (const Gpu& gpu : m_gpus) {
            gpus_by_file[gpu.workflow].push_back(gpu.name);
        }
        std::optional<std::string> active;
        for (const auto& [file, names] : gpus_by_file) {
            m_results.push_back(check_workflow(file, fmt::format("{}", fmt::join(names, ", "))));
            if (m_results.back().severity == Severity::ok) {
                active = file;
            } else {
                // A job for one of these gets no further, so their runners do not matter.
                std::erase_if(m_gpus, [&failed = file](const Gpu& gpu) { return gpu.workflow == failed; });
            }
        }
        if (!active && !has_problem(m_results)) {
            m_results.push_back({"workflows", Severity::problem, "none can be started",
                                 "run `kernelpad init` in the repository and push to its default branch"});
        }
        return active;
    }

    CheckResult check_workflow(const std::string& file, const std::string& gpus) {
        try {
            const github::Workflow workflow = m_loop.run(github::get_workflow(m_client, file));
            if (workflow.state == "active") {
                return {file, Severity::ok, "active, for " + gpus};
            }
            if (workflow.state != "deleted") {
                return {file, m_is_gpu_wanted ? Severity::problem : Severity::warning,
                        fmt::format("{}, so no job can run on {}", workflow.state, gpus),
                        "enable it in the repository's Actions tab"};
            }
        } catch (const github::ApiError& error) {
            if (error.status() != 404) {
                return check_result_from(file, Severity::problem, error);
            }
        }
        return {file, m_is_gpu_wanted ? Severity::problem : Severity::note, "absent, so no job can run on " + gpus,
                is_written_by_init(file) ? "run `kernelpad init` in the repository and push to its default branch"
                                         : "add it, or give the GPU another workflow in kernelpad.yml"};
    }

    void check_enterprise_server() {
        if (contains(m_client.options().api_url, "/api/v3")) {
            m_results.push_back({"artifacts", Severity::warning,
                                 "Enterprise Server lacks the actions/upload-artifact that `kernelpad init` writes",
                                 "in .github/actions/kernelpad/evaluate/action.yml, use version 3 of it and remove "
                                 "the `overwrite` lines"});
        }
    }

    // No endpoint lists a token's permissions. But GitHub checks them before it checks the ref, so a dispatch to a ref
    // with "..", which git forbids, tests them and starts nothing.
    void check_dispatch(const std::string& workflow) {
        const github::Call call{.method = "POST",
                                .path = fmt::format("actions/workflows/{}/dispatches", percent_encode(workflow)),
                                .purpose = {"start a run", "Actions: write"},
                                .body = R"({"ref":"kernelpad..doctor"})"};
        probe("Actions: write", call, 422, Severity::problem, "may start and cancel runs");
    }

    // The empty blob adds nothing to a repository.
    void check_blobs() {
        const github::Call call{.method = "POST",
                                .path = "git/blobs",
                                .purpose = {"send a job that is too large for a workflow input", "Contents: write"},
                                .body = R"({"content":"","encoding":"utf-8"})"};
        probe("Contents: write", call, 201, Severity::warning, "may send large submissions");
    }

    CheckResult check_key() {
        PayloadKey key;
        try {
            key = parse_payload_key(get_env(k_key_variable));
        } catch (const Error& error) {
            return check_result_from(k_key_variable, Severity::problem, error);
        }
        if (key.bytes) {
            return check_secret();
        }
        if (m_is_public && !key.is_waived) {
            return {k_key_variable, Severity::warning, "not set, so a private job with a seed is refused",
                    k_key_command};
        }
        return {k_key_variable, Severity::note, "none, so sources and seeds are in the runners' diagnostic logs",
                k_key_command};
    }

    // GitHub tells that a secret exists, but never its value.
    CheckResult check_secret() {
        const github::Call call{.path = fmt::format("actions/secrets/{}", k_key_variable),
                                .purpose = {"look for the repository's secret", "Secrets: read"}};
        try {
            const http::Response response = m_loop.run(m_client.send(call));
            if (response.is_success()) {
                return {k_key_variable, Severity::ok,
                        "set here and in the repository; only a job can show that they match"};
            }
            if (response.status == 404) {
                return {k_key_variable, Severity::warning,
                        "set here but not in the repository, so every job fails unless its organisation has the secret",
                        "printenv KERNELPAD_KEY | gh secret set KERNELPAD_KEY"};
            }
            return check_result_from(k_key_variable, Severity::note,
                                     github::refusal(response, call.purpose).within("set here"));
        } catch (const github::ApiError& error) {
            return check_result_from(k_key_variable, Severity::note, error.within("set here"));
        }
    }

    void probe(const std::string& check, const github::Call& call, int if_allowed, Severity if_not,
               const char* detail) {
        try {
            const http::Response response = m_loop.run(m_client.send(call));
            m_results.push_back(response.status == if_allowed
                                    ? CheckResult{check, Severity::ok, detail}
                                    : check_result_from(check, if_not, github::refusal(response, call.purpose)));
        } catch (const github::ApiError& error) {
            m_results.push_back(check_result_from(check, if_not, error));
        }
    }

    void check_runners() {
        std::vector<github::SelfHostedRunner> runners;
        try {
            runners = m_loop.run(github::list_runners(m_client));
        } catch (const github::ApiError& error) {
            m_results.push_back(
                check_result_from("runners", Severity::note, error.within("not checked, and no job needs it")));
            return;
        }
        const auto online = std::ranges::count(runners, true, &github::SelfHostedRunner::is_online);
        m_results.push_back({"runners", online > 0 ? Severity::ok : Severity::note,
                             fmt::format("{} of the repository's {} self-hosted are online", online, runners.size())});
        for (const Gpu& gpu : m_gpus) {
            if (gpu.runner) {
                m_results.push_back(check_label(gpu, runners, m_is_gpu_wanted ? Severity::warning : Severity::note));
            }
        }
    }

    EventLoop m_loop;
    github::Client m_client;
    std::vector<Gpu> m_gpus;
    bool m_is_gpu_wanted;
    bool m_is_public = false;
    CheckResults m_results;
};

}  // namespace

CheckResults check_repository(const Settings& settings, const std::optional<Gpu>& wanted,
                              std::function<void(std::string_view)> on_notice) {
    try {
        github::ClientOptions options = github_options(settings);
        options.on_notice = std::move(on_notice);
        // A diagnosis should name an outage or a rate limit, and not wait for it to end.
        options.timings.first_retry = options.timings.longest_retry = Millis(100);
        options.timings.longest_rate_limit = std::chrono::seconds(5);
        return RepositoryChecker(std::move(options), wanted ? std::vector{*wanted} : settings.gpus, wanted.has_value())
            .check_all(settings.ref);
    } catch (const Error& error) {
        return {check_result_from("settings", Severity::problem, error)};
    }
}

}  // namespace kernelpad
