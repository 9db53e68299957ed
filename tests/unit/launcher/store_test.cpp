#include <array>

#include "common/base/encoding.hpp"
#include "launcher/service/store/migrations.hpp"
#include "launcher/service/store/tokens.hpp"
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
    Store store(folder.path() / "test.db");
    const JobRecord accepted{.id = "a", .page_token = "p", .history = {JobEvent()}};
    JobRecord finished = accepted;
    finished.history.push_back({.state = JobState::finished});
    finished.verdict = Verdict::passed;

    loop.run(store.add_job(accepted, "{}", std::nullopt));
    loop.run(
        store.update_job(finished, std::make_shared<StoredResult>(StoredResult{.whole = "[1]", .for_page = "[]"})));
    loop.run(store.update_job(accepted, nullptr));

    const StoredJob job = loop.run(store.find_job(JobKey::page_token, "p", WithResult::yes)).value();
    CHECK(job.record.state() == JobState::finished);
    CHECK(job.result == "[1]");
    CHECK(loop.run(store.read_config("a")).empty());
}

TEST_CASE("a write that was made before a cancellation does not take it back") {
    const TempDir folder;
    EventLoop loop;
    Store store(folder.path() / "test.db");
    const JobRecord record{.id = "a", .page_token = "p", .history = {JobEvent()}};

    loop.run(store.add_job(record, "{}", std::nullopt));
    loop.run(store.request_cancel({"a"}));
    loop.run(store.update_job(record, nullptr));

    CHECK(loop.run(store.list_jobs({})).at(0).record.is_cancel_requested);
}

TEST_CASE("a large result is read in chunks between other writes, until its job is deleted") {
    const TempDir folder;
    EventLoop loop;
    Store store(folder.path() / "test.db");
    const auto result = std::make_shared<StoredResult>(StoredResult{
        .whole = hex_encode(random_bytes(2 * k_result_chunk_bytes)), .for_page = hex_encode(random_bytes(40'000))});
    for (const char* id : {"earlier", "read"}) {
        const JobRecord record{.id = id, .page_token = id, .history = {JobEvent()}, .verdict = Verdict::passed};
        loop.run(store.add_job(record, "{}", std::nullopt));
        loop.run(store.update_job(record, result));
    }
    const StoredJob job = loop.run(store.find_job(JobKey::id, "read", WithResult::yes)).value();
    CHECK_FALSE(job.result);

    std::string text = loop.run(store.read_result(job.result_ref, 0));
    // This shrinks the file, and so moves the pages of the result that is being read.
    loop.run(store.remove_job("earlier"));
    StoredJob page = loop.run(store.find_job(JobKey::id, "read", WithResult::for_page)).value();
    while (text.size() < job.result_ref.bytes) {
        text += loop.run(store.read_result(job.result_ref, text.size()));
        loop.run(load_result(store, page));
    }
    CHECK((text == result->whole));
    CHECK((page.result == result->for_page));

    CHECK(loop.run(store.read_result(job.result_ref, 0)).size() == k_result_chunk_bytes);
    loop.run(store.remove_job("read"));
    CHECK_THROWS_AS(loop.run(store.read_result(job.result_ref, k_result_chunk_bytes)), Error);
}

TEST_CASE("a job is known to be deleted until it would have expired") {
    const TempDir folder;
    EventLoop loop;
    Store store(folder.path() / "test.db");
    const WallTime expiry = wall_now();
    const JobRecord record{.id = "a", .page_token = "p", .history = {JobEvent()}, .expires_at = expiry};
    loop.run(store.add_job(record, "{}", std::nullopt));
    loop.run(store.update_job(record, nullptr));
    CHECK_FALSE(loop.run(store.was_deleted("p")));

    loop.run(store.remove_job("a"));
    loop.run(store.remove_expired_jobs(expiry - std::chrono::seconds(1)));
    CHECK(loop.run(store.was_deleted("p")));
    loop.run(store.remove_expired_jobs(expiry + std::chrono::seconds(1)));
    CHECK_FALSE(loop.run(store.was_deleted("p")));
}

TEST_CASE("the tokens in memory stay as they are stored when a write fails") {
    const TempDir folder;
    EventLoop loop;
    Store store(folder.path() / "test.db");
    Tokens tokens(store, "the operator's");
    const Tokens::Issued issued = loop.run(tokens.issue("ada", Role::submit));
    sqlite::Database same_file(folder.path() / "test.db");
    same_file.run_script("ALTER TABLE tokens RENAME TO out_of_reach");

    CHECK_THROWS_AS(loop.run(tokens.issue("bob", Role::submit)), Error);
    CHECK_THROWS_AS(loop.run(tokens.revoke(issued.token.id)), Error);
    CHECK(tokens.list().size() == 1);
    CHECK(tokens.find(issued.secret) != nullptr);

    same_file.run_script("ALTER TABLE out_of_reach RENAME TO tokens");
    CHECK(loop.run(tokens.revoke(issued.token.id)));
    CHECK(tokens.find(issued.secret) == nullptr);
    Tokens after_restart(store, "the operator's");
    loop.run(after_restart.load());
    CHECK((tokens.was_revoked(issued.secret) && after_restart.was_revoked(issued.secret)));
    CHECK_FALSE(tokens.was_revoked("mistyped"));
    CHECK_FALSE(loop.run(tokens.revoke("")));
    CHECK(tokens.find("the operator's") != nullptr);
}

}  // namespace kernelpad::service
