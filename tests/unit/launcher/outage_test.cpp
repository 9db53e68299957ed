#include "tests/unit/launcher/serving.hpp"

// These tests cover what jobs do and say while GitHub refuses the service, and afterwards.
namespace kernelpad::service {

TEST_CASE("a refusal that is not the job's fault keeps the jobs waiting until it is over") {
    const std::vector<std::tuple<std::string, int, std::string>> refusals{
        {"dispatch", 403, "Resource not accessible by personal access token"},
        {"dispatch", 422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow"},
        {"dispatch", 422, "No ref found for: main"},
        {"dispatch", 404, "Not Found"},
        {"*", 404, "Not Found"},
        {"*", 403, "Resource protected by organization SAML enforcement"},
    };
    for (const auto& [route, status, message] : refusals) {
        INFO(std::string(route), " ", int(status));
        Serving test;
        test.runs.script = [](FakeRun& run) { run.running = 1min; };
        const std::string running = test.submit("CPU");
        test.pass(10s);
        test.github.inject(route, faults::answer(status, message), FakeGitHub::always);
        const std::vector<std::string> waiting = test.submit_many(12, "CPU");
        test.pass(8min);
        CHECK_HOLDS(test.progress(waiting.back()).detail, message);
        CHECK_HOLDS(test.process->jobs.troubles().at(0), message);
        // The jobs try once each, and then take turns.
        CHECK(test.github.calls_to("dispatch").size() <= 1 + 12 + (8min / 8s));

        test.github.clear_faults();
        test.pass(15s);
        CHECK(test.runs.all.size() == 13);
        CHECK(test.process->jobs.troubles().empty());
        CHECK(test.wait(running).verdict == Verdict::passed);
        CHECK(test.wait(waiting.back()).verdict == Verdict::passed);
    }
}

TEST_CASE("a refusal of the job itself ends only that job") {
    for (const std::string message : {"inputs are too large", "Invalid request."}) {
        Serving test;
        test.github.inject("dispatch", faults::answer(422, message), FakeGitHub::always);
        CHECK_HOLDS(test.wait(test.submit("CPU")).error, message);
        CHECK(test.process->jobs.troubles().empty());
    }
}

TEST_CASE_FIXTURE(Serving, "a job waits for a workflow that went missing, but not for one that never was there") {
    wait(submit("CPU"));
    github.inject("dispatch", faults::answer(404), FakeGitHub::always);
    github.inject("workflow", faults::answer(404), FakeGitHub::always);
    const std::string waiting = submit("CPU");
    CHECK_HOLDS(wait(submit("NVIDIA")).hint, "the workflow must be on the default branch");
    pass(1min);
    github.clear_faults();
    CHECK(wait(waiting).verdict == Verdict::passed);
}

TEST_CASE_FIXTURE(Serving, "a refusal is no longer reported once no job waits because of it") {
    github.inject("dispatch", faults::answer(403), FakeGitHub::always);
    const std::string id = submit("CPU");
    pass(1min);
    CHECK(process->jobs.troubles().size() == 1);
    cancel(id);
    CHECK(wait(id).verdict == Verdict::cancelled);
    CHECK(process->jobs.troubles().empty());
}

TEST_CASE("after an outage, jobs that still wait no longer tell of it") {
    for (const bool is_restarted : {false, true}) {
        CAPTURE(is_restarted);
        Serving test;
        test.set_runs_ahead(3);
        test.runs.script = [](FakeRun& run) { run.queued = k_for_ever; };
        test.github.inject("*", faults::answer(401), FakeGitHub::always);
        const std::vector<std::string> ids = test.submit_many(20, "CPU");
        test.pass(10min);
        CHECK(test.progress(ids.back()).phase == Phase::retrying);
        test.github.clear_faults();
        if (is_restarted) {
            test.restart();
        }
        test.pass(15s);
        std::map<std::string, int> statuses;
        for (const std::string& id : ids) {
            ++statuses[test.progress(id).words()];
        }
        CHECK(statuses == std::map<std::string, int>{{"accepted", 17}, {"queued", 3}});
    }
}

TEST_CASE_FIXTURE(Serving, "a job with a full history still shows that a trouble is over") {
    runs.script = [](FakeRun& run) { run.queued = k_for_ever; };
    const std::string id = submit("FAKE");
    for (int i = 0; i < 100; ++i) {
        pass(1s);
        fake().trouble = Error(ErrorKind::unavailable, "out " + std::to_string(i));
    }
    fake().trouble.reset();
    pass(2s);
    CHECK(progress(id).phase == Phase::queued);
    CHECK(stored(id).record.history.size() < 70);
}

TEST_CASE("a cancellation that GitHub refuses is repeated until it is carried out") {
    for (const auto& [route, status] : {std::pair("cancel", 403), {"*", 401}, {"*", 404}}) {
        INFO(int(status));
        Serving test;
        test.runs.script = [](FakeRun& run) { run.running = k_for_ever; };
        const std::string id = test.submit("CPU");
        test.pass(6min);
        test.github.inject(route, faults::answer(status), FakeGitHub::always);
        test.github.inject("force-cancel", faults::answer(status), FakeGitHub::always);
        test.cancel(id);
        test.pass(15min);
        test.github.clear_faults();
        CHECK(test.wait(id).verdict == Verdict::cancelled);
        CHECK(test.runs.at(1).cancelled_at);
    }
}

TEST_CASE("a cancellation reaches a run in doubt through restarts with a refused token") {
    for (const Millis unlisted : {Millis(0), Millis(4min)}) {
        for (const Millis refused_for : {Millis(1s), Millis(1min), Millis(20min)}) {
            CAPTURE(unlisted.count());
            CAPTURE(refused_for.count());
            Serving test;
            test.runs.script = [unlisted](FakeRun& run) {
                run.running = k_for_ever;
                run.unlisted = unlisted;
            };
            const std::string id = test.submit("CPU", {{"queue_timeout", 60}});
            test.pass(40ms);
            test.github.inject("*", faults::answer(401), FakeGitHub::always);
            test.restart();
            test.pass(10s);
            CHECK_HOLDS(test.progress(id).detail, "401");
            test.cancel(id);
            test.pass(refused_for);
            test.github.clear_faults();
            test.restart();
            test.pass(5s);
            CHECK(test.progress(id).detail.empty());
            test.pass(4min);
            CHECK(test.runs.at(1).cancelled_at);
            CHECK(test.stored(id).record.verdict == Verdict::cancelled);
        }
    }
}

}  // namespace kernelpad::service
