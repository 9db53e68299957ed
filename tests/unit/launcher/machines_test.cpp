#include "tests/unit/launcher/serving.hpp"

namespace kernelpad::service {
namespace {

constexpr double k_usual_score = 1e-5;

// A fixture. Each run gets the next machine of `next`, or else "a" and "b" in turn.
struct Contest : Serving {
    std::deque<std::string> next;
    std::map<std::string, double> slowness{{"a", 1}, {"b", 1}, {"slow", 1.25}, {"fast", 0.8}};
    std::function<void(Result&)> change = [](Result&) {};

    Contest() {
        runs.script = [this](FakeRun& run) {
            std::string name = run.id % 2 == 0 ? "a" : "b";
            if (!next.empty()) {
                name = next.front();
                next.pop_front();
            }
            run.queued = 2s;
            run.running = 3s;
            run.change_result = [this, name](Result& result) {
                result.machine = {.name = name, .driver_version = "570"};
                result.score_seconds = k_usual_score * slowness.at(name);
                result.audit = Audit{.status = AuditStatus::confirmed,
                                     .cases = {{.spec = "n: 1", .reference_ns = 2e4 * slowness.at(name)}}};
                change(result);
            };
        };
        for (int i = 0; i < 8; ++i) {
            wait(submit("FAKE"));
        }
    }

    MachineReport machine(const std::string& name) {
        const std::vector<MachineReport> all = process->jobs.machines().list();
        const auto found = std::ranges::find(all, name, &MachineReport::name);
        return found != all.end() ? *found : MachineReport();
    }

