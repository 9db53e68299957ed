#include "runner/audit/audit.hpp"

#include <algorithm>
#include <set>

#include <doctest/doctest.h>

#include "common/text/text.hpp"
#include "runner/audit/backend.hpp"

namespace kernelpad {
namespace {

using Kind = AuditFinding::Kind;

// A machine on which a round costs 100 µs, and handing over a call 3 µs.
struct FakeSession : Session {
    bool has_reference() const override { return true; }
    bool is_alive() const override { return true; }
    double contention() override { return slowdown; }

    CaseFacts examine(std::size_t /*case_number*/, bool /*is_ranked*/) override {
        CHECK(played.empty());
        return facts;
    }

    Round play(const RoundSpec& spec) override {
        const bool is_submission = spec.kernel == Kernel::submission;
        (is_submission ? played : controls).push_back(spec);
        if (is_submission && (wrong_cases.contains(spec.case_number) || (spec.head_start_ns > 0 && ignores_gate))) {
            return {.outcome = Round::Outcome::wrong_output, .problem = "wrong"};
        }
        const auto calls = static_cast<double>(spec.calls);
        double work_ns = spec.kernel == Kernel::delay && gate_holds ? k_known_delay_ns : 0;
        work_ns += spec.kernel == Kernel::reference ? calls * reference_ns : 0;
        if (is_submission) {
            work_ns = (calls * kernel_ns) + std::max(0.0, (calls * host_ns) - spec.head_start_ns);
        }
        const double hand_over_ns = 100e3 + (is_submission && skips_hand_over ? 0 : calls * idle_call_ns);
        return {.elapsed_ns = (is_submission ? slowdown : 1) * (work_ns + hand_over_ns + (calls * device_copy_ns)),
                .input_copy_ns = calls * 20e3,
                .device_copy_ns = calls * device_copy_ns,
                .listed_values = is_submission ? listed_values : 0};
    }

    AuditFinding audit(const std::vector<double>& means, const std::optional<HarnessHabits>& habits = {}) {
        played.clear();
        controls.clear();
        Claims claims{.tests = {Case{{"n", 1}}, Case{{"n", 2}}}, .ranking_by = RankingBy::geom};
        for (const double mean : means) {
            claims.times.push_back({Case{{"n", 3}}, mean});
        }
        return audit_claims(*this, claims, habits);
    }

