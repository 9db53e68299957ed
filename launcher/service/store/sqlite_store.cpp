#include "launcher/service/store/sqlite_store.hpp"

#include <atomic>

#include <fmt/format.h>

#include "common/async/serial_thread.hpp"
#include "launcher/service/log.hpp"
#include "launcher/service/store/migrations.hpp"

namespace kernelpad::service {
namespace {

using Row = sqlite::Statement;
using sqlite::Value;

constexpr std::int64_t k_jobs_removed_at_once = 200;

Value stored_microseconds(WallTime time) {
    return std::chrono::ceil<std::chrono::microseconds>(time).time_since_epoch().count();
}

template <typename Enum>
Value name_or_null(const std::optional<Enum>& value) {
    return value ? Value(name_of(*value)) : Value();
}

Value stored_size(std::uint64_t bytes) {
    return static_cast<std::int64_t>(bytes);
}

WallTime time_in(const Row& row, int column) {
    return WallTime(std::chrono::microseconds(row.integer(column)));
}

StoredJob job_in(const Row& row) {
    return {.record = job_record_from_json(parse_json(row.text(1), "a stored job")),
            .sequence = row.integer(0),
            .fingerprint = row.text(2)};
}

// The part of a query after WHERE. The values borrow from the filter.
std::string conditions_of(const JobFilter& filter, std::vector<Value>& values) {
    std::string sql = "sequence < ?";
    values.emplace_back(filter.before_sequence.value_or(INT64_MAX));
    const auto require = [&](std::string_view condition, const Value& value) {
        if (value != Value()) {
            sql.append(" AND ").append(condition);
            values.insert(values.end(), std::ranges::count(condition, '?'), value);
        }
    };
    const auto text_or_null = [](const std::optional<std::string>& text) { return text ? Value(*text) : Value(); };
    const auto require_text = [&](std::string_view column, const std::optional<std::string>& text) {
        require(filter.matches_part ? fmt::format("instr(lower({}), lower(?))", column) : fmt::format("{} = ?", column),
                text_or_null(text));
    };
    require("state = ?", name_or_null(filter.state));
    require("verdict = ?", name_or_null(filter.verdict));
    require_text("gpu", filter.gpu);
    require_text("user", filter.user);
    require_text("task", filter.task);
    require("id BETWEEN lower(?) AND lower(?) || '~'", text_or_null(filter.id_prefix));
    require("page_token = ?", text_or_null(filter.page_token));
    require("user = ? AND (json_extract(record, '$.from_submitter') OR json_extract(record, '$.mode') != 'private')",
            text_or_null(filter.open_to));
    return filter.is_unfinished ? sql + " AND verdict IS NULL" : sql;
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
        m_database.run_script("PRAGMA cache_size = -4096");
        shrink_with_deletions();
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

    Async<> update_job(JobRecord record, std::shared_ptr<const StoredResult> result) override {
        return write([this, record = std::move(record), result = std::move(result)] {
            const std::size_t changed = m_database.run(
                "UPDATE jobs SET state = ?, verdict = ?, expires_at = ?, record = ? WHERE id = ? AND verdict IS NULL",
                {name_of(record.state()), name_or_null(record.verdict),
                 record.expires_at ? stored_microseconds(*record.expires_at) : Value(), write_json(to_json(record)),
                 record.id});
            if (changed > 0 && result) {
                m_database.run("DELETE FROM configs WHERE job_id = ?", {record.id});
                insert_result(record.id, *result);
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

    Async<std::string> read_result(ResultPlace place, std::uint64_t start) override {
        return call([this, place, start] {
            std::string piece;
            const auto take = [&piece](const Row& row) { piece = row.text(0); };
            m_database.run("SELECT piece FROM result_pieces WHERE job = ? AND is_for_page = ? AND start = ?",
                           {place.sequence, std::int64_t{place.is_for_page}, stored_size(start)}, take);
            if (piece.empty() && start == 0) {
                m_database.run("SELECT iif(?, for_page, whole) FROM results WHERE job = ?",
                               {std::int64_t{place.is_for_page}, place.sequence}, take);
            }
            if (piece.empty()) {
                throw failure("the job has been deleted");
            }
            return piece;
        });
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
            m_database.run("INSERT INTO shares VALUES (?, ?, ?, ?)",
                           {share.token, stored_size(share.bytes), stored_microseconds(share.expires_at), share.user});
        });
    }

    Async<> remove_share(std::string token) override {
        return write(
            [this, token = std::move(token)] { m_database.run("DELETE FROM shares WHERE token = ?", {token}); });
    }

    Async<std::vector<Share>> list_shares() override {
        return call([this] {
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

    Async<std::uint64_t> count_bytes_of(std::string user) override {
        return call([this, user = std::move(user)] {
            std::uint64_t bytes = 0;
            m_database.run(
                "SELECT sum(bytes) FROM jobs WHERE user = ?1 UNION ALL SELECT sum(bytes) FROM shares WHERE user = ?1",
                {user}, [&bytes](const Row& row) { bytes += row.integer(0); });
            return bytes;
        });
    }

    Async<> add_token(Token token) override {
        return write([this, token = std::move(token)] {
            m_database.run(
                "INSERT INTO tokens VALUES (?, ?, ?, ?, ?)",
                {token.id, token.hash, token.user, name_of(token.role), stored_microseconds(token.created_at)});
        });
    }

    Async<bool> remove_token(std::string id) override {
        return call([this, id = std::move(id)] { return m_database.run("DELETE FROM tokens WHERE id = ?", {id}) > 0; });
    }

    Async<std::vector<Token>> list_tokens() override {
        return call([this] {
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

    // Otherwise the file keeps the largest size that it ever had. SQLite can only switch this on by copying all of it.
    void shrink_with_deletions() {
        try {
            if (m_database.integer("PRAGMA auto_vacuum") == 0) {
                m_database.run_script("PRAGMA auto_vacuum = FULL; VACUUM");
            }
        } catch (const Error& error) {
            log(fmt::format("the database will not shrink until a start has room to copy it: {}", error.what()));
        }
    }

    void insert_result(const std::string& job_id, const StoredResult& result) {
        std::int64_t sequence = 0;
        m_database.run("UPDATE jobs SET bytes = ? WHERE id = ? RETURNING sequence",
                       {stored_size(result.whole.size() + result.for_page.size() + result.artifact_bytes), job_id},
                       [&sequence](const Row& row) { sequence = row.integer(0); });
        const auto unless_in_pieces = [&](std::string_view text, std::int64_t is_for_page) {
            if (text.size() <= k_result_piece_bytes) {
                return text;
            }
            for (std::size_t start = 0; start < text.size(); start += k_result_piece_bytes) {
                m_database.run("INSERT INTO result_pieces VALUES (?, ?, ?, CAST(? AS BLOB))",
                               {sequence, is_for_page, stored_size(start), text.substr(start, k_result_piece_bytes)});
            }
            return std::string_view();
        };
        m_database.run("INSERT INTO results VALUES (?, ?, ?)",
                       {sequence, unless_in_pieces(result.for_page, 1), unless_in_pieces(result.whole, 0)});
    }

    void insert_job(const JobRecord& record, const std::string& config, const std::optional<Idempotency>& idempotency) {
        m_database.run(
            "INSERT INTO jobs (id, page_token, idempotency_key, fingerprint, state, gpu, user, task, record, bytes)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            {record.id, record.page_token, idempotency ? Value(idempotency->key) : Value(),
             idempotency ? Value(idempotency->fingerprint) : Value(), name_of(record.state()), record.gpu, record.user,
             record.task, write_json(to_json(record)), stored_size(config.size())});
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
            {value}, [&job](const Row& row) {
                job = job_in(row);
                job->result = row.find_text(3);
            });
        if (job && job->result) {
            job->place = {job->sequence, with_result == WithResult::for_page, job->result->size()};
        }
        if (job && job->result == "") {
            job->result.reset();
            m_database.run(
                "SELECT start + length(piece) FROM result_pieces WHERE job = ? AND is_for_page = ?"
                " ORDER BY start DESC LIMIT 1",
                {job->sequence, std::int64_t{job->place.is_for_page}},
                [&job](const Row& row) { job->place.bytes = row.integer(0); });
        }
        return job;
    }

    std::vector<StoredJob> select_jobs(const JobFilter& filter) {
        std::vector<Value> values;
        const std::string conditions = conditions_of(filter, values);
        values.push_back(stored_size(filter.limit));
        std::vector<StoredJob> jobs;
        m_database.run(
            fmt::format("SELECT sequence, record, fingerprint FROM jobs WHERE {} ORDER BY sequence DESC LIMIT ?",
                        conditions),
            values, [&jobs](const Row& row) { jobs.push_back(job_in(row)); });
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
