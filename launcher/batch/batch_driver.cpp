#include "launcher/batch/batch_driver.hpp"

#include <algorithm>
#include <list>
#include <map>

#include <boost/asio/this_coro.hpp>
#include <fmt/format.h>

#include "common/job/batch.hpp"
#include "common/job/candidate_line.hpp"
#include "common/job/judge.hpp"
#include "common/text/text.hpp"
#include "launcher/batch/batch_report.hpp"
#include "launcher/batch/run_plan.hpp"

namespace kernelpad {
namespace {

class BatchDriver {
public:
    BatchDriver(const BatchWork& work, const RunJob& run_job, JobObserver& observer, StopSignal& stop)
        : m_work(work), m_run_job(run_job), m_observer(observer), m_stop(stop), m_was_lost(work.candidates.size()) {}

    Async<> run() {
        CandidateIndices missing;
        for (std::size_t index = 0; index < m_work.candidates.size(); ++index) {
            if (!is_done(index) && m_work.candidates[index].fault.empty()) {
                missing.push_back(index);
            }
        }
        m_done = m_work.candidates.size() - missing.size();
        std::ranges::move(share_out(m_work.candidates, missing, m_work.runs), std::back_inserter(m_shares));

        const Executor executor = co_await asio::this_coro::executor;
        m_workers = std::min(m_work.runs, m_shares.size());
        for (std::size_t left = m_workers; left > 0; --left) {
            spawn(executor, send_shares());
        }
        while (m_workers > 0) {
            co_await m_worker_ended.wait();
        }
        finish();
    }

private:
    // One run that is under way.
    class Run final : public JobObserver {
    public:
        Run(BatchDriver& driver, CandidateIndices indices, PackedRun run)
            : candidates(std::move(indices)), packed(std::move(run)), m_driver(driver) {}

        void on_run(RunId id, std::string_view url) override { m_driver.m_observer.on_run(id, url); }

        void on_progress(const Progress& progress) override {
            // A service gives its runner's latest line as the status, and a candidate's line is not meant for people.
            if (!progress.words().starts_with("candidate {")) {
                status = progress.words();
                m_driver.show_progress();
            }
        }

        void on_line(std::string_view line) override {
            if (const std::optional<CandidateResult> result = parse_candidate_line(line)) {
                take(*result);
            } else if (packed.job.backend != k_local_backend || !m_driver.m_work.request.server.empty()) {
                // Only a local runner's own lines come here, and it has several for each candidate.
                m_driver.m_observer.on_line(line);
            }
        }

        void take(const CandidateResult& result) {
            if (result.index < candidates.size() && result.verdict != Verdict::cancelled) {
                m_driver.record(candidates[result.index], result, packed.digests[result.index]);
            }
        }

        CandidateIndices candidates;
        PackedRun packed;
        std::string status;

    private:
        BatchDriver& m_driver;
    };

    [[nodiscard]] bool is_done(std::size_t index) const { return m_work.file.results()[index].has_value(); }

    void give_up(const Error& error) {
        m_failure = m_failure.value_or(error);
        m_stop.request();
    }

    // It throws nothing, since an observer calls it while a run is going.
    void record(std::size_t index, const CandidateResult& result, const std::string& digest) {
        try {
            if (!is_done(index)) {
                m_work.file.add(index, result, digest);
                ++m_done;
                show_progress();
            }
        } catch (const std::runtime_error& error) {
            give_up(failure(error.what()));
        }
    }

    void show_progress() {
        std::map<std::string, std::size_t> counts;
        for (const Run& run : m_runs) {
            ++counts[run.status];
        }
        std::string text = progress_bar(m_done, m_work.candidates.size());
        for (const auto& [status, count] : counts) {
            if (!status.empty()) {
                text += m_runs.size() == 1 ? ", " + status : fmt::format(", {} {}", count, status);
            }
        }
        m_observer.on_progress({Phase::other, text});
    }

    Async<> send_shares() {
        while (!m_shares.empty() && !m_stop.is_requested()) {
            CandidateIndices share = std::move(m_shares.front());
            m_shares.pop_front();
            try {
                co_await send(std::move(share));
            } catch (const Error& error) {
                give_up(error);
            } catch (const std::runtime_error& error) {
                give_up(failure(error.what()));
            }
        }
        --m_workers;
        m_worker_ended.notify();
    }

