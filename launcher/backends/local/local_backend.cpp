#include "launcher/backends/local/local_backend.hpp"

#include <array>
#include <csignal>
#include <map>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>

#include "common/base/process.hpp"
#include "common/job/payload.hpp"
#include "common/job/stages.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/artifacts/spool.hpp"
#include "launcher/backends/local/gpu_pool.hpp"
#include "launcher/backends/local/local_store.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_longest_runner_line = 4096;
constexpr Millis k_local_poll{100};
// Describing the machine can take this long, because it imports PyTorch, perhaps from a cold disk.
constexpr std::chrono::seconds k_describe_limit{180};
constexpr std::uint64_t k_bytes_between_pauses = 4 * k_mib;
constexpr int k_inherited_lock = 3;
constexpr LocalRetention k_service_retention{.runs = 1000, .bytes = 2 * k_gib, .has_ids_from_clock = true};

// The runner gets no credentials, and no variable that would make it act as part of a workflow that the launcher runs
// in.
Environment runner_environment(const GpuPool::Lease* gpus, const fs::path& wait_file, bool has_neighbours) {
    Environment environment = current_environment();
    std::erase_if(environment, [](const auto& variable) {
        const std::string& name = variable.first;
        const bool is_githubs = name.starts_with("GITHUB_") || name.starts_with("GH_") || name.starts_with("ACTIONS_");
        const bool is_services =
            name == "KERNELPAD_API_TOKEN" || name == "KERNELPAD_WEBHOOK_SECRET" || name == "KERNELPAD_DISCORD_WEBHOOK";
        // GITHUB_ACTIONS is kept, because it makes the runner insist on a sandbox.
        return is_services || (is_githubs && name != "GITHUB_ACTIONS");
    });
    environment["KERNELPAD_INTERNAL_WAIT_FILE"] = fs::absolute(wait_file);
    if (has_neighbours) {
        environment["KERNELPAD_INTERNAL_NEIGHBOURS"] = "1";
    }
    if (gpus != nullptr) {
        gpus->apply_to(environment);
    }
    return environment;
}

void publish_record(RunFeed& feed, const LocalRecord& record) {
    feed.state = RunState::completed;
    feed.conclusion = record.conclusion;
    feed.artifacts = record.artifacts;
    feed.changed.notify();
}

// The cause is most likely a full disk. It counts as an outage, since the runner's files are still there for another
// try.
Error storage_trouble(const std::exception& error) {
    return {ErrorKind::unavailable, error.what()};
}

void publish_loss(RunFeed& feed, const Error& error) {
    feed.trouble = error;
    feed.is_lost = true;
    feed.changed.notify();
}

// One runner process, from its start to its record.
class LocalRun {
public:
    LocalRun(LocalStore store, LocalStore::Claim claim, const fs::path& runner, std::unique_ptr<GpuPool::Lease> gpus,
             bool has_neighbours)
        : m_store(std::move(store)), m_claim(std::move(claim)), m_gpus(std::move(gpus)), m_output(make_pipe()) {
        const int sink = m_output.write_end.get();
        // The runner inherits the lock, so that a later process can wait for a runner that outlives this one.
        m_child.emplace(Command{
            .argv = {runner},
            .environment = runner_environment(m_gpus.get(), m_store.wait_file(m_claim.id), has_neighbours),
            .folder = m_store.work_folder(m_claim.id),
            .descriptors = {{STDOUT_FILENO, sink}, {STDERR_FILENO, sink}, {k_inherited_lock, m_claim.lock.get()}}});
        m_output.write_end.close();
        m_exit = Descriptor(fcntl(m_child->exit_descriptor(), F_DUPFD_CLOEXEC, 0));
        if (!m_exit) {
            throw os_failure("wait for the runner");
        }
        write_file(m_store.pid_file(m_claim.id), std::to_string(m_child->pid()));

        m_feed->id = m_claim.id;
        m_feed->url = file_url(m_store.folder(m_claim.id));
        m_feed->state = RunState::running;
    }

    [[nodiscard]] const std::shared_ptr<RunFeed>& feed() const { return m_feed; }

    void cancel(CancelKind kind) {
        m_was_cancelled = m_was_cancelled || !has_exited();
        m_child->signal(kind == CancelKind::graceful ? SIGINT : SIGKILL);
    }

