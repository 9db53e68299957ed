#include "launcher/service/store/store.hpp"

#include <cmath>

#include <fmt/core.h>

#include "launcher/service/log.hpp"
#include "launcher/service/store/migrations.hpp"

namespace kernelpad::service {
namespace {

using Row = sqlite::Statement;
using sqlite::Value;

constexpr std::int64_t k_jobs_removed_at_once = 200;
// job_in() reads these.
constexpr std::string_view k_job_columns = "sequence, record, fingerprint, cancel_requested";

Value stored_microseconds(WallTime time) {
    return std::chrono::ceil<std::chrono::microseconds>(time).time_since_epoch().count();
}

Value stored_size(std::uint64_t bytes) {
    return static_cast<std::int64_t>(bytes);
}

WallTime time_in(const Row& row, int column) {
    return WallTime(std::chrono::microseconds(row.integer(column)));
}

StoredJob job_in(const Row& row) {
    StoredJob job{.record = job_record_from_json(parse_json(row.text(1), "a stored job")),
                  .sequence = row.integer(0),
                  .fingerprint = row.text(2)};
    job.record.is_cancel_requested = job.record.is_cancel_requested || row.integer(3) != 0;
    return job;
}

constexpr double k_picoseconds_per_ns = 1000;

void insert_machine_run(sqlite::Database& database, const MachineRun& run) {
    database.run("INSERT INTO machine_runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 {run.job_id, run.machine, run.gpu, run.device, run.driver, stored_microseconds(run.at),
                  run.verdict ? Value(name_of(*run.verdict)) : Value(), run.baseline_key,
                  static_cast<std::int64_t>(std::llround(run.reference_ns * k_picoseconds_per_ns))});
}

MachineRun machine_run_in(const Row& row) {
    return {.job_id = row.text(1),
            .machine = row.text(2),
            .gpu = row.text(3),
            .device = row.text(4),
            .driver = row.text(5),
            .at = time_in(row, 6),
            .verdict = find_enum<Verdict>(row.text(7)),
            .baseline_key = row.text(8),
            .reference_ns = static_cast<double>(row.integer(9)) / k_picoseconds_per_ns};
}

}  // namespace

template <typename Work>
Async<std::invoke_result_t<Work>> Store::query(Work work) {
    std::invoke_result_t<Work> value{};
    const std::function<void()> task = [&] { value = work(); };
    co_await run_on_thread(task);
    co_return value;
}

Async<> Store::write(std::function<void()> work) {
    return run_on_thread([this, work = std::move(work)] { transaction(work); });
}

Async<> Store::run_on_thread(std::function<void()> work) {
    const std::uint64_t number = ++m_calls;
    const std::function<void()> task = [&] {
        work();
        // The write-ahead log keeps erased pages until it is emptied. That takes a while, so waiting calls go first.
        if (m_log_holds_erased_data && number == m_calls) {
            m_open_results.clear();
            m_log_holds_erased_data = !m_database.empty_log();
        }
    };
    co_await m_thread.run(task);
}

void Store::transaction(const std::function<void()>& work) {
    m_open_results.clear();
    m_database.transaction(work);
}

Store::Store(const fs::path& file) try : m_database(file) {
    define_filter_functions(m_database);
    migrate(m_database, schema_migrations());
    m_database.run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
    // This overwrites a finished job's config, which would otherwise linger in free pages.
    m_database.run_script("PRAGMA secure_delete = ON");
    // 4 MiB hold the upper levels of every index, so that a look-up reads little more than its rows.
    m_database.run_script("PRAGMA cache_size = -4096");
    enable_auto_vacuum();
    m_database.empty_log();
} catch (const Error& error) {
    throw bad_input(fmt::format("cannot use {}: {}", file.string(), error.what()), error.hint());
}

