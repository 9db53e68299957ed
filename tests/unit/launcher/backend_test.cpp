#include <doctest/doctest.h>

#include "launcher/backends/backends.hpp"
#include "launcher/backends/local/local_store.hpp"

namespace kernelpad {
namespace {

RunId finish_local_run(const LocalStore& store, std::size_t profile_bytes = 0) {
    const LocalStore::Claim claim = store.claim();
    write_file(store.work_folder(claim.id) / "profile_data" / "noise", random_bytes(profile_bytes));
    store.finalize(claim.id, {.conclusion = "success"});
    return claim.id;
}

}  // namespace

TEST_CASE("a run is named by its id or by any URL under it") {
    CHECK(parse_run_address("20471130582").value().id == 20471130582);
    CHECK(parse_run_address("7").value().backend == k_github_backend);
    CHECK(parse_run_address("7", k_local_backend).value().backend == k_local_backend);
    BackendSetup setup;
    for (const std::string text : {"https://GitHub.com/actions/runs/actions/runs/7",
                                   "https://github.com/actions/runs/actions/runs/7/job/9?pr=1#step:2:1",
                                   "https://github.com/api/v3/repos/actions/runs/actions/runs/7/artifacts/3"}) {
        CAPTURE(text);
        const RunAddress address = parse_run_address(text).value();
        CHECK(address.id == 7);
        address.configure({.api_url = "https://api.github.com"}, setup);
        CHECK(setup.settings.repo == "actions/runs");
        CHECK_THROWS_AS(address.configure({.api_url = "https://git.example.org/api/v3"}, setup), Error);
        CHECK_FALSE(parse_run_address(text, k_local_backend));
    }
    for (const std::string text : {"file:///a%20b/7", "file:///a%20b/7/", "file:///a%20b/7/profile-data.zip"}) {
        CAPTURE(text);
        const RunAddress address = parse_run_address(text).value();
        CHECK(std::tie(address.backend, address.id) == std::tuple(k_local_backend, 7U));
        setup.runs_folder.reset();
        address.configure({}, setup);
        CHECK(setup.runs_folder == "/a b");
    }
}

TEST_CASE("what names no run is not taken for one") {
    for (const std::string text :
         {"", "-1", "99999999999999999999", "trace.json", "file:///trace.json", "https://github.com/a/b",
          "https://github.com/a/b/actions/runs/x", "ftp://h/a/b/actions/runs/1"}) {
        CAPTURE(text);
        CHECK_FALSE(parse_run_address(text));
    }
}

TEST_CASE("old local runs are removed, but none that is going") {
    const TempDir folder;
    const LocalStore store(folder.path(), {.runs = 2});
    const LocalStore::Claim going = store.claim();
    for (int i = 0; i < 4; ++i) {
        finish_local_run(store);
    }
    CHECK_FALSE(store.read(going.id));
    CHECK_THROWS_WITH_AS(std::ignore = store.read(3), doctest::Contains("no local run 3"), Error);
    CHECK(store.read(4).value().conclusion == "success");
    CHECK(finish_local_run(store) == 6);
}

TEST_CASE("local runs keep to their size, but the newest always stays") {
    const TempDir folder;
    const LocalStore store(folder.path(), {.bytes = 10'000});
    const RunId small = finish_local_run(store);
    const RunId large = finish_local_run(store, 20'000);
    CHECK_FALSE(fs::exists(store.folder(small)));
    CHECK(store.read(large).value().artifacts.at(0).size_in_bytes > 20'000);
}

TEST_CASE("a local run whose launcher died counts as failed") {
    const TempDir folder;
    const LocalStore store(folder.path());
    const RunId id = store.claim().id;
    CHECK(store.read(id).value().conclusion == "failure");
}

}  // namespace kernelpad