    static Async<> supervise(std::shared_ptr<LocalRun> run) {
        const Executor executor = co_await asio::this_coro::executor;
        spawn(executor, relay_output(run));
        spawn(executor, heartbeat(run));
        asio::posix::stream_descriptor exit(executor, run->m_exit.release());
        co_await exit.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable);
        // The wait is bounded, since a process that the runner left behind could keep the pipe open.
        co_await run->m_output_ended.wait(steady_now() + std::chrono::seconds(1));

        const LocalRecord record = run->record_for(run->m_child->wait());
        // The process id may now be given to another process, which `kernelpad cancel` must not signal.
        std::error_code ignored;
        fs::remove(run->m_store.pid_file(run->m_claim.id), ignored);
        run->m_gpus.reset();
        const std::function<void()> finalize = [&] { run->m_store.finalize(run->m_claim.id, record); };
        try {
            co_await in_background(finalize);
            publish_record(*run->m_feed, run->m_store.read(run->m_claim.id).value());
        } catch (const std::runtime_error& error) {
            publish_loss(*run->m_feed, storage_trouble(error));
        }
        run->m_claim.lock.close();
    }

private:
    [[nodiscard]] bool has_exited() const {
        pollfd exit{.fd = m_child->exit_descriptor(), .events = POLLIN};
        return poll(&exit, 1, 0) > 0;
    }

    // Confirms on request that the runner is still running. If this process was suspended, a deadline can fall due
    // before it learns that the runner ended long ago.
    static Async<> heartbeat(std::shared_ptr<LocalRun> run) {
        RunFeed& feed = *run->m_feed;
        for (SteadyTime began = steady_now(); !run->has_exited(); began = steady_now()) {
            if (std::exchange(feed.needs_poll, false)) {
                std::error_code missing;
                const std::uintmax_t waited = fs::file_size(run->m_store.wait_file(feed.id), missing);
                feed.held_up = missing ? feed.held_up : std::chrono::seconds(waited);
                feed.seen_at = began;
                feed.changed.notify();
            }
            co_await sleep_for(k_local_poll);
        }
    }

    static Async<> relay_output(std::shared_ptr<LocalRun> run) {
        asio::posix::stream_descriptor pipe(co_await asio::this_coro::executor, run->m_output.read_end.release());
        std::array<char, 4096> buffer{};
        std::string line;
        for (boost::system::error_code end; !end;) {
            const std::size_t count =
                co_await pipe.async_read_some(asio::buffer(buffer), asio::redirect_error(asio::use_awaitable, end));
            for (const char byte : std::string_view(buffer.data(), count)) {
                if (byte == '\n') {
                    run->add_line(std::exchange(line, {}));
                } else if (line.size() < k_longest_runner_line) {
                    line += byte;
                }
            }
        }
        run->add_line(line);
        run->m_output_ended.request();
    }

    void add_line(const std::string& line) {
        if (line.empty()) {
            return;
        }
        if (m_log_tail.size() == k_log_lines_shown) {
            m_log_tail.erase(m_log_tail.begin());
        }
        m_log_tail.push_back(clean_utf8(line));
        m_feed->output.push_back(line);
        m_feed->changed.notify();
    }

    [[nodiscard]] LocalRecord record_for(int status) const {
        LocalRecord record{.conclusion = k_conclusion_failure, .log_tail = m_log_tail};
        if (m_was_cancelled || (status != 0 && m_store.is_cancelled(m_claim.id))) {
            record.conclusion = k_conclusion_cancelled;
        } else if (status == 0) {
            record.conclusion = k_conclusion_success;
        }
        record.log_tail.push_back(status < 0 ? fmt::format("kernelpad-runner was killed by signal {}", -status)
                                             : fmt::format("kernelpad-runner exited with code {}", status));
        return record;
    }

    LocalStore m_store;
    LocalStore::Claim m_claim;
    std::unique_ptr<GpuPool::Lease> m_gpus;
    Pipe m_output;
    std::optional<Child> m_child;
    Descriptor m_exit;
    std::shared_ptr<RunFeed> m_feed = std::make_shared<RunFeed>();
    std::vector<std::string> m_log_tail;
    StopSignal m_output_ended;
    bool m_was_cancelled = false;
};

