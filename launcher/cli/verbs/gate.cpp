#include <fmt/format.h>

#include "launcher/cli/job_sender.hpp"
#include "launcher/cli/output_format.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/results/brief.hpp"
#include "launcher/results/gate_report.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_default_gate_rounds = 100;

struct GateFlags {
    GateRequest gate;
    double threshold_percent = 5;
    RoundFlags rounds;
    std::optional<std::string> summary;
    OutputFlags output;
    SendFlags send;
};

// A job that cannot be carried out becomes a result, so that the other tasks still run.
Result send_catching_failure(const JobSender& sender, const PreparedJob& prepared) {
    try {
        return sender.send(prepared).result;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::failed && error.kind() != ErrorKind::unavailable) {
            throw;
        }
        return {.error = error.what(), .hint = error.hint()};
    }
}

json::object full_json(const Result& result) {
    return to_json(result);
}

ExitCode run_gate(const GateFlags& flags, Console& console) {
    if (flags.gate.against.empty()) {
        throw bad_input("--against is missing", "name the revision to compare with, as in --against main");
    }
    check_output_flags(flags.output);
    if (flags.summary) {
        write_file(*flags.summary, "");
    }
    GateRequest request = flags.gate;
    request.rounds = rounds_from(flags.rounds, k_default_gate_rounds);
    request.rounds.threshold_percent = flags.threshold_percent;
    const JobSender sender(flags.send, flags.output.records.has_value(), console);

    GateOutcome outcome{.against = request.against, .threshold_percent = flags.threshold_percent};
    bool lacks_records = false;
    for (const GatePlan& plan : plan_gate(request, sender.gpus(), std::bind_front(&JobSender::prepare, &sender))) {
        std::optional<Result> result;
        if (plan.prepared) {
            console.note("task " + plan.task);
            result = send_catching_failure(sender, *plan.prepared);
            lacks_records =
                (flags.output.records && !try_write_records(*result, flags.output, console)) || lacks_records;
        }
        outcome.tasks.push_back(judge_task(plan, std::move(result), flags.threshold_percent));
    }

    const Document document = describe_gate(outcome);
    if (flags.summary) {
        write_file(*flags.summary, to_markdown(document));
    }
    if (console.wants_json()) {
        console.print_json(to_json(outcome, console.wants_brief() ? brief_json : full_json));
    } else {
        print_document(document, parse_format(flags.output.format), console);
    }
    if (outcome.status() == GateStatus::error || lacks_records) {
        return ExitCode::not_carried_out;
    }
    return is_green(outcome.status()) ? ExitCode::passed : ExitCode::submission_failed;
}

}  // namespace

Action verbs::gate(Flags& flags) {
    const auto target = std::make_shared<GateFlags>();
    GateRequest& gate = target->gate;
    flags.argument("TASK", gate.tasks, "A task.yml, its folder, or a folder of tasks");
    flags.option("--against", "REF", gate.against, "The git revision to measure the working tree beside");
    flags.option("--threshold", "PERCENT", target->threshold_percent, "How much slower a case may get; by default 5");
    flags.option("--submission", "FILE", gate.job.submission,
                 "The kernel of a single task; by default the submission.* beside task.yml");
    flags.option("--base-submission", "FILE", gate.base_submission, "Its path in REF, if that is another");
    add_round_flags(flags, target->rounds, "The most rounds to take while in doubt; by default 100");
    flags.option("--summary", "FILE", target->summary, "Also write the report to this file, as Markdown");
    add_define_flag(flags, gate.job);
    add_target_flags(flags, gate.job);
    add_output_flags(flags, target->output);
    add_send_flags(flags, target->send);
    flags.examples({"kernelpad gate my-task --against HEAD --local",
                    "kernelpad gate tasks/ --against origin/main --gpu NVIDIA --threshold 2"});
    return [target](Console& console) { return run_gate(*target, console); };
}

}  // namespace kernelpad