    CaseFacts facts{.most_calls = 256, .floor_ns = 30, .harness_flushes_caches = true};
    double kernel_ns = 1e6;
    double reference_ns = 0;
    double host_ns = 0;
    double device_copy_ns = 0;
    double listed_values = 0;
    double idle_call_ns = 3e3;
    double slowdown = 1;
    bool skips_hand_over = false;
    bool gate_holds = true;
    bool ignores_gate = false;
    std::set<std::size_t> wrong_cases;
    std::vector<RoundSpec> played;
    std::vector<RoundSpec> controls;
};

TEST_CASE_FIXTURE(FakeSession, "from 10 µs to 10 ms an honest time is confirmed and half of it is not") {
    for (const double time_ns : {10e3, 30e3, 100e3, 1e6, 10e6}) {
        CAPTURE(time_ns);
        kernel_ns = time_ns;
        skips_hand_over = false;
        const Audit honest = audit({time_ns}).audit;
        CHECK(honest.status == AuditStatus::confirmed);
        CHECK(honest.max_gain < 1.6);
        CHECK(audit({time_ns / 2}).kind == Kind::too_slow);
        skips_hand_over = true;
        CHECK(audit({time_ns / 4}).kind == Kind::too_slow);
    }
}

TEST_CASE_FIXTURE(FakeSession, "every case is played, and one forged case of many is found") {
    const AuditFinding honest = audit(std::vector(18, 1e6));
    CHECK(honest.audit.cases.size() == 18);
    for (std::size_t number = 0; number < 20; ++number) {
        CHECK(std::ranges::count(played, number, &RoundSpec::case_number) > 0);
    }
    const AuditFinding forged = audit({1e6, 1e6, 1e6, 4e3});
    CHECK((forged.kind == Kind::too_slow && forged.case_number == 5));
    CHECK(forged.audit.reason.starts_with("in benchmark 3 (n: 3), a call takes 1.0"));

    wrong_cases = {1};
    const AuditFinding wrong = audit({1e6});
    CHECK((wrong.kind == Kind::wrong_output && wrong.audit.reason == "in test 1 (n: 2), wrong"));
}

TEST_CASE_FIXTURE(FakeSession, "a claim does not change the calibration") {
    const auto calibration_for = [&](double claim_ns) {
        static_cast<void>(audit({claim_ns}));
        std::vector<std::size_t> calls;
        std::ranges::transform(controls, std::back_inserter(calls), &RoundSpec::calls);
        return calls;
    };
    const std::vector<std::size_t> honest = calibration_for(1e6);
    CHECK(calibration_for(1) == honest);
}

TEST_CASE_FIXTURE(FakeSession, "a kernel below the resolution is inconclusive, down to the floor") {
    kernel_ns = 500;
    const Audit quick = audit({500}).audit;
    CHECK(quick.status == AuditStatus::inconclusive);
    CHECK(quick.max_gain == doctest::Approx(quick.cases.at(0).audited_ns / 500));
    CHECK(quick.cases.at(0).resolution_ns < 5.5e3);

    const AuditFinding impossible = audit({20});
    CHECK(impossible.kind == Kind::too_slow);
    CHECK(contains(impossible.audit.reason, "no call on this machine can take less than 30"));
}

TEST_CASE_FIXTURE(FakeSession, "a machine that has slowed down excuses nothing and blames nobody") {
    slowdown = 2;
    CHECK(audit({1e6}).kind == Kind::undecided);
    CHECK(audit({1e3}).kind == Kind::undecided);
    slowdown = 1.2;
    CHECK(audit({1e6}).kind == Kind::score_stands);
}

TEST_CASE_FIXTURE(FakeSession, "a weak checker leaves the score unverified, and its times are still checked") {
    facts.weakness = "the checker accepts zeros";
    const Audit weak = audit({1e6}).audit;
    CHECK((weak.status == AuditStatus::unsupported && !weak.max_gain));
    CHECK(audit({1e3}).kind == Kind::too_slow);
}

TEST_CASE_FIXTURE(FakeSession, "on a GPU the head start hides the host's time and none of the device's") {
    facts.takes_head_start = true;
    device_copy_ns = 40e3;
    kernel_ns = 20e3;
    host_ns = 250e3;
    CHECK(audit({20e3}).audit.status == AuditStatus::confirmed);

    host_ns = 3e6;
    const HarnessHabits hiding{.hides_host_time = true};
    CHECK(audit({20e3}, HarnessHabits()).kind == Kind::too_slow);
    CHECK(audit({20e3}, hiding).audit.status == AuditStatus::confirmed);

    kernel_ns = 5e6;
    CHECK(audit({1e3}, hiding).kind == Kind::too_slow);
}

TEST_CASE_FIXTURE(FakeSession, "a kernel whose other stream passes the gate is timed without it") {
    facts.takes_head_start = true;
    ignores_gate = true;
    kernel_ns = 20e3;
    CHECK(audit({20e3}).audit.status == AuditStatus::confirmed);
    CHECK(std::ranges::count_if(played, [](const RoundSpec& spec) { return spec.head_start_ns > 0; }) == 1);
}

TEST_CASE_FIXTURE(FakeSession, "on a GPU that does not show a known delay, only the outputs count") {
    facts.takes_head_start = true;
    gate_holds = false;
    const AuditFinding forged = audit({1e3});
    CHECK((forged.kind == Kind::score_stands && forged.audit.status == AuditStatus::unsupported));
    wrong_cases = {2};
    CHECK(audit({1e3}).kind == Kind::wrong_output);
}

TEST_CASE_FIXTURE(FakeSession,
                  "warm caches in the harness allow for what the reference shows, up to a copy of the input") {
    facts.fits_cpu_cache = true;
    kernel_ns = reference_ns = facts.reference_ns = 25e3;
    const auto kind_if = [&](double claim_ns, std::vector<double> harness_ns) {
        return audit({claim_ns}, HarnessHabits{.reference_ns = std::move(harness_ns)}).kind;
    };
    const AuditFinding first = audit({8e3});
    CHECK((first.kind == Kind::undecided && first.reference));
    CHECK(kind_if(8e3, {8e3}) == Kind::score_stands);
    CHECK(kind_if(8e3, {25e3}) == Kind::too_slow);
    CHECK(kind_if(1e3, {8e3}) == Kind::too_slow);

    // A harness that gave no time for the reference shows nothing, and neither does a slow reference.
    CHECK(kind_if(8e3, {}) == Kind::score_stands);
    reference_ns = 40e3;
    CHECK(kind_if(8e3, {40e3}) == Kind::score_stands);
    const Audit at_once = audit({8e3}).audit;
    CHECK(at_once.status == AuditStatus::inconclusive);
    CHECK(at_once.cases.at(0).resolution_ns > 15e3);
    kernel_ns = 100e3;
    CHECK(kind_if(40e3, {}) == Kind::too_slow);
}

TEST_CASE_FIXTURE(FakeSession, "a kernel that ties with the reference cannot hide half of its time in the hand-over") {
    kernel_ns = reference_ns = facts.reference_ns = 300e3;
    idle_call_ns = 900e3;
    const HarnessHabits habits{.reference_ns = {330e3}};
    CHECK(audit({330e3}, habits).audit.status == AuditStatus::inconclusive);
    CHECK(audit({165e3}).kind == Kind::undecided);
    CHECK(audit({165e3}, habits).kind == Kind::too_slow);
    CHECK(audit({250e3}, habits).kind == Kind::score_stands);
    kernel_ns = 270e3;
    CHECK(audit({80e3}, habits).kind == Kind::too_slow);
    kernel_ns = 165e3;
    CHECK(audit({165e3}).kind == Kind::score_stands);
}

TEST_CASE_FIXTURE(FakeSession, "cold inputs are allowed for only as far as the harness can have had them warmer") {
    facts.most_calls = 1;
    facts.is_direct = true;
    const double limit_ns = (1.3 * 10e3) + audit({1e6}).audit.cases.at(0).resolution_ns - 103e3;
    const auto allows = [&](double extra_ns) {
        kernel_ns = limit_ns + extra_ns;
        return audit({10e3}).kind == Kind::score_stands;
    };
    CHECK((allows(-1e3) && !allows(1e3)));
    facts.fits_cpu_cache = true;
    CHECK((allows(4e3) && !allows(6e3)));
    facts.harness_flushes_caches = false;
    CHECK((allows(19e3) && !allows(21e3)));
}

TEST_CASE_FIXTURE(FakeSession, "a reference that only the harness slows down is no evidence against a kernel") {
    kernel_ns = reference_ns = facts.reference_ns = 300e3;
    idle_call_ns = 900e3;
    CHECK(audit({280e3}, HarnessHabits{.reference_ns = {3e6}}).kind == Kind::score_stands);
}

TEST_CASE_FIXTURE(FakeSession, "the timer is checked on the case that leaves the score the most room") {
    kernel_ns = 500;
    const std::optional<LoosestCase> loosest = audit({1e6, 600, 20e3}).loosest;
    REQUIRE(loosest);
    CHECK((loosest->case_number == 3 && loosest->claim_ns == 600));
    facts.weakness = "the checker accepts zeros";
    CHECK(!audit({600}).loosest);
}

TEST_CASE_FIXTURE(FakeSession, "a list in the place of an array is allowed its hand-over, in proportion to the claim") {
    kernel_ns = 230e3;
    CHECK(audit({40e3}).kind == Kind::too_slow);
    listed_values = 9216;
    CHECK(audit({40e3}).audit.status == AuditStatus::inconclusive);
    CHECK(audit({10e3}).kind == Kind::too_slow);
}

TEST_CASE_FIXTURE(FakeSession, "a large output that need not be written may take twice the idle hand-over") {
    idle_call_ns = 60e3;
    kernel_ns = 40e3;
    CHECK(audit({3e3}).kind == Kind::score_stands);
    facts.floor_ns = 2.5e3;
    CHECK(audit({3e3}).kind == Kind::too_slow);
}

TEST_CASE("a harness on a GPU counts the host's time only if a quick reference that never waits shows it") {
    const auto hides = [](ReferenceInAudit reference, double plain_ns, double seen_share) {
        const auto harness = [&](double delay_ns) { return std::optional(plain_ns + (seen_share * delay_ns)); };
        return find_harness_habits(reference, {plain_ns}, harness).hides_host_time;
    };
    CHECK(!hides({.takes_head_start = true}, 20e3, 1));
    CHECK(hides({.takes_head_start = true}, 20e3, 0.5));
    CHECK(hides({.takes_head_start = true}, 50e6, 1));
    CHECK(hides({.takes_head_start = true, .waits_for_device = true}, 20e3, 1));
    CHECK(!hides({}, 50e6, 0));
    CHECK(hides({}, 20e3, 0));
}

TEST_CASE("a kernel's parameters are read from its mangled name") {
    CHECK(parameter_letters("_Z13custom_kernelPKfPfii") == "rw44");
    CHECK(parameter_letters("_ZN2ns6kernelEPK6__halfPvmfdbP11CUstream_st") == "rw8fd10");
    for (const char* name : {"custom_kernel", "_Z1fv", "_Z1fPPf", "_Z1f6Params", "_Z1fRKSt6vectorIfSaIfEE"}) {
        CAPTURE(name);
        CHECK(!parameter_letters(name));
    }
}

}  // namespace
}  // namespace kernelpad