// Follows a run that is over, or that another process owns.
Async<> follow_on_disk(LocalStore store, std::weak_ptr<RunFeed> weak_feed) {
    while (const std::shared_ptr<RunFeed> feed = weak_feed.lock()) {
        try {
            const std::optional<LocalRecord> record = store.read(feed->id);
            feed->url = file_url(store.folder(feed->id));
            if (record) {
                co_return publish_record(*feed, *record);
            }
        } catch (const Error& error) {
            co_return publish_loss(*feed, error);
        } catch (const fs::filesystem_error& error) {
            co_return publish_loss(*feed, storage_trouble(error));
        }
        feed->state = RunState::running;
        feed->changed.notify();
        co_await sleep_for(k_local_poll);
    }
}

// Waits for a runner whose launcher has died. Returns false if the job has to be run again.
Async<bool> adopt_run(LocalStore store, RunId id, StopSignal& stop) {
    for (bool is_signalled = false; store.is_running(id);) {
        if (stop.is_requested() && !is_signalled) {
            is_signalled = store.cancel(id, CancelKind::graceful);
        }
        co_await sleep_for(k_local_poll);
    }
    bool has_record = false;
    const std::function<void()> recover = [&] { has_record = store.recover(id); };
    try {
        co_await in_background(recover);
    } catch (const std::runtime_error& error) {
        throw storage_trouble(error);
    }
    co_return has_record;
}

class StoredFile final : public StoredBytes {
public:
    explicit StoredFile(const fs::path& path) : m_source(file_source(path)) {}

    Async<> read_all(ByteSink sink) override {
        for (std::uint64_t offset = 0; offset < m_source->size(); offset += k_bytes_between_pauses) {
            copy_bytes(*m_source, offset, std::min(k_bytes_between_pauses, m_source->size() - offset), sink);
            // This pause lets the event loop serve others.
            co_await sleep_for(Millis(0));
        }
    }

    Async<bool> read_range(std::uint64_t offset, std::uint64_t length, ByteSink sink) override {
        copy_bytes(*m_source, offset, length, sink);
        co_return true;
    }

private:
    std::unique_ptr<ByteSource> m_source;
};

class LocalBackend final : public Backend {
public:
    LocalBackend(Executor executor, LocalStore store, std::size_t jobs_at_once, std::unique_ptr<GpuPool> gpus)
        : m_executor(std::move(executor)),
          m_store(std::move(store)),
          m_permits(jobs_at_once),
          m_runs_several(jobs_at_once > 1),
          m_gpus(std::move(gpus)) {}

    [[nodiscard]] Timeouts timeouts() const override { return {.cancel = std::chrono::seconds(10)}; }

    Async<Semaphore::Permit> acquire_permit(PermitRequest /*request*/) override { return m_permits.acquire(); }

    Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) override {
        const std::optional<RunId> earlier = job.earlier.run;
        std::unique_ptr<GpuPool::Lease> gpus;
        const bool is_in_time = co_await run_until(store_result(lease_gpus(job), gpus), job.queue_deadline, &stop);
        if (!is_in_time && !stop.is_requested()) {
            throw failure("no GPU became free within the queue timeout", "allow a longer wait");
        }
        bool is_adopted = false;
        if (earlier) {
            is_adopted = co_await adopt_run(m_store, *earlier, stop);
        }
        if (stop.is_requested()) {
            throw Error(ErrorKind::interrupted,
                        earlier ? fmt::format("run {} is over", *earlier) : "nothing was started");
        }
        if (is_adopted) {
            co_return follow(*earlier);
        }

        const fs::path runner = find_runner();
        LocalStore::Claim claim = m_store.claim();
        const std::function<void()> write_payload = [&] {
            write_file(m_store.work_folder(claim.id) / "payload.json", encode_payload(job.config));
        };
        StartRecord record{.run = claim.id};
        if (gpus) {
            record.sends["gpus"] = json_array(gpus->devices());
        }
        co_await job.save_start(StartStep::about_to_start, std::move(record));
        co_await in_background(write_payload);
        const auto run = std::make_shared<LocalRun>(m_store, std::move(claim), runner, std::move(gpus), m_runs_several);
        std::erase_if(m_runs, [](const auto& entry) { return entry.second.expired(); });
        m_runs[run->feed()->id] = run;
        spawn(m_executor, LocalRun::supervise(run));
        co_return run->feed();
    }

    [[nodiscard]] std::shared_ptr<RunFeed> follow(RunId id) override {
        auto feed = std::make_shared<RunFeed>();
        feed->id = id;
        spawn(m_executor, follow_on_disk(m_store, feed));
        return feed;
    }

    Async<bool> request_cancel(RunId id, CancelKind kind) override {
        const std::shared_ptr<LocalRun> run = m_runs[id].lock();
        if (!run) {
            co_return m_store.cancel(id, kind);
        }
        run->cancel(kind);
        co_return true;
    }

    Async<std::vector<Artifact>> list_artifacts(RunId id) override { co_return record_of(id).artifacts; }

    [[nodiscard]] std::unique_ptr<StoredBytes> open_artifact(RunId id, const Artifact& artifact) override {
        return std::make_unique<StoredFile>(m_store.zip_path(id, artifact.name));
    }

    Async<std::string> explain_end(RunId id) override {
        co_return fmt::format("end of the log:\n  {}", fmt::join(record_of(id).log_tail, "\n  "));
    }

    Async<> remove_run(RunId id) override {
        return in_background([this, id] { m_store.remove(id); });
    }

    Async<> remove_runs_before(WallTime time) override {
        return in_background([this, time] { m_store.expire(time); });
    }

