#include <array>

#include "launcher/service/store/migrations.hpp"
#include "launcher/service/store/sqlite_store.hpp"
#include "tests/unit/support.hpp"

namespace kernelpad::service {

TEST_CASE("a migration keeps the rows, runs once, and changes nothing if it fails") {
    const TempDir folder;
    sqlite::Database database(folder.path() / "test.db");
    const std::array<std::string_view, 3> scripts{"CREATE TABLE t (a); INSERT INTO t VALUES (1)",
                                                  "UPDATE t SET a = a + 1", "UPDATE missing SET a = 0"};
    migrate(database, std::span(scripts).first(1));

    CHECK_ERROR(migrate(database, scripts), "no such table");
    CHECK(database.integer("SELECT a FROM t") == 1);

    migrate(database, std::span(scripts).first(2));
    migrate(database, std::span(scripts).first(2));
    CHECK(database.integer("SELECT a FROM t") == 2);
    CHECK_ERROR(migrate(database, std::span(scripts).first(1)), "version 2");
}

TEST_CASE("a late write does not take back a job's end") {
    const TempDir folder;
    EventLoop loop;
    const std::unique_ptr<Store> store = open_sqlite_store(folder.path() / "test.db");
    const JobRecord accepted{.id = "a", .page_token = "p", .history = {JobEvent()}};
    JobRecord finished = accepted;
    finished.history.push_back({.state = JobState::finished});
    finished.verdict = Verdict::passed;

    loop.run(store->add_job(accepted, "{}", std::nullopt));
    loop.run(
        store->update_job(finished, std::make_shared<StoredResult>(StoredResult{.whole = "[1]", .for_page = "[]"})));
    loop.run(store->update_job(accepted, nullptr));

    const StoredJob job = loop.run(store->find_job(JobKey::page_token, "p", WithResult::yes)).value();
    CHECK(job.record.state() == JobState::finished);
    CHECK(job.result == "[1]");
    CHECK(loop.run(store->read_config("a")).empty());
}

}  // namespace kernelpad::service
