#include "launcher/service/store/sqlite_store.hpp"

#include <atomic>

#include <fmt/format.h>

#include "common/async/serial_thread.hpp"
#include "launcher/service/store/migrations.hpp"

namespace kernelpad::service {
namespace {

using sqlite::Row;
using sqlite::Value;

constexpr std::int64_t k_jobs_removed_at_once = 200;

Value stored_microseconds(WallTime time) {
    return std::chrono::ceil<std::chrono::microseconds>(time).time_since_epoch().count();
}

template <typename Enum>
Value name_or_null(const std::optional<Enum>& value) {
    return value ? Value(name_of(*value)) : Value();
}

StoredJob job_in(const Row& row) {
    return {.record = job_record_from_json(parse_json(row.text(1), "a stored job")),
            .sequence = row.integer(0),
            .fingerprint = row.text(2),
            .result = std::optional<std::string>(row.find_text(3))};
}

// Its thread waits for the disk, so that the event loop never does.
class SqliteStore final : public Store {
public:
    explicit SqliteStore(const fs::path& file) : m_database(file) {
        migrate(m_database, schema_migrations());
        // secure_delete overwrites a finished job's config, which would otherwise linger in free pages.
        m_database.run_script(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = "
            "ON");
        // In KiB: room for the upper levels of every index, so that a look-up reads little more than its rows.
        m_database.run_script("PRAGMA cache_size = -8192");
        m_database.empty_log();
    }

    Async<std::optional<StoredJob>> add_job(JobRecord record, std::string config,
                                            std::optional<Idempotency> idempotency) override {
        return call([this, record = std::move(record), config = std::move(config), idempotency] {
            std::optional<StoredJob> twin;
            if (idempotency) {
                twin = select_job(JobKey::idempotency_key, idempotency->key, WithResult::yes);
            }
            if (!twin) {
                m_database.transaction([&] { insert_job(record, config, idempotency); });
            }
            return twin;
        });
    }

    Async<> update_job(JobRecord record, std::optional<StoredResult> result) override {
        return write([this, record = std::move(record), result = std::move(result)] {
            const std::size_t changed = m_database.run(
                "UPDATE jobs SET state = ?, verdict = ?, expires_at = ?, record = ? WHERE id = ? AND verdict IS NULL",
                {name_of(record.state()), name_or_null(record.verdict),
                 record.expires_at ? stored_microseconds(*record.expires_at) : Value(), write_json(to_json(record)),
                 record.id});
            if (changed > 0 && result) {
                m_database.run("DELETE FROM configs WHERE job_id = ?", {record.id});
                m_database.run("INSERT INTO results SELECT sequence, ?, ? FROM jobs WHERE id = ?",
                               {result->for_page, result->whole, record.id});
                m_log_holds_erased_data = true;
            }
        });
    }

    Async<std::optional<StoredJob>> find_job(JobKey key, std::string value, WithResult with_result) override {
        return call([this, key, value = std::move(value), with_result] { return select_job(key, value, with_result); });
    }

    Async<std::vector<StoredJob>> list_jobs(JobFilter filter) override {
        return call([this, filter = std::move(filter)] { return select_jobs(filter); });
    }

    Async<std::string> read_config(std::string job_id) override {
        return call([this, job_id = std::move(job_id)] {
            std::string config;
            m_database.run("SELECT config FROM configs WHERE job_id = ?", {job_id},
                           [&config](const Row& row) { config = row.text(0); });
            return config;
        });
    }

    Async<> remove_job(std::string job_id) override {
        return write([this, job_id = std::move(job_id)] {
            m_database.run("DELETE FROM jobs WHERE id = ?", {job_id});
            m_log_holds_erased_data = true;
        });
    }

    Async<std::size_t> remove_expired_jobs(WallTime now) override {
        return call([this, now] {
            const std::size_t removed = m_database.run(
                "DELETE FROM jobs WHERE sequence IN (SELECT sequence FROM jobs WHERE expires_at < ? LIMIT ?)",
                {stored_microseconds(now), k_jobs_removed_at_once});
            m_log_holds_erased_data = m_log_holds_erased_data || removed > 0;
            return removed;
        });
    }

    Async<> add_share(Share share) override {
        return write([this, share = std::move(share)] {
            m_database.run("INSERT INTO shares VALUES (?, ?, ?)", {share.token, static_cast<std::int64_t>(share.bytes),
                                                                   stored_microseconds(share.expires_at)});
        });
    }

    Async<> remove_share(std::string token) override {
        return write(
            [this, token = std::move(token)] { m_database.run("DELETE FROM shares WHERE token = ?", {token}); });
    }

