#include "runner/audit/audit.hpp"

#include <map>

#include <doctest/doctest.h>

#include "common/text/text.hpp"
#include "runner/audit/courts.hpp"

namespace kernelpad {
namespace {

// Each role's rounds take the hand-over and its own time, and every third is disturbed.
struct FakeCourt : Court {
    Sitting sit(const SittingOrder& order) override {
        const int earlier = sittings[order.role]++;
        Sitting sitting;
        if (failing.contains(order.role)) {
            sitting.trouble = "the player exited with code 1";
            return sitting;
        }
        const double own_ns = order.role == Role::submission && std::cmp_less(earlier, first_looks_ns.size())
                                  ? first_looks_ns.at(static_cast<std::size_t>(earlier))
                                  : true_ns[order.role];
        do {
            sitting.rounds_ns.push_back(handover_ns + own_ns + (sitting.rounds_ns.size() % 3 == 0 ? 50e6 : 0));
        } while (!order.is_enough(sitting.rounds_ns, 0.1 * static_cast<double>(sitting.rounds_ns.size())));
        return sitting;
    }
    [[nodiscard]] bool has_reference() const override { return true; }
    std::optional<HarnessTime> time_reference(const Case& /*parameters*/, double delay_ns) override {
        return HarnessTime{reference_claim_ns + std::max(0.0, delay_ns - hidden_ns.value_or(0))};
    }
    [[nodiscard]] std::optional<double> unseen_host_ns() const override {
        return hidden_ns ? std::nullopt : std::optional(0.0);
    }
    [[nodiscard]] double crowding() const override {
        return sittings.contains(Role::submission) && sittings.at(Role::submission) > crowded_looks ? 1 : crowding_now;
    }

    Audit audit(double claimed_ns, std::size_t cases = 1) {
        return audit_claims(*this, std::vector(cases, Claim{0, {{"n", 1}}, claimed_ns}), 1).audit;
    }

    std::map<Role, double> true_ns{{Role::submission, 10e6}, {Role::reference, 30e6}};
    std::vector<double> first_looks_ns;
    double reference_claim_ns = 30e6;
    double handover_ns = 1e6;
    std::optional<double> hidden_ns;
    double crowding_now = 1;
    int crowded_looks = 100;
    std::set<Role> failing;
    std::map<Role, int> sittings;
};

TEST_CASE_FIXTURE(FakeCourt, "a true time is confirmed without the reference, in every case") {
    const Audit found = audit(9e6, 5);
    CHECK(found.status == AuditStatus::confirmed);
    REQUIRE(found.cases.size() == 5);
    CHECK(found.cases[0].audited_ns == 10e6);
    CHECK(sittings[Role::reference] == 0);
}

TEST_CASE("half the true time is refuted, also where the hand-over takes longer than the kernel") {
    for (const double handover_ns : {1e5, 30e6}) {
        FakeCourt court;
        court.handover_ns = handover_ns;
        CHECK(court.audit(5e6, 3).status == AuditStatus::refuted);
        CHECK(court.sittings[Role::submission] == 3);
    }
}

TEST_CASE_FIXTURE(FakeCourt, "two slow looks are not the last word") {
    first_looks_ns = {40e6, 40e6};
    CHECK(audit(10e6).status == AuditStatus::confirmed);
}

TEST_CASE("a slow spell of the machine is waited out, for an honest time and for a forged one") {
    for (const auto& [claimed_ns, status] : {std::pair{10e6, AuditStatus::confirmed}, {6e6, AuditStatus::refuted}}) {
        FakeCourt court;
        court.first_looks_ns = std::vector(10, 16e6);
        court.crowding_now = 2;
        court.crowded_looks = 10;
        CHECK(court.audit(claimed_ns).status == status);
    }
}

TEST_CASE_FIXTURE(FakeCourt, "a slower machine stretches the hand-over too") {
    handover_ns = 100e6;
    first_looks_ns = std::vector(100, 65e6);
    crowding_now = 1.5;
    CHECK(audit(10e6).status == AuditStatus::inconclusive);
}

TEST_CASE_FIXTURE(FakeCourt, "a time that no call can have is refuted, however coarse the audit") {
    true_ns[Role::submission] = 0;
    CHECK(audit(1e-6).status == AuditStatus::refuted);
    CHECK(audit(100).status == AuditStatus::confirmed);
}

TEST_CASE("only the submission's own sittings are shorter for a short job") {
    using std::chrono::seconds;
    const Proceedings proceedings{.limit = seconds(190), .patience = seconds(11)};
    CHECK(proceedings.limit_for({.role = Role::idle}) == seconds(190));
    CHECK(proceedings.limit_for({.role = Role::reference}) == seconds(190));
    CHECK(proceedings.limit_for({.role = Role::submission, .idle_time = seconds(20)}) == seconds(71));
}

TEST_CASE("what would slow an honest kernel too leaves the audit inconclusive") {
    FakeCourt court;
    std::string reason;
    SUBCASE("a neighbour") {
        court.crowding_now = 2;
        reason = "busier";
    }
    SUBCASE("the audit itself") {
        court.reference_claim_ns = 25e6;
        reason = "reads slower";
    }
    SUBCASE("time on the host") {
        court.hidden_ns = 6e6;
        reason = "on the host";
    }
    const Audit found = court.audit(5e6);
    CHECK(found.status == AuditStatus::inconclusive);
    CHECK(contains(found.reason, reason));
}

TEST_CASE_FIXTURE(FakeCourt, "an excuse covers only as much as it explains") {
    crowding_now = 2;
    hidden_ns = 1e5;
    CHECK(audit(1e6).status == AuditStatus::refuted);
}

TEST_CASE("a player's failure is the submission's only if the reference gets through") {
    const auto status_if = [](std::set<Role> failing) {
        FakeCourt court;
        court.failing = std::move(failing);
        return court.audit(10e6).status;
    };
    CHECK(status_if({Role::submission}) == AuditStatus::refuted);
    CHECK(status_if({Role::submission, Role::reference}) == AuditStatus::inconclusive);
    CHECK(status_if({Role::idle, Role::submission}) == AuditStatus::unsupported);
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
