#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "launcher/service/store/job_record.hpp"
#include "launcher/traces/sqlite.hpp"

namespace kernelpad::service {

// Lets a client repeat a request whose answer it missed.
struct Idempotency {
    std::string key;
    // Of the request, so that another one under the same key is noticed.
    std::string fingerprint;
};

inline constexpr std::size_t k_result_piece_bytes = 64 * k_kib;

// Where Store::read_result() finds a result.
struct ResultPlace {
    std::int64_t sequence = 0;
    bool is_for_page = false;
    // 0 if there is none, or it was not asked for.
    std::uint64_t bytes = 0;
};

struct StoredJob {
    JobRecord record;
    // Grows with each job.
    std::int64_t sequence = 0;
    std::string fingerprint;
    ResultPlace place;
    // As JSON, if it is there and no larger than a piece.
    std::optional<std::string> result;
};

enum class JobKey { id, page_token, idempotency_key };
enum class WithResult { no, yes, for_page };

// As JSON. The page has its own, so that a request without a token costs little.
struct StoredResult {
    std::string whole;
    std::string for_page;
    // Of the job's artifacts on this machine, which count towards its user's limit.
    std::uint64_t artifact_bytes = 0;
};

// What is set must match.
struct JobFilter {
    std::optional<JobState> state;
    std::optional<Verdict> verdict;
    std::optional<std::string> gpu;
    std::optional<std::string> user;
    std::optional<std::string> task;
    // Those three need only hold the text, in either case.
    bool matches_part = false;
    std::optional<std::string> id_prefix;
    std::optional<std::string> page_token;
    // See JobRecord::is_open_to().
    std::optional<std::string> open_to;
    bool is_unfinished = false;
    std::optional<std::int64_t> before_sequence;
    std::size_t limit = INT32_MAX;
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
    // Empty until it has been posted.
    std::string message_id;
};

// All that the service remembers. A write has reached the disk when it returns, and has changed nothing when it
// throws. Calls take effect in the order they were made.
class Store {
public:
    virtual ~Store() = default;

    // Returns the job that has the idempotency key already, if there is one, and then adds nothing.
    virtual Async<std::optional<StoredJob>> add_job(JobRecord record, std::string config,
                                                    std::optional<Idempotency> idempotency) = 0;
    // With a result it also erases the config.
    virtual Async<> update_job(JobRecord record, std::shared_ptr<const StoredResult> result) = 0;
    virtual Async<std::optional<StoredJob>> find_job(JobKey key, std::string value, WithResult with_result) = 0;
    // Newest first, without results.
    virtual Async<std::vector<StoredJob>> list_jobs(JobFilter filter) = 0;
    // The piece that begins at `start`: 0, or where the last one ended. Throws if the job is gone.
    virtual Async<std::string> read_result(ResultPlace place, std::uint64_t start) = 0;
    virtual Async<std::string> read_config(std::string job_id) = 0;
    // With all that belongs to it.
    virtual Async<> remove_job(std::string job_id) = 0;
    // Some of them, so as not to hold up other calls. Returns how many.
    virtual Async<std::size_t> remove_expired_jobs(WallTime now) = 0;

    virtual Async<> add_share(Share share) = 0;
    virtual Async<> remove_share(std::string token) = 0;
    virtual Async<std::vector<Share>> list_shares() = 0;

    // Of the user's jobs and shares.
    virtual Async<std::uint64_t> count_bytes_of(std::string user) = 0;

    virtual Async<> add_token(Token token) = 0;
    // False if there is none.
    virtual Async<bool> remove_token(std::string id) = 0;
    virtual Async<std::vector<Token>> list_tokens() = 0;

    virtual Async<> save_announcement(Announcement announcement) = 0;
    virtual Async<> remove_announcement(std::string job_id) = 0;
    virtual Async<std::vector<Announcement>> list_announcements() = 0;
};

// Fills in `job.result` however large it is.
Async<> load_result(Store& store, StoredJob& job);

}  // namespace kernelpad::service