    Async<std::vector<Share>> list_shares() override {
        return call([this] {
            std::vector<Share> shares;
            m_database.run("SELECT token, bytes, expires_at FROM shares", {}, [&shares](const Row& row) {
                shares.push_back({.token = row.text(0),
                                  .bytes = static_cast<std::uint64_t>(row.integer(1)),
                                  .expires_at = WallTime(std::chrono::microseconds(row.integer(2)))});
            });
            return shares;
        });
    }

    Async<> save_announcement(Announcement announcement) override {
        return write([this, announcement = std::move(announcement)] {
            m_database.run("REPLACE INTO announcements VALUES (?, ?)", {announcement.job_id, announcement.message_id});
        });
    }

    Async<> remove_announcement(std::string job_id) override {
        return write([this, job_id = std::move(job_id)] {
            m_database.run("DELETE FROM announcements WHERE job_id = ?", {job_id});
        });
    }

    Async<std::vector<Announcement>> list_announcements() override {
        return call([this] {
            std::vector<Announcement> announcements;
            m_database.run("SELECT job_id, message_id FROM announcements", {}, [&announcements](const Row& row) {
                announcements.push_back({.job_id = row.text(0), .message_id = row.text(1)});
            });
            return announcements;
        });
    }

private:
    template <typename Work>
    Async<std::invoke_result_t<Work>> call(Work work) {
        std::invoke_result_t<Work> value{};
        const std::function<void()> task = [&] { value = work(); };
        co_await in_turn(task);
        co_return value;
    }

    Async<> write(std::function<void()> work) {
        return in_turn([this, work = std::move(work)] { m_database.transaction(work); });
    }

    Async<> in_turn(std::function<void()> work) {
        const std::uint64_t number = ++m_calls;
        const std::function<void()> task = [&] {
            work();
            // The log keeps old pages until it is emptied. That takes a while, so it yields to waiting calls.
            if (m_log_holds_erased_data && number == m_calls) {
                m_log_holds_erased_data = !m_database.empty_log();
            }
        };
        co_await m_thread.run(task);
    }

    void insert_job(const JobRecord& record, const std::string& config, const std::optional<Idempotency>& idempotency) {
        m_database.run(
            "INSERT INTO jobs (id, page_token, idempotency_key, fingerprint, state, gpu, user, task, record)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            {record.id, record.page_token, idempotency ? Value(idempotency->key) : Value(),
             idempotency ? Value(idempotency->fingerprint) : Value(), name_of(record.state()), record.gpu, record.user,
             record.task, write_json(to_json(record))});
        m_database.run("INSERT INTO configs VALUES (?, ?)", {record.id, config});
    }

    std::optional<StoredJob> select_job(JobKey key, const std::string& value, WithResult with_result) {
        constexpr std::array columns{"id", "page_token", "idempotency_key"};
        constexpr std::array results{"NULL", "(SELECT whole FROM results WHERE job = sequence)",
                                     "(SELECT for_page FROM results WHERE job = sequence)"};
        std::optional<StoredJob> job;
        m_database.run(
            fmt::format("SELECT sequence, record, fingerprint, {} FROM jobs WHERE {} = ?",
                        results.at(static_cast<std::size_t>(with_result)), columns.at(static_cast<std::size_t>(key))),
            {value}, [&job](const Row& row) { job = job_in(row); });
        return job;
    }

    std::vector<StoredJob> select_jobs(const JobFilter& filter) {
        std::string sql = "SELECT sequence, record, fingerprint, NULL FROM jobs WHERE sequence < ?";
        std::vector<Value> values{filter.before_sequence.value_or(INT64_MAX)};
        const auto text_or_null = [](const std::optional<std::string>& text) { return text ? Value(*text) : Value(); };
        const std::array<std::pair<const char*, Value>, 5> conditions{{{"state", name_or_null(filter.state)},
                                                                       {"verdict", name_or_null(filter.verdict)},
                                                                       {"gpu", text_or_null(filter.gpu)},
                                                                       {"user", text_or_null(filter.user)},
                                                                       {"task", text_or_null(filter.task)}}};
        for (const auto& [column, value] : conditions) {
            if (value != Value()) {
                sql += fmt::format(" AND {} = ?", column);
                values.push_back(value);
            }
        }
        values.emplace_back(static_cast<std::int64_t>(filter.limit));
        std::vector<StoredJob> jobs;
        m_database.run(sql + " ORDER BY sequence DESC LIMIT ?", values,
                       [&jobs](const Row& row) { jobs.push_back(job_in(row)); });
        return jobs;
    }

    sqlite::Database m_database;
    bool m_log_holds_erased_data = false;
    std::atomic<std::uint64_t> m_calls = 0;
    // Last, so that its work is over before the database closes.
    SerialThread m_thread;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(const fs::path& file) {
    try {
        return std::make_unique<SqliteStore>(file);
    } catch (const Error& error) {
        throw bad_input(fmt::format("cannot use {}: {}", file.string(), error.what()), error.hint());
    }
}

}  // namespace kernelpad::service
