#include "launcher/cli/result_output.hpp"

#include "common/base/environment.hpp"
#include "common/job/judge.hpp"
#include "launcher/cli/output_format.hpp"
#include "launcher/results/brief.hpp"
#include "launcher/results/record_files.hpp"
#include "launcher/results/reports.hpp"
#include "launcher/task/checkout.hpp"

namespace kernelpad {
namespace {

ExitCode exit_code_of(const Result& result) {
    if (was_not_carried_out(result.verdict)) {
        return ExitCode::not_carried_out;
    }
    return result.verdict == Verdict::passed && !result.fails_gate() ? ExitCode::passed : ExitCode::submission_failed;
}

}  // namespace

bool try_write_records(Result result, const OutputFlags& flags, Console& console) {
    try {
        if (flags.commit || !result.commit) {
            result.commit = find_commit({}, flags.commit);
        }
        if (const std::optional<fs::path> file = write_records(result, *flags.records)) {
            console.note("wrote records to " + file->string());
            console.note(result.commit
                             ? "they carry the commit " + result.commit->sha +
                                   (result.commit->is_dirty ? ", marked as dirty since the tree was edited" : "")
                             : "they carry no commit, as there is no git checkout here; --commit names one");
        } else {
            console.warning("wrote no records: they need a job that passed its benchmarks and is not private");
        }
        return true;
    } catch (const Error& error) {
        console.error(error);
        return false;
    }
}

void add_output_flags(Flags& flags, OutputFlags& target) {
    add_format_flag(flags, target.format);
    flags.brief_flag();
    flags.option("--records", "DIR", target.records, "Write benchmark records for dashboards into this folder");
}

void add_commit_flag(Flags& flags, OutputFlags& target) {
    flags.option("--commit", "REV", target.commit,
                 "The commit for the records; by default the job's, else this checkout's");
}

void check_output_flags(const OutputFlags& flags) {
    if (flags.commit) {
        std::ignore = find_commit({}, flags.commit);
    }
    std::ignore = parse_format(flags.format);
    if (flags.records) {
        check_records_folder(*flags.records);
    }
}

void hide_secrets_in_workflow(Result& result) {
    if (get_env("GITHUB_ACTIONS")) {
        result.private_failure.clear();
    }
}

ExitCode deliver_result(const Result& result, const OutputFlags& flags, Console& console, const JobLinks& links) {
    const bool records_failed = flags.records && !try_write_records(result, flags, console);
    if (console.wants_brief()) {
        json::object brief = brief_json(result);
        set_if_known(brief, "entry", links.entry);
        set_if_known(brief, "page_url", links.page_url);
        console.print_json(brief);
    } else if (console.wants_json()) {
        console.print_json(to_json(result));
    } else {
        Document report = describe_result(result);
        if (!links.page_url.empty()) {
            report.detail("page", links.page_url);
        }
        if (!links.entry.empty()) {
            report.detail("history", links.entry);
        }
        print_document(report, parse_format(flags.format), console);
    }
    return records_failed ? ExitCode::not_carried_out : exit_code_of(result);
}

}  // namespace kernelpad
