#include "launcher/service/jobs/live_job.hpp"

#include <fmt/core.h>

#include "common/text/utf8.hpp"
#include "launcher/service/jobs/page_result.hpp"
#include "launcher/service/log.hpp"
#include "launcher/service/share/local_paths.hpp"

namespace kernelpad::service {
namespace {

// Once a job has this many events, only a new state or the end of a trouble adds another.
constexpr std::size_t k_most_events = 64;
constexpr std::size_t k_longest_detail = 300;
// The write of a new phase is put off for this long, so that phases in quick succession share one write.
constexpr Millis k_phase_delay{200};
constexpr Millis k_store_retry{1000};

bool is_trouble(const Progress& progress) {
    return progress.phase == Phase::retrying || progress.phase == Phase::unobserved;
}

}  // namespace

LiveJob::LiveJob(Shared& shared, FairQueue& queue, JobRecord record)
    : m_shared(shared),
      m_record(std::move(record)),
      m_queue_entry(queue, m_record.user, m_record.id),
      m_memory(shared.result_memory),
      m_stored_events(m_record.history.size()) {
    if (m_record.is_cancel_requested) {
        m_cancellation.request();
    }
    if (!m_record.start.run) {
        m_queue_entry.move_to(FairQueue::State::waiting);
    } else if (m_record.state() == JobState::running && m_record.discarded_runs.empty()) {
        m_queue_entry.move_to(FairQueue::State::running);
    } else {
        m_queue_entry.move_to(FairQueue::State::sent, steady_now() - time_since_sent());
    }
}

JobState LiveJob::present_state() const {
    using enum FairQueue::State;
    const FairQueue::State place = m_queue_entry.state();
    if (m_record.discarded_runs.empty() || place == running || place == outside) {
        return m_record.state();
    }
    return m_record.start.run ? JobState::queued : JobState::accepted;
}

void LiveJob::on_progress(const Progress& progress) {
    const JobState before = m_record.state();
    JobState state = before;
    Phase phase = progress.phase;
    if (phase == Phase::queued || phase == Phase::running) {
        // After a restart, GitHub may report a state that the job has left already.
        state = std::max(before, phase == Phase::queued ? JobState::queued : JobState::running);
        phase = state == JobState::queued ? Phase::queued : Phase::running;
    }
    // A quick run is never seen running, so its result must count as its start.
    if (progress.phase == Phase::running || phase == Phase::fetching_result) {
        m_queue_entry.note_started();
    }
    if (phase == Phase::fetching_result) {
        m_queue_entry.move_to(FairQueue::State::outside);
    }
    Progress shown{phase, printable_line(progress.detail, k_longest_detail)};
    if (!m_record.discarded_runs.empty() &&
        (phase == Phase::accepted || phase == Phase::queued || phase == Phase::running)) {
        shown = measuring_again();
    }
    if (phase != Phase::starting && add_event(state, std::move(shown))) {
        spawn(m_shared.executor, save_later(shared_from_this(), state == before ? k_phase_delay : Millis(0)));
    }
}

void LiveJob::request_cancel() {
    m_record.is_cancel_requested = true;
    m_cancellation.request();
}

void LiveJob::note_sent() {
    m_record.sent_at = wall_now();
    m_queue_entry.note_sent();
}

Async<bool> LiveJob::set_being_recalled(bool is_being_recalled) {
    m_record.is_being_recalled = is_being_recalled;
    return try_to_save(m_record);
}

// This need not be stored at once. After a crash, the next process finds the cancelled run and gets here again.
void LiveJob::return_to_queue() {
    m_record.start = {};
    m_record.is_being_recalled = false;
    ++m_record.recalls;
    m_queue_entry.note_recalled(time_since_sent());
    on_progress({Phase::accepted});
}

Async<> LiveJob::save_start(StartRecord start) {
    m_record.start = std::move(start);
    if (m_record.start.run && m_record.state() == JobState::accepted) {
        add_event(JobState::queued, {Phase::queued});
    }
    for (bool is_saved = false; !is_saved;) {
        is_saved = co_await try_to_save(m_record);
    }
}

// Until this is on disk, a restart finds the same run again and judges it anew.
Async<bool> LiveJob::discard_if_off(const Result& result) {
    const std::shared_ptr<MachineRun> run = machine_run_of(m_record, result);
    const std::optional<double> speed = run ? m_shared.machines.speed_if_off(*run) : std::nullopt;
    if (!speed) {
        co_return false;
    }
    run->verdict.reset();
    m_record.discarded_runs.push_back({.machine = run->machine,
                                       .speed = *speed,
                                       .run = m_record.start.run.value(),
                                       .url = m_record.is_local() ? "" : m_record.start.url,
                                       .at = run->at});
    log(fmt::format("job {} gets no score from run {}: {}", m_record.id, *m_record.start.run,
                    m_record.discarded_runs.back().reason()));
    m_record.start = {};
    m_record.is_being_recalled = false;
    const bool is_sent_again = m_record.discarded_runs.size() < k_most_measurements;
    if (is_sent_again) {
        m_record.history.push_back({.state = m_record.state(), .progress = measuring_again(), .at = run->at});
    }
    for (bool is_saved = false; !is_saved;) {
        is_saved = co_await try_to_save(m_record, nullptr, run);
    }
    ++m_shared.discarded_runs;
    m_live_since = steady_now();
    if (is_sent_again) {
        m_queue_entry.note_discarded();
    }
    co_return true;
}

Async<> LiveJob::finish(std::unique_ptr<Result> result, std::chrono::seconds keep) {
    m_is_finishing = true;
    m_queue_entry.move_to(FairQueue::State::outside);
    const WallTime now = wall_now();
    // The end goes into a copy of the record, so that no other write can store it without the result.
    JobRecord finished = m_record;
    finished.history.push_back({.state = JobState::finished, .progress = {Phase::finished}, .at = now});
    finished.verdict = result->verdict;
    finished.score_seconds = result->score_seconds;
    finished.expires_at = now + keep;
    finished.private_key.clear();
    const std::shared_ptr<const MachineRun> run = machine_run_of(m_record, *result);
    finished.machine = run ? run->machine : "";
    result->warnings.insert(result->warnings.end(), finished.warnings.begin(), finished.warnings.end());
    const auto stored = std::make_shared<StoredResult>();
    for (const Artifact& artifact : result->artifacts) {
        stored->artifact_bytes += finished.is_local() ? artifact.size_in_bytes : 0;
    }
    const std::function<void()> write = [&] {
        remove_file_urls(*result);
        finished.outcome = summarize(*result).outcome;
        stored->whole = write_json(to_json(*result));
        stored->for_page = page_result(std::move(*result), finished);
    };
    co_await in_background(write);
    for (bool is_saved = false; !is_saved;) {
        is_saved = co_await try_to_save(finished, stored, run);
    }
    m_memory.release();
}

Millis LiveJob::time_since_sent() const {
    const WallTime now = wall_now();
    return std::max(std::chrono::floor<Millis>(now - m_record.sent_at.value_or(now)), Millis(0));
}

Progress LiveJob::measuring_again() const {
    return {Phase::measuring_again, fmt::format("(run {} of {}): {}", m_record.discarded_runs.size() + 1,
                                                k_most_measurements, m_record.discarded_runs.back().reason())};
}

bool LiveJob::add_event(JobState state, Progress progress) {
    const JobEvent& last = m_record.history.back();
    const bool has_room =
        m_record.history.size() < k_most_events || (is_trouble(last.progress) && !is_trouble(progress));
    if (state == last.state && (progress == last.progress || !has_room)) {
        return false;
    }
    m_record.history.push_back({.state = state, .progress = std::move(progress), .at = wall_now()});
    return true;
}

Async<> LiveJob::save_later(std::shared_ptr<LiveJob> self, Millis delay) {
    co_await sleep_for(delay);
    while (!self->m_is_finishing && self->m_stored_events < self->m_record.history.size()) {
        co_await self->try_to_save(self->m_record);
    }
}

Async<bool> LiveJob::try_to_save(
    JobRecord record, std::shared_ptr<const StoredResult> result,
    std::shared_ptr<const MachineRun> run) {  // NOLINT(performance-unnecessary-value-param)
    try {
        co_await m_shared.store.update_job(record, std::move(result), run);
        if (run) {
            m_shared.machines.add(*run);
        }
        m_has_logged_failure = false;
        if (record.history.size() > m_stored_events) {
            m_stored_events = record.history.size();
            m_changed.notify();
            m_shared.on_stored(record);
        }
        co_return true;
    } catch (const Error& error) {
        if (!std::exchange(m_has_logged_failure, true)) {
            log(fmt::format("job {} waits to be stored: {}", m_record.id, error.what()));
        }
    }
    co_await sleep_for(k_store_retry);
    co_return false;
}

}  // namespace kernelpad::service
