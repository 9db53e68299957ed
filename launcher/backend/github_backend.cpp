#include "launcher/backend/github_backend.hpp"

#include <fmt/format.h>

#include "common/encoding.hpp"
#include "common/job/payload.hpp"
#include "github/download.hpp"
#include "github/post_mortem.hpp"
#include "github/repository.hpp"
#include "github/sealed_blob.hpp"
#include "launcher/backend/run_poller.hpp"

namespace kernelpad {
namespace {

// A default branch that is renamed under a long-lived process is noticed within this.
constexpr std::chrono::minutes k_default_branch_life{10};

class StoredOnGitHub final : public StoredBytes {
public:
    StoredOnGitHub(std::shared_ptr<github::Client> client, const Artifact& artifact)
        : m_download(github::artifact_download(std::move(client), artifact.id, artifact.name)),
          m_size(artifact.size_in_bytes) {}

    Async<> read_all(ByteSink sink) override { return m_download.read_all(std::move(sink)); }

    Async<bool> read_range(std::uint64_t offset, std::uint64_t length, ByteSink sink) override {
        return m_download.read_range(offset, length, m_size, std::move(sink));
    }

private:
    github::Download m_download;
    std::uint64_t m_size;
};

class GitHubBackend final : public Backend {
public:
    GitHubBackend(const Executor& executor, github::ClientOptions options, const std::optional<std::string>& ref)
        : m_client(std::make_shared<github::Client>(std::move(options))),
          m_dispatcher(executor, m_client),
          m_poller(std::make_shared<RunPoller>(executor, m_client)),
          m_ref(ref.value_or("")),
          m_ref_expiry(ref ? k_never : SteadyTime()) {}

    Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) override {
        github::Dispatch dispatch;
        if (!co_await run_until(store_result(prepare(job), dispatch), k_never, &stop)) {
            throw Error(ErrorKind::interrupted, "interrupted; nothing was started");
        }
        co_return m_poller->follow_new(co_await m_dispatcher.dispatch(std::move(dispatch), stop));
    }

    Async<std::optional<std::string>> finish(const Job& job) override { return m_dispatcher.finish(job.key); }

    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id) override { return m_poller->follow(id); }

    Async<bool> request_cancel(RunId id, CancelKind kind) override {
        return github::request_cancel(*m_client, id,
                                      kind == CancelKind::polite ? github::Cancel::polite : github::Cancel::forced);
    }

    Async<std::vector<Artifact>> list_artifacts(RunId id) override {
        github::Run run = co_await github::get_run(*m_client, id);
        co_return co_await github::list_artifacts(*m_client, std::move(run));
    }

    [[nodiscard]] std::unique_ptr<StoredBytes> open_artifact(RunId /*id*/, const Artifact& artifact) override {
        return std::make_unique<StoredOnGitHub>(m_client, artifact);
    }

    Async<std::string> explain_end(RunId id) override { return github::post_mortem(m_client, id, k_log_lines_shown); }

    Async<std::optional<std::uint64_t>> find_job_id(RunId id) override {
        const std::vector<github::RunJob> jobs = co_await github::list_jobs(*m_client, id);
        const auto ran = [](const github::RunJob& job) { return job.conclusion != "skipped"; };
        const auto job = std::ranges::find_if(jobs, ran);
        co_return job == jobs.end() ? std::nullopt : std::optional(job->id);
    }

    [[nodiscard]] const github::Timings& timings() const override { return m_client->timings(); }

private:
    Async<github::Dispatch> prepare(const Job& job) {
        if (!job.gpu) {
            throw bad_input("a job on GitHub needs a GPU's name, which picks the workflow");
        }
        const std::string payload = encode_payload(job.config);
        github::Dispatch dispatch{.workflow = job.gpu->workflow, .title_key = job.key};
        dispatch.inputs = {{"run_id", job.key}, {"payload", payload}};
        // GitHub refuses an input that the workflow does not declare.
        if (job.gpu->runner) {
            dispatch.inputs["runner"] = *job.gpu->runner;
        }
        dispatch.ref = co_await ref();

        // Whether keys and quotes count against the limit is not known, so they are counted.
        if (write_json(dispatch.inputs).size() > github::k_max_input_characters) {
            m_client->notice(
                "the job is too large for a workflow's inputs; it goes as an encrypted git blob, "
                "which needs kernelpad's runner");
            const std::string reference = co_await github::store_sealed_blob(*m_client, *base64_decode(payload));
            dispatch.inputs["payload"] = reference;
        }
        co_return dispatch;
    }

    // Jobs that start together ask once.
    Async<std::string> ref() {
        if (steady_now() >= m_ref_expiry) {
            const Semaphore::Permit turn = co_await m_ref_turn.acquire();
            if (steady_now() >= m_ref_expiry) {
                m_ref = co_await github::get_default_branch(*m_client, cache_folder() / "default-branches");
                m_ref_expiry = steady_now() + k_default_branch_life;
            }
        }
        co_return m_ref;
    }

    std::shared_ptr<github::Client> m_client;
    github::Dispatcher m_dispatcher;
    std::shared_ptr<RunPoller> m_poller;
    std::string m_ref;
    SteadyTime m_ref_expiry;
    Semaphore m_ref_turn{1};
};

}  // namespace

github::ClientOptions github_options(const Settings& settings) {
    if (!settings.repo) {
        throw bad_input("no repository is set",
                        "pass --repo OWNER/NAME or set GITHUB_REPO; `--local` runs on this machine without one");
    }
    const Environment environment = current_environment();
    github::Credentials credentials = github::credentials_from(environment);
    if (credentials.empty()) {
        throw bad_input("no GitHub token is set",
                        "set GITHUB_TOKEN (or GH_TOKEN), or GITHUB_APP_ID with GITHUB_APP_KEY_FILE");
    }
    return {.api_url = settings.api_url,
            .repo = *settings.repo,
            .credentials = std::move(credentials),
            .network = {.ca_file = settings.ca_file, .proxy = http::proxy_from(environment)}};
}

std::unique_ptr<Backend> make_github_backend(const Executor& executor, github::ClientOptions options,
                                             const std::optional<std::string>& ref) {
    return std::make_unique<GitHubBackend>(executor, std::move(options), ref);
}

}  // namespace kernelpad
