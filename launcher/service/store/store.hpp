#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/async/serial_thread.hpp"
#include "launcher/service/store/job_filter.hpp"
#include "launcher/service/store/job_record.hpp"
#include "launcher/traces/sqlite.hpp"

namespace kernelpad::service {

// An idempotency key lets a client repeat a request whose answer it missed.
struct Idempotency {
    std::string key;
    // This hash of the request shows when a different request is sent under the same key.
    std::string fingerprint;
};

enum class JobKey { id, page_token, idempotency_key };
enum class WithResult { no, yes, for_page };

// A result is read this much at a time, so that a slow client holds little memory and holds up no other call.
inline constexpr std::size_t k_result_chunk_bytes = 64 * k_kib;

// Names a stored result for Store::read_result().
struct ResultRef {
    std::int64_t sequence = 0;
    WithResult kind = WithResult::no;
    // The size is 0 if the job has no result, or if none was asked for.
    std::uint64_t bytes = 0;

    auto operator<=>(const ResultRef&) const = default;
};

struct StoredJob {
    JobRecord record;
    // Each job has a higher number than the one before.
    std::int64_t sequence = 0;
    std::string fingerprint;
    ResultRef result_ref;
    // The result's JSON comes with the job only if it fits into one chunk. load_result() reads a larger one.
    std::optional<std::string> result;
};

// A finished job's result, as JSON.
struct StoredResult {
    std::string whole;
    // The job's page has a smaller copy, so that a request without a token costs little.
    std::string for_page;
    // The artifacts of a local job are kept on this machine, and count towards its user's quota.
    std::uint64_t artifact_bytes = 0;
};

// A folder of files behind one link.
struct Share {
    std::string token;
    std::uint64_t bytes = 0;
    WallTime expires_at;
    std::string user;
};

// A job whose message on Discord does not show its end yet.
struct Announcement {
    std::string job_id;
    // The id is empty until the message has been posted.
    std::string message_id;
};

// The service's database. A write has reached the disk when it returns, and has changed nothing when it throws.
// The calls run in the order they were made, on a thread of their own, so that the event loop never waits for the disk.
class Store {
public:
    // Creates or migrates the file, or throws bad input that names it. The caller keeps other services away from it.
    explicit Store(const fs::path& file);

    // If a job has the idempotency key already, this returns that job and adds nothing.
    Async<std::optional<StoredJob>> add_job(JobRecord record, std::string config,
                                            std::optional<Idempotency> idempotency);
    // Storing a result also erases the job's config. A job that is finished is never changed again.
    // The run is stored in the same transaction, so that a restart neither loses it nor counts it twice.
    Async<> update_job(JobRecord record, std::shared_ptr<const StoredResult> result,
                       std::shared_ptr<const MachineRun> run = nullptr);
    // Sets `is_cancel_requested` for those of the jobs that are not finished. No later update clears it.
    Async<> request_cancel(std::vector<std::string> job_ids);
    Async<std::optional<StoredJob>> find_job(JobKey key, std::string value, WithResult with_result);
    // Lists the newest jobs first, without their results.
    Async<std::vector<StoredJob>> list_jobs(JobFilter filter);
    // Returns the chunk that begins at `offset`. Throws if the job has been deleted.
    Async<std::string> read_result(ResultRef result, std::uint64_t offset);
    Async<std::string> read_config(std::string job_id);
    // Removes the job's config, result and announcement too.
    Async<> remove_job(std::string job_id);
    // This stays true until the job would have expired.
    Async<bool> was_deleted(std::string page_token);
    // Removes only a batch, so as not to hold up other calls. Returns how many jobs it removed.
    Async<std::size_t> remove_expired_jobs(WallTime now);

    // Calls `visit` on the store's thread, oldest first.
    Async<> visit_machine_runs(std::function<void(const MachineRun&)> visit);
    Async<> remove_machine_runs(std::string machine);
    Async<> remove_machine_runs_before(WallTime time);

    Async<> add_share(Share share);
    Async<> remove_share(std::string token);
    Async<std::vector<Share>> list_shares();

    // Adds up the sizes of the user's jobs and shares.
    Async<std::uint64_t> count_bytes_of(std::string user);

    Async<> add_token(Token token);
    // Returns false if there is no such token.
    Async<bool> remove_token(std::string id);
    Async<std::vector<Token>> list_tokens();
    Async<std::vector<std::string>> list_revoked_hashes();

    Async<> save_announcement(Announcement announcement);
    Async<> remove_announcement(std::string job_id);
    Async<std::vector<Announcement>> list_announcements();

private:
    template <typename Work>
    Async<std::invoke_result_t<Work>> query(Work work);
    Async<> write(std::function<void()> work);
    Async<> run_on_thread(std::function<void()> work);

    // These run on the store's thread.
    void transaction(const std::function<void()>& work);
    void enable_auto_vacuum();
    [[nodiscard]] std::optional<StoredJob> select_job(JobKey key, const std::string& value, WithResult with_result);
    [[nodiscard]] sqlite::Blob open_result(const ResultRef& result) const;

    sqlite::Database m_database;
    // A result stays open between its chunks, since a new handle has to walk from the start of the value to the chunk.
    // Every write closes them all.
    std::map<ResultRef, sqlite::Blob> m_open_results;
    bool m_log_holds_erased_data = false;
    std::atomic<std::uint64_t> m_calls = 0;
    // The thread is declared last, so that its work is over before the database closes.
    SerialThread m_thread;
};

// Fills in `job.result`, however large it is.
Async<> load_result(Store& store, StoredJob& job);

}  // namespace kernelpad::service
