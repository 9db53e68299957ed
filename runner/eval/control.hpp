#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/job/stages.hpp"
#include "runner/audit/timer_check.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

// Returns the variables that make a harness delay each call of its kernel.
[[nodiscard]] Environment variables_for(Delay delay, const Config& config);

// Runs the task's harness without the submission, as the control of an experiment. A submission can print anything, so
// only this tells what is the task's or the machine's doing.
class Control {
public:
    Control(const BuildContext& context, const Toolchain& toolchain, const Build& build);
    Control(const Control&) = delete;
    Control& operator=(const Control&) = delete;

    // Makes an `error` of a crash that any submission would have had, and fails a report that leaves out a case which
    // the harness reports by itself. Any other run stays as it is, at no cost.
    void review(const Stage& stage, EvalResult& run);

    // Tells whether the harness fails the task's own reference as a kernel, or calls a kernel with other arguments.
    [[nodiscard]] bool rejects_reference(const Stage& stage);
    // Returns the harness's mean for the reference in each of the stage's cases. The list is empty unless the harness
    // timed them all.
    [[nodiscard]] std::vector<double> time_reference(const Stage& stage);
    // Returns the mean for the stage's one case if each call is delayed. A native harness times the delay alone.
    [[nodiscard]] std::optional<double> time_delayed(const Stage& stage, Delay delay);

private:
    enum class Extent { one_call, whole_stage };

    [[nodiscard]] std::string find_cause_of_crash(const Stage& stage, const EvalResult& run);
    [[nodiscard]] std::string find_missing_library(const Stage& stage) const;
    void review_partial_report(const Stage& stage, const Stage& reported, EvalResult& run);

    // Returns nothing if the harness cannot be had without the submission.
    [[nodiscard]] std::optional<EvalResult> run_alone(const Stage& stage, Extent extent, Environment variables = {});
    [[nodiscard]] std::unique_ptr<ProgramStarter> make_starter() const;
    [[nodiscard]] bool failed_by_itself(const EvalResult& alone) const;
    [[nodiscard]] bool is_python() const { return std::holds_alternative<PythonInstall>(m_toolchain); }

    const Toolchain& m_toolchain;
    const Build& m_build;
    Config m_public_config;
    BuildContext m_context;
    std::optional<Build> m_alone;
    // The cases of each kind of stage, where the harness has been seen to report only some.
    std::map<StageKind, std::vector<Case>> m_reported_alone;
};

}  // namespace kernelpad
