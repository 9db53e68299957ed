#include <set>

#include "common/base/environment.hpp"
#include "tests/unit/launcher/serving.hpp"

// This test draws pools, users, faults, cancellations and crashes from KERNELPAD_TEST_SEED.
namespace kernelpad::service {
namespace {

class Simulation : Serving {
public:
    explicit Simulation(Dice& dice)
        : m_dice(dice), m_pool(runs, pick<std::size_t>({1, 3, FakePool::unlimited}), pick<Millis>({0s, 60s})) {
        m_pool.script = [this](FakeRun& run) {
            run.running = m_dice.up_to(m_dice.one_in(6) ? 4min : 1min);
            run.unlisted = m_dice.up_to(20s);
            if (run.id <= 12 && m_dice.one_in(6)) {
                run.queued = k_for_ever;
            }
        };
        github.run_details = pick({FakeGitHub::RunDetails::given, FakeGitHub::RunDetails::ignored});
        options.backends.dispatches_per_minute = pick<std::size_t>({0, 60});
        set_runs_ahead(pick<std::optional<std::size_t>>({std::nullopt, std::nullopt, std::nullopt, 0, 3}));
    }

    void run() {
        for (int step = 0; step < 30; ++step) {
            act();
            pass(m_dice.up_to(pick<Millis>({80ms, 5s, 1min})));
        }
        github.clear_faults();
        // The longest pause between two tries is a little over two minutes.
        pass(3min);
        check_no_trouble_is_told();
        check_cancellations_were_carried_out();
        wait_for_all();
        check_each_job_ran_once();
        CHECK(process->jobs.troubles().empty());
    }

private:
    template <typename T>
    T pick(std::initializer_list<T> choices) {
        return *(choices.begin() + m_dice.below(choices.size()));
    }

    void act() {
        const std::size_t action = m_dice.below(10);
        if (action < 2 || m_ids.empty()) {
            const std::size_t count = pick<std::size_t>({1, 1, 3, 12});
            std::ranges::move(submit_many(count, "CPU", pick({"ada", "bob", "eve"})), std::back_inserter(m_ids));
        } else if (action < 4) {
            const std::string& id = m_ids[m_ids.size() - 1 - m_dice.below(std::min<std::size_t>(m_ids.size(), 8))];
            if (process->loop->run(process->jobs.cancel(id))) {
                m_cancelled.insert(id);
            }
        } else if (action < 6) {
            restart();
        } else if (action < 8) {
            begin_trouble();
        } else {
            github.clear_faults();
        }
    }

    void begin_trouble() {
        const int status = pick({0, 401, 403, 404, 502, 503});
        if (status == 0) {
            github.latency = pick<Millis>({25ms, 1250ms});
        } else if (status == 502) {
            github.inject("dispatch", faults::answer_after_acting(status), 3);
        } else if (status == 403) {
            for (const char* route : {"dispatch", "cancel", "force-cancel"}) {
                github.inject(route, faults::answer(status), FakeGitHub::always);
            }
        } else {
            github.inject("*", faults::answer(status), FakeGitHub::always);
        }
    }

    void check_no_trouble_is_told() {
        for (const std::string& id : m_ids) {
            const Progress now = progress(id);
            CHECK_MESSAGE((now.phase != Phase::retrying && now.phase != Phase::unobserved), now.words());
        }
        CHECK_FALSE(process->loop->run(process->backends[k_github_backend].backend->check_health()));
        for (const std::string& trouble : process->jobs.troubles()) {
            CHECK_HOLDS(trouble, "no runner has taken");
        }
    }

    void check_cancellations_were_carried_out() {
        for (const std::string& id : m_cancelled) {
            for (const FakeRun* run : runs_of(id)) {
                CHECK_MESSAGE(run->state() == RunState::completed, progress(id).words());
            }
        }
    }

    // Only a later job can show that a run is stuck, so jobs keep coming.
    void wait_for_all() {
        const auto has_ended = [this](const std::string& id) { return stored(id).record.verdict.has_value(); };
        for (int round = 0; round < 40 && !std::ranges::all_of(m_ids, has_ended); ++round) {
            submit("CPU");
            pass(5min);
        }
    }

    void check_each_job_ran_once() {
        for (const std::string& id : m_ids) {
            const Result result = wait(id);
            const auto successes = std::ranges::count(runs_of(id), "success", &FakeRun::outcome);
            if (result.verdict == Verdict::cancelled) {
                CHECK_MESSAGE(m_cancelled.contains(id), result.error);
                CHECK(successes <= 1);
            } else {
                CHECK_MESSAGE(result.verdict == Verdict::passed, result.error);
                CHECK(result.system.hostname.starts_with(id));
                CHECK(successes == 1);
            }
        }
    }

    Dice& m_dice;
    FakePool m_pool;
    std::vector<std::string> m_ids;
    std::set<std::string> m_cancelled;
};

}  // namespace

TEST_CASE("after any faults, each job ends, each cancellation is carried out, and no past trouble is told") {
    Dice dice;
    const int rounds = get_env("KERNELPAD_TEST_ALL") ? 12 : 2;
    for (int round = 0; round < rounds; ++round) {
        CAPTURE(round);
        Simulation(dice).run();
    }
}

}  // namespace kernelpad::service
