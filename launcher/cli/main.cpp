#include <array>
#include <csignal>
#include <memory>
#include <span>

#include "common/base/interrupts.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

const std::array k_verbs{
    Verb{"run", "Run a job and report it", verbs::run},
    Verb{"sweep", "Rank kernels and their parameters in one job", verbs::sweep},
    Verb{"batch", "Evaluate the many kernels of a manifest in a few runs", verbs::batch},
    Verb{"gate", "Measure the working tree beside a git revision, and fail on a regression", verbs::gate},
    Verb{"new", "Write a small task that passes", verbs::new_task},
    Verb{"pack", "Print the config that run would send", verbs::pack},
    Verb{"check", "Validate tasks and show their cases as the harness reads them", verbs::check},
    Verb{"watch", "Follow a workflow run or a service's job, and report its result", verbs::watch},
    Verb{"cancel", "Stop a workflow run, or a service's jobs", verbs::cancel},
    Verb{"artifacts", "List a run's artifacts with their links", verbs::artifacts},
    Verb{"download", "Read one file of an artifact, or unpack all of it", verbs::download},
    Verb{"history", "List your jobs, newest first", verbs::history},
    Verb{"show", "Print the submission of a job in the history", verbs::show},
    Verb{"report", "Report a stored result", verbs::report},
    Verb{"compare", "Compare two results and fail on a regression", verbs::compare},
    Verb{"trace", "Convert profiler output into one Perfetto trace", verbs::trace},
    Verb{"view", "Open a trace in Perfetto", verbs::view},
    Verb{"serve", "Take jobs over HTTP, and keep their results and profiles", verbs::serve},
    Verb{"token", "Create, list or revoke a service's API tokens", verbs::token},
    Verb{"init", "Write the workflows into a repository", verbs::init},
    Verb{"doctor", "Check token, repository, workflows, toolchains, sandbox and GPU", verbs::doctor},
    Verb{"completion", "Print the script that completes commands in a shell", verbs::completion},
};

ExitCode exit_code_of(ErrorKind kind) {
    switch (kind) {
    case ErrorKind::bad_input:
        return ExitCode::bad_input;
    case ErrorKind::interrupted:
    case ErrorKind::detached:
        return ExitCode::interrupted;
    default:
        return ExitCode::not_carried_out;
    }
}

ExitCode report_error(const Error& error, Console& console) {
    const ExitCode code = exit_code_of(error.kind());
    console.error(error);
    if (console.wants_json() && !console.has_printed()) {
        // The first three keys are a result's, so one reader serves both.
        json::object document{
            {"success", false},
            {"verdict", error.is_cancellation() ? "cancelled" : "error"},
            {"error", error.what()},
            {"hint", error.hint()},
            {"exit_code", static_cast<int>(code)},
        };
        if (console.wants_brief()) {
            document.insert({{"reason", error.what()}, {"time_ns", nullptr}, {"speedup", nullptr}});
        }
        console.print_json(document);
    }
    return code;
}

// This looks for the flag before the command line is parsed, so that a usage error is reported in JSON too.
JsonForm json_form_of(std::span<char*> arguments) {
    JsonForm form = JsonForm::none;
    std::string_view previous;
    for (const std::string_view word : arguments) {
        if (word == "--brief") {
            return JsonForm::brief;
        }
        if (word == "--json" || word == "--format=json" || (previous == "--format" && word == "json")) {
            form = JsonForm::full;
        }
        previous = word;
    }
    return form;
}

int report_interrupt(const Error& reason, Console& console) {
    try {
        return static_cast<int>(report_error(reason, console));
    } catch (const Error&) {
        // The terminal is gone.
        return static_cast<int>(ExitCode::interrupted);
    }
}

ExitCode run_command_line(std::span<char*> arguments) {
    const auto console = std::make_shared<Console>(json_form_of(arguments));
    catch_interrupts([console](const Error& reason) { return report_interrupt(reason, *console); });
    try {
        const ExitCode code = parse_command_line(k_verbs, arguments)(*console);
        console->clear_status();
        return code;
    } catch (const Error& error) {
        return report_error(error, *console);
    } catch (const std::exception& error) {
        return report_error(failure(error.what()), *console);
    }
}

}  // namespace
}  // namespace kernelpad

int main(int argc, char** argv) {
    // A closed pipe must not kill the process while it has a run to cancel.
    std::signal(SIGPIPE, SIG_IGN);
    try {
        return static_cast<int>(kernelpad::run_command_line({argv, argv + argc}));
    } catch (...) {
        // Not even the error could be printed.
        return static_cast<int>(kernelpad::ExitCode::not_carried_out);
    }
}
