#include "launcher/backends/github/github_backend.hpp"

#include <fmt/format.h>

#include "common/async/serial_thread.hpp"
#include "common/base/encoding.hpp"
#include "common/job/payload.hpp"
#include "common/json/keys.hpp"
#include "github/download.hpp"
#include "github/post_mortem.hpp"
#include "github/repository.hpp"
#include "github/sealed_blob.hpp"
#include "launcher/backends/github/health_probe.hpp"
#include "launcher/backends/github/idle_runners.hpp"
#include "launcher/backends/github/run_poller.hpp"

namespace kernelpad {
namespace github {

static void declare(Keys& keys, Sends& sends) {
    keys.add("count", sends.count);
    keys.add("first_at", sends.first_at);
    keys.add("last_at", sends.last_at);
    keys.add("accepted", sends.is_accepted);
}

}  // namespace github

namespace {

// The default branch is asked for again after this long, so that a service notices when it is renamed.
constexpr std::chrono::minutes k_default_branch_life{10};
// This many jobs of one GPU may hold their sources in memory at once. A large job counts as several.
constexpr std::size_t k_loaded_jobs = 32;
constexpr std::uint64_t k_bytes_per_permit = 512 * k_kib;

template <typename T>
Async<T> declined_if_refused(Async<T> read) {
    try {
        co_return co_await std::move(read);
    } catch (const github::ApiError& error) {
        using enum Declined::Reason;
        if (error.cause() != github::ApiError::Cause::refused) {
            throw;
        }
        throw Declined(error.status() == 404 ? missing : error.status() == 410 ? gone : refused, error);
    }
}

class StoredOnGitHub final : public StoredBytes {
public:
    StoredOnGitHub(std::shared_ptr<github::Client> client, RunId run, Artifact artifact)
        : m_client(std::move(client)),
          m_run(run),
          m_artifact(std::move(artifact)),
          m_download(github::artifact_download(m_client, m_artifact.id, m_artifact.name)) {}

    Async<> read_all(ByteSink sink) override { return read(m_download.read_all(std::move(sink))); }

    Async<bool> read_range(std::uint64_t offset, std::uint64_t length, ByteSink sink) override {
        return read(m_download.read_range(offset, length, m_artifact.size_in_bytes, std::move(sink)));
    }

private:
    // The zip and the list need the same permission. So if only the zip is refused, the refusal is temporary.
    template <typename T>
    Async<T> read(Async<T> transfer) {
        std::optional<Declined> refusal;
        try {
            co_return co_await declined_if_refused(std::move(transfer));
        } catch (const Declined& declined) {
            if (declined.reason() == Declined::Reason::gone) {
                throw;
            }
            refusal = declined;
        }
        const bool is_listed = co_await may_be_listed();
        if (!is_listed) {
            throw Declined(*refusal);
        }
        throw Declined(Declined::Reason::busy, Error(ErrorKind::unavailable, refusal->what(),
                                                     "GitHub was still listing the artifact, so try again later"));
    }

    Async<bool> may_be_listed() {
        try {
            const github::Run run = co_await github::get_run(*m_client, m_run);
            const std::vector<Artifact> listed = co_await github::list_artifacts(*m_client, run);
            const auto found = std::ranges::find(listed, m_artifact.id, &Artifact::id);
            co_return found != listed.end() && !found->expired;
        } catch (const github::ApiError& error) {
            // Only a 404 says anything about the run itself.
            if (error.status() != 404) {
                co_return true;
            }
        }
        co_return co_await github::is_repository_hidden(*m_client);
    }

    std::shared_ptr<github::Client> m_client;
    RunId m_run;
    Artifact m_artifact;
    github::Download m_download;
};

class WorkflowBackend final : public GitHubBackend {
public:
    WorkflowBackend(const Executor& executor, github::ClientOptions options, const std::optional<std::string>& ref,
                    PayloadKey key)
        : m_client(std::make_shared<github::Client>(std::move(options))),
          m_dispatcher(executor, m_client),
          m_poller(std::make_shared<RunPoller>(executor, m_client)),
          m_health(std::make_shared<HealthProbe>(executor, m_client)),
          m_ref(ref.value_or("")),
          m_ref_expiry(ref ? k_never : SteadyTime()),
          m_key(std::move(key)) {}

    [[nodiscard]] Timeouts timeouts() const override {
        const github::Timings& timings = m_client->timings();
        return {.cancel = timings.cancel, .late_result = timings.late_artifact, .withheld_result = timings.outage};
    }

