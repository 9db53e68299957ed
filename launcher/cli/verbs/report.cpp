#include <memory>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/records/record_files.hpp"

namespace kernelpad {
namespace {

struct ReportOptions {
    std::string file;
    OutputFlags output;
    bool this_run = false;
    std::optional<std::int64_t> job_id;
};

ExitCode report_stored_result(const ReportOptions& options, Console& console) {
    check_output_flags(options.output);
    if (options.job_id && (!options.this_run || *options.job_id <= 0)) {
        throw bad_input("--job-id takes an id above 0, and goes with --this-run");
    }
    const json::value document = parse_json(read_text_file(options.file, k_max_result_bytes), options.file,
                                            ErrorKind::bad_input, JsonDialect::typed);
    if (document.is_array()) {
        throw bad_input(options.file + " is a list, such as records are, and not a result",
                        "give a result.json or what `run --json` printed; `kernelpad compare` reads records");
    }
    Result result = result_from_json(document, options.file, ErrorKind::bad_input);
    if (options.this_run) {
        result.workflow_run = workflow_run_from_environment();
        result.workflow_run->job_id = options.job_id;
    }
    return deliver_result(result, options.output, console);
}

}  // namespace

Action verbs::report(Flags& flags) {
    const auto options = std::make_shared<ReportOptions>();
    flags.argument("RESULT", options->file, "A result.json, or what `run --json` printed");
    add_output_flags(flags, options->output);
    flags.flag("--this-run", options->this_run, "The workflow run that calls this command measured the result");
    flags.option("--job-id", "ID", options->job_id, "That run's job, which no variable names");
    flags.examples({"kernelpad report result.json --format markdown >> \"$GITHUB_STEP_SUMMARY\""});
    return [options](Console& console) { return report_stored_result(*options, console); };
}

}  // namespace kernelpad
