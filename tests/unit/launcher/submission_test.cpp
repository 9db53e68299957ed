#include "common/job/batch.hpp"
#include "tests/unit/launcher/serving.hpp"
#include "tests/unit/support.hpp"

namespace kernelpad::service {

TEST_CASE_FIXTURE(Serving, "each candidate of a user's batch is checked like a job, and the batch ends in time") {
    const Config plain{.lang = Lang::cpp,
                       .mode = Mode::benchmark,
                       .sources = {{"eval.cpp", ""}},
                       .tests = {Case{{"size", 1}}},
                       .benchmarks = {Case{{"size", 1}}}};
    const Token ada{.user = "ada", .role = Role::submit};
    const auto submit_with = [&](const Config& last) {
        return submit("FAKE", {{"config", to_json(make_batch(std::vector{plain, plain, last}))}}, ada);
    };
    Config nosy = plain;
    nosy.include_dirs = {"/home/bob"};
    CHECK_ERROR(submit_with(nosy), "may not name the folder '/home/bob'");
    Config endless = plain;
    endless.test_timeout = 2h;
    options.user_run_timeout = 1h;
    CHECK_ERROR(submit_with(endless), "a time-out of 7200 s");

    const std::string id = submit_with(plain);
    const std::string config = process->loop->run(process->store.read_config(id));
    CHECK(config_from_json(parse_json(config, "the config")).batch.value().time_limit == 30min);
    CHECK(stored(id).record.run_timeout == 1h);
}

}  // namespace kernelpad::service
