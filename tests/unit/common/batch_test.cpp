#include "common/job/batch.hpp"

#include <doctest/doctest.h>

#include "common/job/baseline.hpp"
#include "common/job/paired.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {
namespace {

Config python_candidate(const std::string& task, const std::string& kernel) {
    return {.mode = Mode::benchmark,
            .sources = {{"eval.py", "the harness"}, {"reference.py", "def ref_kernel: " + task}, {"k.py", kernel}},
            .main = "eval.py",
            .tests = {{{"n", 1}}},
            .benchmarks = {{{"n", 2}}, {{"n", 3}}},
            .task_name = task,
            .submission = "k.py",
            .label = kernel};
}

std::size_t occurrences(std::string_view text, std::string_view words) {
    std::size_t count = 0;
    for (std::size_t at = text.find(words); at != std::string_view::npos; at = text.find(words, at + 1)) {
        ++count;
    }
    return count;
}

TEST_CASE("a batch sends each task once, and gives back the jobs that it was made of") {
    std::vector jobs{python_candidate("first", "a"), python_candidate("second", "b"), python_candidate("first", "c"),
                     python_candidate("second", "d")};
    jobs[0].baseline = jobs[2].baseline = Baseline{.name = "reference"};
    jobs[0].seed = jobs[2].seed = 7;
    const std::string text = write_json(to_json(make_batch(jobs)));
    const Config batch = config_from_json(parse_json(text, "batch"));

    CHECK(occurrences(text, "the harness") == 1);
    CHECK(occurrences(text, "ref_kernel: second") == 1);
    for (std::size_t index = 0; index < jobs.size(); ++index) {
        CHECK(to_json(BatchJobs(batch).at(index)) == to_json(jobs[index]));
    }
}

TEST_CASE("a batch is refused with the number of its bad candidate") {
    Config batch = make_batch(std::vector{python_candidate("task", "a"), python_candidate("task", "b")});
    BatchCandidate& last = batch.batch->candidates.back();
    const char* cause = "";
    SUBCASE("a key of the whole batch") {
        last.changes["allowed_folders"] = nullptr;
        cause = "candidate 1: 'allowed_folders' is not a key";
    }
    SUBCASE("a task that is not there") {
        last.task = 1;
        cause = "candidate 1: there is no task 1";
    }
    SUBCASE("no tests") {
        last.changes["tests"] = json::array();
        cause = "candidate 1: each candidate is tested";
    }
    CHECK_THROWS_WITH_AS(validate(batch), doctest::Contains(cause), Error);
}

TEST_CASE("the time-outs of the largest batch stay within a run's limit") {
    Config job = python_candidate("task", "a");
    job.mode = Mode::leaderboard;
    job.test_timeout = job.benchmark_timeout = job.ranked_timeout = std::chrono::minutes(20);
    CHECK(longest_job_time(make_batch(std::vector(k_max_candidates, job))) < k_max_job_time);
}

TEST_CASE("a baseline takes the submission's place under each of its names") {
    Config job = python_candidate("task", "new");
    job.sources.push_back({"twin.py", "new"});
    job.audit.kernel = "k.solve";
    job.baseline = Baseline{.name = "reference"};
    const Config baseline = config_of_baseline(job);

    CHECK(baseline.sources[2].text == "from reference import ref_kernel as solve\n");
    CHECK(baseline.sources[3].text == baseline.sources[2].text);
    CHECK(baseline.sources[1].text == job.sources[1].text);
}

TEST_CASE("a speed-up is the baseline's time over the submission's, and its bounds are in order") {
    const std::vector<double> baseline(7, 120);
    const Speedup speedup = speedup_from(paired_change(baseline, std::vector<double>{30, 40, 40, 40, 40, 40, 60}), 120);

    CHECK(speedup.value == doctest::Approx(3));
    CHECK(*speedup.low == doctest::Approx(2));
    CHECK(*speedup.high == doctest::Approx(4));
}

TEST_CASE("the chosen benchmarks are timed in order and once, whatever ranking_by says") {
    Config job = python_candidate("task", "a");
    CHECK(timed_benchmark_indices(job) == std::vector<std::size_t>{1});
    job.timed_benchmarks = {1, 0, 0};
    CHECK(cases_file(round_stage(job).cases) == "n: 2\nn: 3\n");
}

}  // namespace
}  // namespace kernelpad