    Async<Semaphore::Permit> acquire_permit(PermitRequest request) override {
        Semaphore& permits = request.has_run ? m_resume_permits
                                             : m_dispatch_permits.try_emplace(request.gpu, k_loaded_jobs).first->second;
        return permits.acquire(1 + (request.config_bytes / k_bytes_per_permit));
    }

    Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) override {
        StartRecord record = job.earlier;
        const json::value stored = record.sends;
        auto sends = read_keys<github::Sends>(Fields(stored, "the job's sends"));
        const auto save = [&](github::Sends next) {
            const bool is_new_send = next.count > std::exchange(sends, next).count;
            record.sends = next.count > 0 ? write_keys(next) : json::object();
            return job.save_start(is_new_send ? StartStep::about_to_start : StartStep::progressed, record);
        };
        github::Dispatch dispatch{.title_key = job.key, .sends = sends, .save_sends = save};
        const github::StartedRun started = co_await find_or_start(job, std::move(dispatch), stop);
        record.run = started.id;
        record.url = started.html_url;
        // Only several sends can have left a duplicate run. Otherwise they are dropped, since a service holds many
        // records.
        if (sends.count <= 1) {
            record.sends = json::object();
        }
        co_await job.save_start(StartStep::handed_over, record);
        co_return m_poller->follow_new(started);
    }

    Async<std::optional<std::string>> finish(const Job& job) override { return m_dispatcher.finish(job.key); }

    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id) override { return m_poller->follow(id); }

    Async<bool> request_cancel(RunId id, CancelKind kind) override {
        return github::request_cancel(*m_client, id,
                                      kind == CancelKind::graceful ? github::Cancel::graceful : github::Cancel::forced);
    }

    Async<bool> cancel_if_queued(RunId id) override {
        const github::Run run = co_await github::get_run(*m_client, id);
        if (run.status != github::Run::Status::waiting) {
            co_return false;
        }
        co_return co_await request_cancel(id, CancelKind::graceful);
    }

    Async<std::vector<Artifact>> list_artifacts(RunId id) override {
        github::Run run = co_await declined_if_refused(github::get_run(*m_client, id));
        co_return co_await declined_if_refused(github::list_artifacts(*m_client, std::move(run)));
    }

    [[nodiscard]] std::unique_ptr<StoredBytes> open_artifact(RunId id, const Artifact& artifact) override {
        return std::make_unique<StoredOnGitHub>(m_client, id, artifact);
    }

    Async<std::string> explain_end(RunId id) override { return github::post_mortem(m_client, id, k_log_lines_shown); }

    [[nodiscard]] std::optional<Error> known_trouble() override { return m_client->trouble(); }

    Async<std::optional<Error>> check_health() override { return m_health->check(); }

    Async<std::optional<std::uint64_t>> find_job_id(RunId id) override {
        const std::vector<github::RunJob> jobs = co_await github::list_jobs(*m_client, id);
        const auto ran = [](const github::RunJob& job) { return job.conclusion != "skipped"; };
        const auto job = std::ranges::find_if(jobs, ran);
        co_return job == jobs.end() ? std::nullopt : std::optional(job->id);
    }

    Async<std::optional<RunnerCounts>> count_runners(const Gpu& gpu) override {
        return gpu.runner ? m_idle_runners.count(*m_client, *gpu.runner) : Backend::count_runners(gpu);
    }

    [[nodiscard]] const github::Usage& usage() const override { return m_client->usage(); }

    void on_webhook(const github::Run& run) override { m_poller->on_webhook(run); }

private:
    Async<github::StartedRun> find_or_start(const Job& job, github::Dispatch dispatch, StopSignal& stop) {
        if (job.earlier.run) {
            m_dispatcher.resume(dispatch, *job.earlier.run);
            co_return github::StartedRun{.id = *job.earlier.run, .html_url = job.earlier.url};
        }
        if (!job.gpu) {
            // This counts as an outage, because a service's next start may have the GPU again.
            throw Error(ErrorKind::unavailable, "the job's GPU, which picks the workflow, is not in the settings");
        }
        dispatch.workflow = job.gpu->workflow;
        if (dispatch.sends.count > 0) {
            if (std::optional<github::StartedRun> found = co_await m_dispatcher.recover(dispatch, stop)) {
                co_return *std::move(found);
            }
        }
        bool has_inputs = false;
        try {
            has_inputs = co_await run_until(add_inputs(job, dispatch), k_never, &stop);
        } catch (const github::ApiError& error) {
            throw github::outage_if_denied(error);
        }
        if (!has_inputs) {
            throw Error(ErrorKind::interrupted, "nothing was started");
        }
        co_return co_await m_dispatcher.dispatch(std::move(dispatch), stop);
    }