// Without it, the file keeps the largest size that it ever had. SQLite can only switch it on by copying the file.
void Store::enable_auto_vacuum() {
    try {
        if (m_database.integer("PRAGMA auto_vacuum") == 0) {
            m_database.run_script("PRAGMA auto_vacuum = FULL; VACUUM");
        }
    } catch (const Error& error) {
        log(fmt::format("the database will not shrink until a start has room to copy it: {}", error.what()));
    }
}

Async<std::optional<StoredJob>> Store::add_job(JobRecord record, std::string config,
                                               std::optional<Idempotency> idempotency) {
    return query([this, record = std::move(record), config = std::move(config), idempotency = std::move(idempotency)] {
        std::optional<StoredJob> existing;
        if (idempotency) {
            existing = select_job(JobKey::idempotency_key, idempotency->key, WithResult::yes);
        }
        if (existing) {
            return existing;
        }
        transaction([&] {
            m_database.run(
                "INSERT INTO jobs (id, page_token, idempotency_key, fingerprint, state, gpu, user, task, record, bytes)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {record.id, record.page_token, idempotency ? Value(idempotency->key) : Value(),
                 idempotency ? Value(idempotency->fingerprint) : Value(), name_of(record.state()), record.gpu,
                 record.user, record.task, write_json(to_json(record)), stored_size(config.size())});
            m_database.run("INSERT INTO configs VALUES (?, ?)", {record.id, config});
        });
        return existing;
    });
}

Async<> Store::update_job(JobRecord record, std::shared_ptr<const StoredResult> result,
                          std::shared_ptr<const MachineRun> run) {
    return write([this, record = std::move(record), result = std::move(result), run = std::move(run)] {
        const std::size_t changed = m_database.run(
            "UPDATE jobs SET state = ?, verdict = ?, expires_at = ?, machine = ?, record = ?"
            " WHERE id = ? AND verdict IS NULL",
            {name_of(record.state()), record.verdict ? Value(name_of(*record.verdict)) : Value(),
             record.expires_at ? stored_microseconds(*record.expires_at) : Value(), record.machine,
             write_json(to_json(record)), record.id});
        if (changed > 0 && run) {
            insert_machine_run(m_database, *run);
        }
        if (changed == 0 || !result) {
            return;
        }
        m_database.run("DELETE FROM configs WHERE job_id = ?", {record.id});
        m_log_holds_erased_data = true;
        m_database.run(
            "UPDATE jobs SET bytes = ? WHERE id = ?",
            {stored_size(result->whole.size() + result->for_page.size() + result->artifact_bytes), record.id});
        m_database.run("INSERT INTO results VALUES ((SELECT sequence FROM jobs WHERE id = ?), ?, ?)",
                       {record.id, result->for_page, result->whole});
    });
}

Async<> Store::request_cancel(std::vector<std::string> job_ids) {
    return write([this, job_ids = std::move(job_ids)] {
        for (const std::string& id : job_ids) {
            m_database.run("UPDATE jobs SET cancel_requested = true WHERE id = ? AND verdict IS NULL", {id});
        }
    });
}

Async<std::optional<StoredJob>> Store::find_job(JobKey key, std::string value, WithResult with_result) {
    return query([this, key, value = std::move(value), with_result] { return select_job(key, value, with_result); });
}

std::optional<StoredJob> Store::select_job(JobKey key, const std::string& value, WithResult with_result) {
    constexpr std::array key_columns{"id", "page_token", "idempotency_key"};
    std::optional<StoredJob> job;
    m_database.run(
        fmt::format("SELECT {} FROM jobs WHERE {} = ?", k_job_columns, key_columns.at(static_cast<std::size_t>(key))),
        {value}, [&job](const Row& row) { job = job_in(row); });
    if (job && job->record.verdict && with_result != WithResult::no) {
        job->result_ref = {.sequence = job->sequence, .kind = with_result};
        const sqlite::Blob result = open_result(job->result_ref);
        job->result_ref.bytes = result.size();
        if (result.size() <= k_result_chunk_bytes) {
            job->result = result.read(0, k_result_chunk_bytes);
        }
    }
    return job;
}

