#include "runner/eval/stage_cause.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <tuple>

#include <fmt/format.h>

#include "common/job/summary.hpp"
#include "common/text/text.hpp"
#include "runner/eval/native_stack.hpp"
#include "runner/eval/stage_verdict.hpp"
#include "runner/toolchain/build_cause.hpp"

namespace kernelpad {
namespace {

constexpr int k_exit_device_failed = 110;
constexpr std::size_t k_frames_shown = 12;
// Looking a stack up starts a sandbox.
constexpr std::size_t k_max_native_stacks = 4;

constexpr std::array k_signals_of_bad_code{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
// The C and C++ libraries say why they abort.
constexpr std::array k_last_words{
    "what():",         "terminate called",   "Assertion",          "free():", "malloc():", "corrupted", "double free",
    "munmap_chunk():", "*** stack smashing", "*** buffer overflow"};
constexpr std::array k_device_faults{"illegal memory access", "misaligned address", "illegal address",
                                     "launch failure"};
constexpr std::array k_waiting_modules{"/threading.py", "/selectors.py", "/multiprocessing/", "/concurrent/futures/"};

std::string_view last_line_of(std::string_view text) {
    return split(trim(text), '\n').back();
}

// multiprocessing and PyTorch print the traceback of a worker that an exception has ended.
bool ended_a_worker(const Traceback& traceback) {
    const StackFrame& outermost = traceback.frames.front();
    return contains(outermost.file, "/multiprocessing/") &&
           (outermost.function == "_bootstrap" || outermost.function == "_wrap");
}

class CauseFinder {
public:
    CauseFinder(EvalResult& result, const EndedStage& ended)
        : m_result(result), m_run(*result.run), m_ended(ended), m_config(ended.context.config), m_files(m_config) {}

    void explain_wrong_answer() {
        EvalResult shown{.key = m_result.key, .run = RunResult{.result = m_run.result}};
        std::optional<CaseResult> failed = first_failed_case(shown);
        // Some harnesses report a benchmark that failed as a test.
        if (!failed) {
            shown.key = name_of(StageKind::test);
            failed = first_failed_case(shown);
        }
        if (!failed) {
            return;
        }
        // A harness may also catch the submission's exception, and fail the case with its traceback.
        if (const std::vector<Traceback> tracebacks = find_tracebacks(failed->message); !tracebacks.empty()) {
            failed->message = describe_exception(m_files, tracebacks);
        }
        m_result.reason = describe_failed_case(shown, *failed);
    }

    void explain_hang() {
        const Stack stack = telling_stack(m_ended.stacks);
        if (const std::string death = m_files.reaches_submission(stack) ? "" : find_dead_worker(); !death.empty()) {
            m_result.reason += ", after a worker had ended with " + death;
            return;
        }
        // A kernel that never ends holds the host up only where that waits for it.
        const bool waits_for_gpu = std::ranges::any_of(stack, [](const StackFrame& frame) {
            return frame.function == "synchronize" || contains(frame.function, "Synchronize");
        });
        m_result.reason += at_place(m_files.place_of(stack));
        m_result.reason += waits_for_gpu && !is_on_cpu() ? ", waiting for the GPU" : "";
        show_stack("where the time ran out", stack);
    }

    void explain_signal(int signal) {
        std::string err = m_ended.err;
        Stack stack;
        if (is_native()) {
            stack = telling_stack(err);
            take_stack_offsets(err);
            show_stack("where it crashed", stack);
        } else {
            stack = crashed_python_thread();
        }
        m_result.reason += at_place(m_files.place_of(stack));
        // The libraries speak before Python prints its stacks.
        const std::string_view words = last_line_of(std::string_view(err).substr(0, err.rfind("Fatal Python error")));
        if (signal == SIGABRT && contains_any(words, k_last_words)) {
            m_result.reason += ": " + m_files.quote(words);
        }
        // A spoilt heap is noticed long after the write that spoilt it.
        const bool has_place = m_files.reaches_submission(stack) && (signal != SIGABRT || contains(words, "what():"));
        if (is_native() && !has_place && std::ranges::count(k_signals_of_bad_code, signal) > 0) {
            point_to_sanitizer();
        }
    }

    void explain_exit(int code) {
        const std::string_view last_words = last_line_of(m_ended.err);
        if (const std::string cause = is_native() ? find_sanitizer_report() : find_exception(code); !cause.empty()) {
            m_result.reason = fmt::format("{}; {}", cause, whereabouts(m_ended.stage, m_run.result));
        } else if (!last_words.empty() && (code == k_exit_device_failed || is_about_pool_worker(last_words))) {
            m_result.reason += ": " + m_files.quote(replace_all(last_words, "kernelpad: ", ""));
        } else if (const std::string death = find_dead_worker(); !death.empty()) {
            m_result.reason += ", after a worker had ended with " + death;
        } else if (!last_words.empty() && find_tracebacks(m_ended.err).empty()) {
            // Code that checks for errors prints one and exits. After a traceback, the line may be a logged exception.
            m_result.reason += "; stderr ends with: " + m_files.quote(last_words);
        }
        if (contains_any(m_result.reason, k_device_faults)) {
            point_to_sanitizer();
        }
    }

private:
    [[nodiscard]] bool is_native() const { return row_of(m_config.lang).is_compiled; }
    [[nodiscard]] bool is_on_cpu() const { return m_ended.context.gpus.devices.empty(); }

    // The hook that ends a harness with its pool's worker says so.
    [[nodiscard]] static bool is_about_pool_worker(std::string_view line) {
        return line.starts_with("kernelpad: a pool worker");
    }

    // Picks the thread that tells most: one that runs the submission, and does not merely wait for another.
    [[nodiscard]] Stack telling_stack(std::string dump) const {
        std::vector<Stack> stacks = is_native() ? std::vector<Stack>() : find_thread_stacks(dump);
        // A build that has no compilation stands in for the submission, and nobody asks where it failed.
        for (const std::vector<std::string>& offsets : take_stack_offsets(dump)) {
            if (is_native() && m_ended.build.compilation && stacks.size() < k_max_native_stacks) {
                stacks.push_back(resolve_stack(m_ended.context, m_ended.build, offsets));
            }
        }
        const auto rank = [this](const Stack& stack) {
            const auto is_of_task = [this](const StackFrame& frame) {
                return m_files.is_of_job(frame.file) && !m_files.is_submission(frame.file);
            };
            const bool is_of_job = m_files.reaches_submission(stack) || std::ranges::any_of(stack, is_of_task);
            return std::tuple(m_files.reaches_submission(stack),
                              is_of_job && !contains_any(stack.back().file, k_waiting_modules),
                              std::ranges::any_of(stack, is_of_task));
        };
        const auto best = std::ranges::max_element(stacks, {}, rank);
        return best == stacks.end() ? Stack() : *best;
    }

    [[nodiscard]] Stack crashed_python_thread() const {
        const std::string& err = m_ended.err;
        const std::string dump = err.substr(std::min(err.rfind("Fatal Python error"), err.size()));
        // If a library's own thread crashed, Python knows no current thread.
        const std::vector<Stack> current =
            find_thread_stacks(dump.substr(std::min(dump.find("Current thread"), dump.size())));
        return !current.empty() && m_files.reaches_submission(current.front()) ? current.front() : telling_stack(dump);
    }

    [[nodiscard]] std::string find_exception(int code) const {
        const std::string& err = m_ended.err;
        const std::vector<Traceback> tracebacks = find_tracebacks(err);
        if (tracebacks.empty() || is_about_pool_worker(last_line_of(err))) {
            return {};
        }
        std::optional<std::size_t> last = code == 1 ? find_uncaught(tracebacks, m_config.main) : std::nullopt;
        // A harness may catch the submission's exception only to print it and give up.
        if (const Stack& frames = tracebacks.back().frames; !last && m_files.is_of_job(frames.front().file) &&
                                                            !m_files.is_submission(frames.front().file) &&
                                                            m_files.reaches_submission(frames)) {
            last = tracebacks.size() - 1;
        }
        if (!last) {
            return {};
        }
        const std::string cause = describe_exception(m_files, std::span(tracebacks).first(*last + 1), m_run.out);
        // A harness whose worker has died may only notice that a pipe is closed.
        const std::string death = m_files.reaches_submission(tracebacks[*last].frames) ? "" : find_dead_worker();
        return death.empty() ? cause : death;
    }

    // Describes the end of a worker in the submission, or gives "".
    [[nodiscard]] std::string find_dead_worker() const {
        const std::vector<Traceback> tracebacks = find_tracebacks(m_ended.err);
        for (std::size_t index = 0; index < tracebacks.size(); ++index) {
            if (ended_a_worker(tracebacks[index]) && m_files.reaches_submission(tracebacks[index].frames)) {
                return describe_exception(m_files, std::span(tracebacks).first(index + 1), m_run.out);
            }
        }
        const Stack crashed = is_native() ? Stack() : crashed_python_thread();
        return m_files.reaches_submission(crashed) ? "a fatal signal" + at_place(m_files.place_of(crashed)) : "";
    }

    [[nodiscard]] std::string find_sanitizer_report() const {
        const std::string_view err = m_ended.err;
        using Tool = std::pair<std::string_view, std::string_view>;
        for (const auto& [name, mark] : {Tool{"ASan", "ERROR: AddressSanitizer: "}, Tool{"UBSan", "runtime error: "}}) {
            const std::size_t start = m_config.sanitize ? err.find(mark) : std::string_view::npos;
            if (start != std::string_view::npos) {
                const std::string_view finding = first_line(err.substr(start + mark.size()));
                // UBSan puts the place before its words, and ASan in the stack that follows.
                const std::string_view report = err.substr(err.rfind('\n', start) + 1);
                const std::size_t addresses =
                    std::min(finding.find(" on address"), finding.find(" on unknown address"));
                return fmt::format("{} found {}{}", name, m_files.quote(finding.substr(0, addresses)),
                                   at_place(m_files.find_place(report)));
            }
        }
        return {};
    }

    void point_to_sanitizer() {
        if (!m_config.sanitize && (m_config.lang == Lang::cpp || required_runtime(m_config) == Runtime::cuda)) {
            m_result.reason += "; to look for the line at fault, run the tests with --sanitize";
        }
    }

    // stderr stays within kernelbot's limit, so a stream that is full gets no stack.
    void show_stack(std::string_view title, const Stack& stack) {
        std::string text = fmt::format("{}kernelpad: {}, innermost call first:\n",
                                       m_run.err.empty() || m_run.err.ends_with('\n') ? "" : "\n", title);
        std::size_t shown = 0;
        for (auto frame = stack.rbegin(); frame != stack.rend() && shown < k_frames_shown; ++frame) {
            // Of a library's frames only the innermost is of interest.
            if (frame->line > 0 && (shown == 0 || m_files.is_of_job(frame->file))) {
                text += fmt::format("  {}\n", m_files.describe(*frame));
                ++shown;
            }
        }
        if (shown > 0 && m_run.err.size() + text.size() <= k_output_excerpt_bytes) {
            m_run.err += text;
        }
    }

    EvalResult& m_result;
    RunResult& m_run;
    const EndedStage& m_ended;
    const Config& m_config;
    JobFiles m_files;
};

}  // namespace

void add_cause(EvalResult& result, const EndedStage& ended) {
    if (result.verdict == Verdict::passed) {
        return;
    }
    take_stack_offsets(result.run->err);
    CauseFinder finder(result, ended);
    const Ending& ending = ended.ending;
    if (result.verdict == Verdict::wrong_answer) {
        finder.explain_wrong_answer();
    } else if (result.verdict == Verdict::timed_out) {
        finder.explain_hang();
    } else if (const auto* signalled = std::get_if<Signalled>(&ending);
               signalled != nullptr && result.verdict == Verdict::crashed) {
        finder.explain_signal(signalled->signal);
    } else if (const auto* exited = std::get_if<Exited>(&ending);
               exited != nullptr && result.verdict == Verdict::crashed) {
        finder.explain_exit(exited->code);
    }
}

}  // namespace kernelpad