private:
    // Returns null if there are no GPUs to share out. A runner that outlived its service keeps the GPUs that it was
    // given.
    Async<std::unique_ptr<GpuPool::Lease>> lease_gpus(const Job& job) {
        if (!m_gpus || row_of(job.config.lang).runtime == Runtime::cpu) {
            co_return nullptr;
        }
        const json::value sends = job.earlier.sends;
        auto earlier = Fields(sends, "the job's start").get_or<std::vector<std::string>>("gpus", {});
        const std::size_t count = job.config.multi_gpu ? m_gpus->size() : 1;
        // Ranked jobs go round the GPUs. A job that is measured again would otherwise get the same slow one.
        if (earlier.empty() && count == 1 && is_ranked(job.config.mode)) {
            earlier = m_gpus->longest_idle();
        }
        co_return co_await m_gpus->lease(count, std::move(earlier));
    }

    [[nodiscard]] LocalRecord record_of(RunId id) const { return m_store.read(id).value_or(LocalRecord()); }

    Executor m_executor;
    LocalStore m_store;
    Semaphore m_permits;
    bool m_runs_several;
    std::unique_ptr<GpuPool> m_gpus;
    std::map<RunId, std::weak_ptr<LocalRun>> m_runs;
};

}  // namespace

fs::path find_runner() {
    constexpr std::string_view name = "kernelpad-runner";
    std::optional<fs::path> runner = find_program((own_executable().parent_path() / name).native());
    if (!runner) {
        runner = find_program(name);
    }
    if (!runner) {
        throw failure("kernelpad-runner is neither beside kernelpad nor on PATH", "install the two together");
    }
    return fs::absolute(*runner);
}

json::value ask_runner(const fs::path& runner) {
    const std::optional<ToolOutput> output = run_tool({.argv = {runner.string(), "--describe"}}, k_describe_limit);
    if (!output || output->timed_out || output->exit_code != 0) {
        const std::string_view cause = !output || output->timed_out ? "no answer" : trim(output->err);
        throw failure(fmt::format("{} cannot describe this machine: {}", runner.string(), cause),
                      "run it with --describe to see all that it says");
    }
    return parse_json(output->out, "the runner's description");
}

OpenBackend open_local_backend(const BackendSetup& setup) {
    const LocalStore store(setup.runs_folder ? *setup.runs_folder : state_folder() / "runs",
                           setup.service ? k_service_retention : LocalRetention());
    const std::size_t jobs_at_once = setup.service ? setup.service->local_jobs : 1;
    std::unique_ptr<GpuPool> gpus;
    if (jobs_at_once > 1) {
        gpus = GpuPool::of_machine(ask_runner(find_runner()), current_environment(), jobs_at_once);
    }
    OpenBackend local{std::make_unique<LocalBackend>(setup.executor, store, jobs_at_once, std::move(gpus))};
    if (jobs_at_once == 0) {
        local.refusal.emplace(Declined::Reason::not_allowed, "this service runs no local jobs",
                              "it would have to be started with --allow-local");
    } else if (setup.service) {
        // A missing runner should stop the service's start, and not its first job.
        std::ignore = find_runner();
    }
    return local;
}

}  // namespace kernelpad