sqlite::Blob Store::open_result(const ResultRef& result) const {
    return m_database.open_blob("results", result.kind == WithResult::for_page ? "for_page" : "whole", result.sequence);
}

Async<std::vector<StoredJob>> Store::list_jobs(JobFilter filter) {
    return query([this, filter = std::move(filter)] {
        std::vector<Value> values;
        const std::string condition = sql_condition(filter, values);
        values.push_back(stored_size(filter.limit));
        std::vector<StoredJob> jobs;
        m_database.run(
            fmt::format("SELECT {} FROM jobs WHERE {} ORDER BY sequence DESC LIMIT ?", k_job_columns, condition),
            values, [&jobs](const Row& row) { jobs.push_back(job_in(row)); });
        return jobs;
    });
}

Async<std::string> Store::read_result(ResultRef result, std::uint64_t offset) {
    return query([this, result, offset] {
        // The handle is put back only after a good read, since a failure leaves it unusable.
        auto open = m_open_results.extract(result);
        sqlite::Blob blob = open ? std::move(open.mapped()) : open_result(result);
        std::string chunk = blob.read(offset, k_result_chunk_bytes);
        if (offset + chunk.size() < blob.size()) {
            m_open_results.emplace(result, std::move(blob));
        }
        return chunk;
    });
}

Async<std::string> Store::read_config(std::string job_id) {
    return query([this, job_id = std::move(job_id)] {
        std::string config;
        m_database.run("SELECT config FROM configs WHERE job_id = ?", {job_id},
                       [&config](const Row& row) { config = row.text(0); });
        return config;
    });
}

Async<> Store::remove_job(std::string job_id) {
    return write([this, job_id = std::move(job_id)] {
        m_database.run("REPLACE INTO deleted_jobs SELECT page_token, expires_at FROM jobs WHERE id = ?", {job_id});
        m_database.run("DELETE FROM jobs WHERE id = ?", {job_id});
        m_log_holds_erased_data = true;
    });
}

Async<bool> Store::was_deleted(std::string page_token) {
    return query([this, page_token = std::move(page_token)] {
        bool is_listed = false;
        m_database.run("SELECT 1 FROM deleted_jobs WHERE page_token = ?", {page_token},
                       [&is_listed](const Row&) { is_listed = true; });
        return is_listed;
    });
}

Async<std::size_t> Store::remove_expired_jobs(WallTime now) {
    return query([this, now] {
        std::size_t removed = 0;
        transaction([&] {
            m_database.run("DELETE FROM deleted_jobs WHERE expires_at < ?", {stored_microseconds(now)});
            removed = m_database.run(
                "DELETE FROM jobs WHERE sequence IN (SELECT sequence FROM jobs WHERE expires_at < ? LIMIT ?)",
                {stored_microseconds(now), k_jobs_removed_at_once});
        });
        m_log_holds_erased_data = m_log_holds_erased_data || removed > 0;
        return removed;
    });
}

Async<> Store::visit_machine_runs(std::function<void(const MachineRun&)> visit) {
    return run_on_thread([this, visit = std::move(visit)] {
        m_database.run("SELECT * FROM machine_runs ORDER BY sequence", {},
                       [&visit](const Row& row) { visit(machine_run_in(row)); });
    });
}

Async<> Store::remove_machine_runs(std::string machine) {
    return write([this, machine = std::move(machine)] {
        m_database.run("DELETE FROM machine_runs WHERE machine = ?", {machine});
    });
}

Async<> Store::remove_machine_runs_before(WallTime time) {
    return write(
        [this, time] { m_database.run("DELETE FROM machine_runs WHERE at < ?", {stored_microseconds(time)}); });
}

