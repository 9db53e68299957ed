#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/job/judge.hpp"
#include "common/job/paired.hpp"
#include "launcher/batch/batch_driver.hpp"
#include "launcher/batch/batch_report.hpp"
#include "launcher/cli/job_sender.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

// GitHub gives a run's results only at its end, so this bounds both the wait for them and what a dying run loses.
constexpr std::chrono::seconds k_batch_run_time = std::chrono::minutes(20);
constexpr std::int64_t k_max_batch_runs = 256;

struct BatchFlags {
    std::string manifest;
    std::optional<std::string> out;
    std::optional<std::int64_t> runs;
    JobRequest job;
    RoundFlags rounds;
    SendFlags send;
};

void check_batch_flags(const BatchFlags& flags) {
    if (flags.out.value_or("").empty()) {
        throw bad_input("--out is required", "name the file for the results, as in --out results.jsonl");
    }
    if (flags.runs && (*flags.runs < 1 || *flags.runs > k_max_batch_runs)) {
        throw bad_input(fmt::format("--runs must be from 1 to {}", k_max_batch_runs));
    }
}

// Half of --run-timeout is left for the set-up, and for the candidates that have begun.
std::chrono::seconds time_for_run(const SendFlags& flags) {
    return flags.run_timeout ? std::min(k_batch_run_time, std::chrono::seconds((*flags.run_timeout + 1) / 2))
                             : k_batch_run_time;
}

// Wrong candidates are a batch's usual outcome, so they do not fail the command.
ExitCode exit_code_of_batch(const BatchTally& tally) {
    const auto lacks_verdict = [](const auto& entry) { return was_not_carried_out(entry.first); };
    return std::ranges::any_of(tally.verdicts, lacks_verdict) ? ExitCode::not_carried_out : ExitCode::passed;
}

ExitCode evaluate_manifest(const BatchFlags& flags, Console& console) {
    check_batch_flags(flags);
    std::set<std::string> told;
    const OnWarnings warn_once = [&](std::span<const std::string> warnings) {
        for (const std::string& warning : warnings) {
            if (told.insert(warning).second) {
                console.warning(warning);
            }
        }
    };
    const Manifest manifest = read_manifest(flags.manifest);
    warn_once(manifest.warnings);
    const JobSender sender(flags.send, false, console);
    const BatchRequest request{flags.job, rounds_from(flags.rounds, k_fewest_deciding_rounds), sender.gpus(),
                               flags.send.server.value_or("")};
    const std::vector<Candidate> candidates = read_candidates(manifest, request, warn_once);
    BatchFile file(*flags.out, candidates);
    for (const Candidate& candidate : candidates) {
        if (!candidate.fault.empty()) {
            console.warning(candidate.fault);
        }
    }
    const std::size_t done_before = tally_of(file.results()).candidates;
    if (done_before > 0) {
        console.note(
            fmt::format("{} already has {} of {}", *flags.out, done_before, count_of_candidates(candidates.size())));
    }

    const BatchWork work{.candidates = candidates,
                         .folder = manifest.folder,
                         .request = request,
                         .file = file,
                         .runs = static_cast<std::size_t>(flags.runs.value_or(1)),
                         .time_limit = time_for_run(flags.send),
                         .warn = warn_once};
    sender.send_many([&](const RunJob& run_job, JobObserver& observer, StopSignal& stop) {
        return run_batch(work, run_job, observer, stop);
    });

    const BatchTally tally = tally_of(file.results());
    if (console.wants_json()) {
        json::object document = to_json(tally);
        document["done_before"] = done_before;
        document["out"] = *flags.out;
        console.print_json(document);
    } else {
        console.print(to_text(batch_report(tally, *flags.out), console.wants_colour() ? Colour::on : Colour::off));
    }
    return exit_code_of_batch(tally);
}

}  // namespace

Action verbs::batch(Flags& flags) {
    const auto target = std::make_shared<BatchFlags>();
    flags.argument("MANIFEST", target->manifest, "JSON lines, each with a task, a submission and perhaps a label");
    flags.option("--out", "FILE", target->out,
                 "Gets a JSON line for each candidate; those that it has are not run again");
    flags.option("--mode", "MODE", target->job.mode, "benchmark, the default, or leaderboard to audit each one too");
    flags.option("--runs", "N", target->runs, "Spread the candidates over this many runs at once; by default 1");
    flags.option("--baseline", "reference|FILE", target->job.baseline,
                 "What each candidate is timed beside; by default its task's reference, if that has one");
    flags.option("--rounds", "N", target->rounds.rounds, "How often each candidate is timed; by default 7");
    add_target_flags(flags, target->job);
    add_define_flag(flags, target->job);
    add_send_flags(flags, target->send);
    flags.examples({"kernelpad batch candidates.jsonl --out results.jsonl --local",
                    "kernelpad batch candidates.jsonl --out results.jsonl --gpu NVIDIA --runs 8"});
    return [target](Console& console) { return evaluate_manifest(*target, console); };
}

}  // namespace kernelpad
