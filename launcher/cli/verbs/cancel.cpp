#include "common/text/utf8.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/launch/cancellation.hpp"

namespace kernelpad {
namespace {

ExitCode cancel_and_report(const RunFlags& flags, Console& console) {
    NamedRun run(flags, console);
    JobProgress progress(run.loop(), console);
    const CancelReport report = run.loop().run(cancel_run(run.backend(), run.id(), progress));
    if (report.outcome == CancelReport::Outcome::unconfirmed) {
        throw failure(report.message, report.hint);
    }
    if (console.wants_json()) {
        console.print_json({{"id", run.id()}, {"cancelled", report.outcome == CancelReport::Outcome::cancelled}});
    } else {
        console.print(printable_line(report.message) + "\n");
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::cancel(Flags& flags) {
    const auto target = std::make_shared<RunFlags>();
    add_run_flags(flags, *target);
    flags.examples({"kernelpad cancel 20471130582"});
    return [target](Console& console) { return cancel_and_report(*target, console); };
}

}  // namespace kernelpad