Async<> Store::add_share(Share share) {
    return write([this, share = std::move(share)] {
        m_database.run("INSERT INTO shares VALUES (?, ?, ?, ?)",
                       {share.token, stored_size(share.bytes), stored_microseconds(share.expires_at), share.user});
    });
}

Async<> Store::remove_share(std::string token) {
    return write([this, token = std::move(token)] { m_database.run("DELETE FROM shares WHERE token = ?", {token}); });
}

Async<std::vector<Share>> Store::list_shares() {
    return query([this] {
        std::vector<Share> shares;
        m_database.run("SELECT token, bytes, expires_at, user FROM shares", {}, [&shares](const Row& row) {
            shares.push_back({.token = row.text(0),
                              .bytes = static_cast<std::uint64_t>(row.integer(1)),
                              .expires_at = time_in(row, 2),
                              .user = row.text(3)});
        });
        return shares;
    });
}

Async<std::uint64_t> Store::count_bytes_of(std::string user) {
    return query([this, user = std::move(user)] {
        std::uint64_t bytes = 0;
        m_database.run(
            "SELECT sum(bytes) FROM jobs WHERE user = ?1 UNION ALL SELECT sum(bytes) FROM shares WHERE user = ?1",
            {user}, [&bytes](const Row& row) { bytes += row.integer(0); });
        return bytes;
    });
}

Async<> Store::add_token(Token token) {
    return write([this, token = std::move(token)] {
        m_database.run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)",
                       {token.id, token.hash, token.user, name_of(token.role), stored_microseconds(token.created_at)});
    });
}

Async<bool> Store::remove_token(std::string id) {
    return query([this, id = std::move(id)] {
        bool was_stored = false;
        transaction([&] {
            m_database.run("REPLACE INTO revoked_tokens SELECT hash FROM tokens WHERE id = ?", {id});
            was_stored = m_database.run("DELETE FROM tokens WHERE id = ?", {id}) > 0;
        });
        return was_stored;
    });
}

Async<std::vector<Token>> Store::list_tokens() {
    return query([this] {
        std::vector<Token> tokens;
        m_database.run("SELECT id, hash, user, role, created_at FROM tokens", {}, [&tokens](const Row& row) {
            tokens.push_back({.id = row.text(0),
                              .hash = row.text(1),
                              .user = row.text(2),
                              .role = parse_enum<Role>(row.text(3)),
                              .created_at = time_in(row, 4)});
        });
        return tokens;
    });
}

Async<std::vector<std::string>> Store::list_revoked_hashes() {
    return query([this] {
        std::vector<std::string> hashes;
        m_database.run("SELECT hash FROM revoked_tokens", {},
                       [&hashes](const Row& row) { hashes.push_back(row.text(0)); });
        return hashes;
    });
}

Async<> Store::save_announcement(Announcement announcement) {
    return write([this, announcement = std::move(announcement)] {
        m_database.run("REPLACE INTO announcements VALUES (?, ?)", {announcement.job_id, announcement.message_id});
    });
}

Async<> Store::remove_announcement(std::string job_id) {
    return write(
        [this, job_id = std::move(job_id)] { m_database.run("DELETE FROM announcements WHERE job_id = ?", {job_id}); });
}

Async<std::vector<Announcement>> Store::list_announcements() {
    return query([this] {
        std::vector<Announcement> announcements;
        m_database.run("SELECT job_id, message_id FROM announcements", {}, [&announcements](const Row& row) {
            announcements.push_back({.job_id = row.text(0), .message_id = row.text(1)});
        });
        return announcements;
    });
}

Async<> load_result(Store& store, StoredJob& job) {
    if (job.result || job.result_ref.bytes == 0) {
        co_return;
    }
    std::string text;
    text.reserve(job.result_ref.bytes);
    while (text.size() < job.result_ref.bytes) {
        const std::string chunk = co_await store.read_result(job.result_ref, text.size());
        text += chunk;
    }
    job.result = std::move(text);
}

}  // namespace kernelpad::service