    Async<> refuse_to_expose_seed(const Config& config) {
        if (config.mode != Mode::private_ || !config.seed || m_key.bytes || m_key.is_waived) {
            co_return;
        }
        const github::Repository repository = co_await github::get_repository(*m_client);
        if (!repository.is_private) {
            throw bad_input(fmt::format("{} is public and KERNELPAD_KEY is not set, so a run's debug log could publish "
                                        "this private job's seed",
                                        repository.full_name),
                            fmt::format("set KERNELPAD_KEY=none to accept that, or make a key: {}", k_key_command));
        }
    }

    Async<> add_inputs(const Job& job, github::Dispatch& dispatch) {
        co_await refuse_to_expose_seed(job.config);
        std::string bytes;
        std::string payload;
        // Encoding a large job takes seconds, and the polling of other runs must go on meanwhile.
        const std::function<void()> encode = [&] {
            payload = encode_payload(job.config);
            bytes = base64_decode(payload).value();
            if (m_key.bytes) {
                payload = seal_payload(*m_key.bytes, bytes);
            }
        };
        co_await m_encoder.run(encode);
        dispatch.inputs = {{"run_id", job.key}, {"payload", ""}};
        // GitHub refuses an input that the workflow does not declare.
        if (job.gpu->runner) {
            dispatch.inputs["runner"] = *job.gpu->runner;
        }
        dispatch.ref = co_await ref();

        // Whether keys and quotes count against the limit is not known, so they are counted.
        // A payload has no character that JSON escapes.
        if (write_json(dispatch.inputs).size() + payload.size() > github::k_max_input_characters) {
            m_client->notice(
                "the job is too large for a workflow's inputs; it goes as an encrypted git blob, "
                "which needs kernelpad's runner");
            const std::string reference = co_await github::store_sealed_blob(*m_client, std::move(bytes));
            payload = m_key.bytes ? seal_payload(*m_key.bytes, reference) : reference;
        }
        dispatch.inputs["payload"] = payload;
    }

    // Returns the branch or tag to run. Jobs that start together share one request for it.
    Async<std::string> ref() {
        if (steady_now() >= m_ref_expiry) {
            const Semaphore::Permit permit = co_await m_ref_lock.acquire();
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
    std::shared_ptr<HealthProbe> m_health;
    IdleRunners m_idle_runners;
    // Each GPU has its own permits, so that a broken workflow holds up no other.
    std::map<std::string, Semaphore> m_dispatch_permits;
    // Jobs that only have to find their runs again do not wait behind paced dispatches.
    Semaphore m_resume_permits{k_loaded_jobs};
    std::string m_ref;
    SteadyTime m_ref_expiry;
    Semaphore m_ref_lock{1};
    PayloadKey m_key;
    // Payloads are encoded on one thread, so that jobs keep their order.
    SerialThread m_encoder;
};

}  // namespace

github::ClientOptions github_options(const Settings& settings) {
    if (!settings.repo) {
        throw bad_input("no repository is set",
                        "pass --repo OWNER/NAME or set GITHUB_REPO; `--local` runs on this machine without one");
    }
    github::Credentials credentials = github::credentials_from(current_environment());
    if (credentials.empty()) {
        throw bad_input("no GitHub token is set",
                        "set GITHUB_TOKEN (or GH_TOKEN), or GITHUB_APP_ID with GITHUB_APP_KEY_FILE");
    }
    return {.api_url = settings.api_url,
            .repo = *settings.repo,
            .credentials = std::move(credentials),
            .network = network_options(settings)};
}

std::unique_ptr<GitHubBackend> make_github_backend(const Executor& executor, github::ClientOptions options,
                                                   const std::optional<std::string>& ref, PayloadKey key) {
    return std::make_unique<WorkflowBackend>(executor, std::move(options), ref, std::move(key));
}

OpenBackend open_github_backend(const BackendSetup& setup) {
    if (setup.service && !setup.settings.repo) {
        const Error error = bad_input("this service has no repository on GitHub",
                                      R"(ask for a local job, with --local or "local": true)");
        return {.refusal = Declined(Declined::Reason::refused, error)};
    }
    github::ClientOptions options = github_options(setup.settings);
    options.on_notice = setup.on_notice;
    if (setup.service) {
        options.writes_per_minute = setup.service->dispatches_per_minute;
    }
    return {make_github_backend(setup.executor, std::move(options), setup.settings.ref,
                                parse_payload_key(get_env(k_key_variable)))};
}

}  // namespace kernelpad
