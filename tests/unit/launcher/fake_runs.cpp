#include "tests/unit/launcher/fake_runs.hpp"

#include <set>

#include "common/zip/writer.hpp"

namespace kernelpad {
namespace {

class BytesInMemory final : public StoredBytes {
public:
    explicit BytesInMemory(std::string bytes) : m_bytes(std::move(bytes)) {}
    Async<> read_all(ByteSink sink) override { co_return sink(m_bytes); }
    Async<bool> read_range(std::uint64_t /*offset*/, std::uint64_t /*length*/, ByteSink /*sink*/) override {
        co_return false;
    }

private:
    std::string m_bytes;
};

}  // namespace

RunState FakeRun::state() const {
    if (cancelled_at || age() >= queued + running + cleanup) {
        return RunState::completed;
    }
    return age() < queued ? RunState::queued : RunState::running;
}

std::vector<Artifact> FakeRun::artifacts() const {
    std::vector<Artifact> uploaded;
    const auto add = [&](const char* name, std::uint64_t artifact_id, Millis delay) {
        if (cancelled_at.value_or(age()) >= queued + running + delay) {
            uploaded.push_back({.name = name,
                                .id = artifact_id,
                                .size_in_bytes = zip().size(),
                                .digest = "sha256:" + sha256_hex(zip()),
                                .created_at = wall_now() - age() + queued + running + delay,
                                .public_download_url = "https://runs.test/" + std::to_string(artifact_id)});
        }
    };
    if (uploads_result) {
        add("run-result", 2 * id, 0s);
    }
    if (profile) {
        add("profile-data", (2 * id) + 1, *profile);
    }
    return uploaded;
}

const std::string& FakeRun::zip() const {
    if (made_zip.empty()) {
        Result result{.success = true, .system = {.hostname = key}, .verdict = Verdict::passed};
        if (profile) {
            result.runs.push_back({.key = "profile.0", .profile = ProfileResult(), .verdict = Verdict::passed});
        }
        change_result(result);
        const TempDir folder;
        write_file(folder.path() / "result.json", write_json(to_json(result)));
        write_zip(folder.path() / "zip", members_under(folder.path()));
        made_zip = read_file(folder.path() / "zip", k_mib);
    }
    return made_zip;
}

bool FakeRun::cancel(CancelKind kind) {
    if (state() == RunState::completed) {
        return false;
    }
    cancels.push_back(kind);
    if (std::ranges::count(obeys, kind) > 0) {
        cancelled_at = age();
        on_cancelled();
    }
    return true;
}

FakeRun& FakeRuns::add(std::string key) {
    all.push_back({.id = all.size() + 1, .key = std::move(key)});
    script(all.back());
    return all.back();
}

FakePool::FakePool(FakeRuns& runs, std::size_t runners, Millis startup)
    : m_runs(runs), m_runners(runners), m_startup(startup) {
    runs.script = [this](FakeRun& run) {
        run.queued = 1ms;
        script(run);
        run.on_cancelled = [this] { schedule(); };
        schedule();
    };
}

void FakePool::schedule() {
    std::multiset<SteadyTime> busy_until;
    for (FakeRun& run : m_runs.all) {
        if (run.queued == k_for_ever || (run.cancelled_at && !run.has_started())) {
            continue;
        }
        SteadyTime start = run.created + m_startup;
        if (busy_until.size() == m_runners) {
            start = std::max(start, busy_until.extract(busy_until.begin()).value());
        }
        run.queued = std::chrono::ceil<Millis>(start - run.created);
        busy_until.insert(run.created + run.cancelled_at.value_or(run.queued + run.running + run.cleanup));
    }
}

Async<std::shared_ptr<RunFeed>> FakeBackend::start(const Job& job, StopSignal& stop) {
    StartRecord record = job.earlier;
    if (trouble) {
        throw Error(*trouble);
    }
    if (!record.run) {
        co_await job.save_start(StartStep::about_to_start, record);
        if (stop.is_requested()) {
            throw Error(ErrorKind::interrupted, "nothing was started");
        }
        record.run = m_runs.add(job.key).id;
    }
    co_await job.save_start(StartStep::handed_over, record);
    co_return follow(*record.run);
}

std::shared_ptr<RunFeed> FakeBackend::follow(RunId id) {
    auto feed = std::make_shared<RunFeed>(RunFeed{.id = id, .url = "https://runs.test"});
    spawn(m_executor, keep_current(feed));
    return feed;
}

Async<bool> FakeBackend::request_cancel(RunId id, CancelKind kind) {
    if (trouble) {
        throw Error(*trouble);
    }
    co_return m_runs.at(id).cancel(kind);
}

std::unique_ptr<StoredBytes> FakeBackend::open_artifact(RunId id, const Artifact& /*artifact*/) {
    return std::make_unique<BytesInMemory>(m_runs.at(id).zip());
}

Async<> FakeBackend::keep_current(std::weak_ptr<RunFeed> weak_feed) {
    while (const std::shared_ptr<RunFeed> feed = weak_feed.lock()) {
        feed->trouble = trouble;
        if (!trouble) {
            const FakeRun& run = m_runs.at(feed->id);
            feed->state = run.state();
            feed->conclusion = feed->state == RunState::completed ? run.outcome() : "";
            feed->artifacts = run.artifacts();
            feed->seen_at = steady_now();
        }
        feed->changed.notify();
        co_await sleep_for(500ms);
    }
}

std::uint64_t test_seed() {
    return std::stoull(get_env("KERNELPAD_TEST_SEED").value_or("1"));
}

Config fake_config() {
    return {.sources = {{"eval.py", ""}}, .main = "eval.py", .tests = {Case{{"size", 1}}}};
}

}  // namespace kernelpad