    bool gives_score(const std::string& name, json::object body = {}, const char* gpu = "FAKE") {
        next = {name};
        return wait(submit(gpu, std::move(body))).machine.name == name;
    }
};

}  // namespace

TEST_CASE_FIXTURE(Contest, "a job whose machine was off is measured again, and its score is that of the last run") {
    next = {"slow", "fast", "a"};
    const std::string id = submit("FAKE");
    const Result result = wait(id);
    CHECK(result.score_seconds == k_usual_score);
    CHECK(result.warnings ==
          std::vector<std::string>{"run 9 gave no score: the machine slow was 25.0% slower than usual",
                                   "run 10 gave no score: the machine fast was 25.0% faster than usual"});
    const JobRecord record = stored(id).record;
    CHECK(record.machine == "a");
    CHECK(record.start.run == 11);
    CHECK(runs.at(10).key == id + "-2");
    CHECK(runs.at(11).key == id + "-3");
    CHECK(std::ranges::is_sorted(record.history, {}, &JobEvent::state));

    CHECK(machine("slow").status == MachineStatus::slow);
    CHECK(machine("slow").speed.value() == doctest::Approx(0.8));
    CHECK(machine("fast").status == MachineStatus::fast);
    CHECK(machine("a").status == MachineStatus::ok);
}

TEST_CASE_FIXTURE(Contest, "after three such runs a job ends as an error, with none of their times") {
    next = {"slow", "slow", "slow"};
    const std::string id = submit("FAKE");
    const Result result = wait(id);
    CHECK(result.verdict == Verdict::error);
    CHECK(result.error.find("the machine slow was 25.0% slower") != std::string::npos);
    CHECK_FALSE(
        (result.score_seconds || result.audit || stored(id).record.score_seconds || stored(id).record.start.run));
    CHECK(runs_of(id).size() == 3);
    CHECK(machine("slow").history.count_discarded() == 3);
    CHECK(machine("slow").history.runs.size() == 3);
}

TEST_CASE_FIXTURE(Contest, "a job that waits to be measured again says so, counts as waiting, and can be cancelled") {
    next = {"slow"};
    const std::string id = submit("FAKE");
    pass(1s);
    runs.script = [](FakeRun& run) { run.queued = k_for_ever; };
    pass(10s);
    for (int start = 0; start < 2; ++start) {
        CHECK(progress(id).words() == "measuring again (run 2 of 3): the machine slow was 25.0% slower than usual");
        CHECK(process->jobs.count_unfinished()["FAKE"] == JobCounts{0, 1, 0});
        CHECK(process->jobs.position_of(id) == 1);
        restart();
        pass(2s);
    }
    cancel(id);
    const Result result = wait(id);
    CHECK(result.verdict == Verdict::cancelled);
    CHECK_FALSE(result.score_seconds);
    CHECK(runs_of(id).size() == 2);
}

TEST_CASE_FIXTURE(Contest, "a crash at any moment neither loses a job nor counts a run twice") {
    std::size_t slow_runs = 0;
    for (const std::size_t off : {1, 3}) {
        for (Millis time = 250ms; time < 6s * (off + 1); time += 750ms * off) {
            CAPTURE(time.count());
            next.assign(off, "slow");
            slow_runs += off;
            const std::string id = submit("FAKE");
            pass(time);
            restart();
            const Result result = wait(id);
            CHECK(result.score_seconds == (off == 3 ? std::nullopt : std::optional(k_usual_score)));
            CHECK(runs_of(id).size() == std::min<std::size_t>(off + 1, 3));
            CHECK(machine("slow").history.runs.size() == slow_runs);
        }
    }
}

TEST_CASE_FIXTURE(Contest, "a run is judged only beside runs of the same task, GPU and software") {
    const std::vector<std::function<void(Result&)>> changes{
        [](Result& result) { result.machine.driver_version = "580"; },
        [](Result& result) { result.system.torch = "2.12"; },
        [](Result& result) { result.system.gpu = "B200"; },
        [](Result& result) { result.defines["OMP_NUM_THREADS"] = "1"; },
        [](Result& result) { result.audit->cases.front().reference_ns.reset(); },
        [](Result& result) { result.audit.reset(); },
    };
    for (const auto& one : changes) {
        change = one;
        CHECK(gives_score("slow"));
    }
    change = [](Result&) {};
    Config other = fake_config();
    other.tests.front()["size"] = 2;
    CHECK(gives_score("slow", {{"config", to_json(other)}}));
    CHECK(gives_score("slow", {}, "CPU"));
    CHECK(machine("slow").status == MachineStatus::unknown);

    Config same = fake_config();
    same.seed = 5;
    CHECK_FALSE(gives_score("slow", {{"config", to_json(same)}}));
}

TEST_CASE_FIXTURE(Contest, "neither a submission's own time nor deleting its job changes what is usual") {
    change = [](Result& result) { result.score_seconds = 1; };
    CHECK(gives_score("a"));
    const std::vector<StoredJob> jobs = process->loop->run(process->store.list_jobs({}));
    for (const StoredJob& job : jobs) {
        process->loop->run(process->store.remove_job(job.record.id));
    }
    restart();
    CHECK_FALSE(gives_score("slow"));
}

TEST_CASE_FIXTURE(Contest, "a machine has no say once it is forgotten, or has been away for a week") {
    const auto forget = [&](const char* name) { return process->loop->run(process->jobs.machines().forget(name)); };
    CHECK(forget("a"));
    CHECK_FALSE(forget("a"));
    restart();
    CHECK(machine("a").name.empty());
    CHECK(gives_score("slow"));

    pass(k_machine_memory + 1h);
    process->loop->run(process->jobs.machines().remove_expired());
    CHECK(process->jobs.machines().list().empty());
    CHECK(sqlite::Database(process->data.database()).integer("SELECT count(*) FROM machine_runs") == 0);
}

TEST_CASE_FIXTURE(Contest, "a machine's errors are counted, and a submission's failures are not") {
    for (const Verdict verdict : {Verdict::error, Verdict::no_device, Verdict::wrong_answer}) {
        change = [verdict](Result& result) {
            result.verdict = verdict;
            result.score_seconds.reset();
        };
        next = {"slow"};
        CHECK(wait(submit("FAKE")).verdict == verdict);
    }
    CHECK(machine("slow").history.count_errors() == 2);
    CHECK(machine("slow").history.runs.size() == 3);
}

}  // namespace kernelpad::service
