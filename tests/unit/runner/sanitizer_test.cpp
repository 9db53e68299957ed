#include "runner/eval/sanitizer.hpp"

#include <cstdlib>

#include <doctest/doctest.h>

namespace kernelpad {
namespace {

// Ends one way under a wrapper and another way without.
class TwoFacedStages final : public StageRunner {
public:
    TwoFacedStages(Verdict wrapped, std::string out, Verdict plain)
        : m_wrapped(wrapped), m_out(std::move(out)), m_plain(plain) {}

    StageOutcome run(const Stage& /*stage*/, const Instrumentation& instrumentation) override {
        const bool is_plain = instrumentation.wrapper.empty();
        return {{.run = RunResult{.out = is_plain ? "" : m_out}, .verdict = is_plain ? m_plain : m_wrapped}};
    }

private:
    Verdict m_wrapped;
    std::string m_out;
    Verdict m_plain;
};

TEST_CASE("compute-sanitizer blames a submission only for what it names") {
    const TempDir toolkit;
    const fs::path tool = toolkit.path() / "bin/compute-sanitizer";
    write_file(tool, "#!/bin/sh\n");
    fs::permissions(tool, fs::perms::owner_all);
    const std::optional<std::string> before = get_env("CUDA_HOME");
    setenv("CUDA_HOME", toolkit.path().c_str(), 1);
    const auto verdict = [](Verdict wrapped, const char* out, Verdict plain) {
        TwoFacedStages stages(wrapped, out, plain);
        return run_sanitized({.lang = Lang::cu, .sanitize = true}, {}, stages).verdict;
    };

    using enum Verdict;
    CHECK(verdict(passed, "", crashed) == passed);
    CHECK(verdict(crashed, "========= Invalid __global__ write of size 4 bytes", passed) == crashed);
    CHECK(verdict(crashed, "========= Error: Device not supported", passed) == error);
    CHECK(verdict(timed_out, "", passed) == error);
    CHECK(verdict(crashed, "", wrong_answer) == wrong_answer);
    TwoFacedStages stages(crashed,
                          "========= Invalid __global__ write of size 4 bytes\n"
                          "=========     at scale(float *)+0x70 in /job/task/submission.cu:12\n",
                          passed);
    const Config config{
        .lang = Lang::cu, .sources = {{"submission.cu", ""}}, .submission_name = "k.cu", .sanitize = true};
    CHECK(run_sanitized(config, {}, stages).reason.ends_with("Invalid __global__ write of size 4 bytes, at k.cu:12"));
    before ? setenv("CUDA_HOME", before->c_str(), 1) : unsetenv("CUDA_HOME");
}

}  // namespace
}  // namespace kernelpad
