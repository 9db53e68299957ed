#include <memory>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/result_source.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/results/record_files.hpp"

namespace kernelpad {
namespace {

struct ReportOptions {
    RunFlags source;
    OutputFlags output;
    bool this_run = false;
    std::optional<std::int64_t> job_id;
};

Result read_result_file(const std::string& file) {
    const json::value document =
        parse_json(read_text_file(file, k_max_result_bytes), file, ErrorKind::bad_input, JsonDialect::relaxed);
    if (document.is_array()) {
        throw bad_input(file + " is a list, such as records are, and not a result",
                        "give a result.json or what `run --json` printed; `kernelpad compare` reads records");
    }
    return result_from_json(document, file, ErrorKind::bad_input);
}

ExitCode report_stored_result(const ReportOptions& options, Console& console) {
    check_output_flags(options.output);
    if (options.job_id && (!options.this_run || *options.job_id <= 0)) {
        throw bad_input("--job-id takes an id above 0, and goes with --this-run");
    }
    std::optional<Result> found = find_result(options.source, options.output.records.has_value(), console);
    Result result = found ? *std::move(found) : read_result_file(local_path_of(options.source.run));
    if (options.this_run) {
        result.workflow_run = workflow_run_from_environment();
        result.workflow_run->job_id = options.job_id;
    }
    return deliver_result(result, options.output, console);
}

}  // namespace

Action verbs::report(Flags& flags) {
    const auto options = std::make_shared<ReportOptions>();
    flags.argument("RESULT", options->source.run,
                   "A result.json or run-result.zip, an entry of the history, a run, or a job's page");
    add_output_flags(flags, options->output);
    add_commit_flag(flags, options->output);
    flags.flag("--this-run", options->this_run, "The workflow run that calls this command measured the result");
    flags.option("--job-id", "ID", options->job_id, "That run's job, which no variable names");
    add_source_flags(flags, options->source);
    flags.examples(
        {"kernelpad report @last", "kernelpad report result.json --format markdown >> \"$GITHUB_STEP_SUMMARY\""});
    return [options](Console& console) { return report_stored_result(*options, console); };
}

}  // namespace kernelpad