    void queue_if_any(CandidateIndices share) {
        if (!share.empty()) {
            m_shares.push_front(std::move(share));
        }
    }

    // Sends as much of the share as one run takes, and queues the rest.
    Async<> send(CandidateIndices share) {
        std::optional<PackedRun> packed;
        const std::function<void()> pack = [&] {
            packed = pack_run(m_work.candidates, share, m_work.folder, m_work.request, m_work.time_limit);
        };
        try {
            co_await in_background(pack);
        } catch (const Error& error) {
            m_work.warn(std::array{reason_of(error)});
            record(share.front(), {.reason = reason_of(error)}, {});
        }
        const auto rest = share.begin() + (packed ? std::ssize(packed->digests) : 1);
        queue_if_any({rest, share.end()});
        share.erase(rest, share.end());
        if (packed && !m_stop.is_requested()) {
            const auto run = m_runs.emplace(m_runs.end(), *this, std::move(share), *std::move(packed));
            co_await follow(*run);
            m_runs.erase(run);
        }
    }

    Async<> follow(Run& run) {
        CandidateResult loss{.reason = "the run finished none of its candidates"};
        bool has_died = true;
        try {
            const Result result = co_await m_run_job(run.packed.job, run);
            m_work.warn(result.warnings);
            for (const CandidateResult& candidate : result.candidates.value_or(std::vector<CandidateResult>())) {
                run.take(candidate);
            }
            if (was_not_carried_out(result.verdict)) {
                loss.verdict = result.verdict;
                loss.reason =
                    reason_of(failure(result.error.empty() ? "the run did not finish" : result.error, result.hint));
            } else {
                has_died = std::ranges::none_of(run.candidates, [this](std::size_t index) { return is_done(index); });
            }
        } catch (const Error& error) {
            if (m_stop.is_requested()) {
                m_observer.on_line(reason_of(error));
            } else if (error.kind() == ErrorKind::bad_input) {
                give_up(error);
            }
            loss.reason = reason_of(error);
        }
        CandidateIndices left = run.candidates;
        std::erase_if(left, [this](std::size_t index) { return is_done(index); });
        if (!m_stop.is_requested() && !left.empty()) {
            queue_if_any(has_died ? after_loss(left, loss) : left);
        }
    }

    // Returns the candidates that are sent again. The others are given up.
    CandidateIndices after_loss(const CandidateIndices& lost, CandidateResult loss) {
        const std::string cause = loss.reason;
        loss.reason = brief_reason("lost in two runs: " + replace_all(trim(cause), "\n", " "));
        CandidateIndices again;
        for (const std::size_t index : lost) {
            if (m_was_lost[index]) {
                record(index, loss, {});
            } else {
                m_was_lost[index] = true;
                again.push_back(index);
            }
        }
        m_work.warn(std::array{fmt::format("a run lost {}, {}: {}", count_of_candidates(lost.size()),
                                           again.empty() ? "for the second time" : "to be sent again", cause)});
        return again;
    }

    void finish() {
        // These lines come last, so that a batch that cannot even start leaves the file as it was.
        for (std::size_t index = 0; index < m_work.candidates.size() && !m_stop.is_requested(); ++index) {
            if (const std::string& fault = m_work.candidates[index].fault; !fault.empty()) {
                m_work.file.add(index, {.reason = fault}, {});
            }
        }
        if (m_failure) {
            throw Error(*m_failure);
        }
        const auto done = std::ranges::count_if(m_work.file.results(), [](const auto& one) { return one.has_value(); });
        if (done < std::ssize(m_work.candidates)) {
            throw Error(
                ErrorKind::interrupted,
                fmt::format("interrupted, with {} of {} done", done, count_of_candidates(m_work.candidates.size())),
                "the same command again does the rest");
        }
        m_work.file.sort();
    }

    const BatchWork& m_work;
    const RunJob& m_run_job;
    JobObserver& m_observer;
    StopSignal& m_stop;
    std::deque<CandidateIndices> m_shares;
    std::list<Run> m_runs;
    std::vector<bool> m_was_lost;
    std::size_t m_done = 0;
    std::size_t m_workers = 0;
    Wakeup m_worker_ended;
    std::optional<Error> m_failure;
};

}  // namespace

Async<> run_batch(const BatchWork& work, const RunJob& run_job, JobObserver& observer, StopSignal& stop) {
    BatchDriver driver(work, run_job, observer, stop);
    co_await driver.run();
}

}  // namespace kernelpad
