#include "runner/eval/native_stack.hpp"

#include <algorithm>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "common/trace/summary.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::seconds k_resolve_timeout{10};
constexpr std::size_t k_resolved_stack_bytes = std::size_t{256} * 1024;
constexpr std::size_t k_max_stack_offsets = 64;

bool is_offset(std::string_view word) {
    return word.size() == 16 && word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// addr2line gives the place as "k.cpp:7 (discriminator 2)", with question marks for what it does not know.
StackFrame parse_resolved_frame(std::string_view function, std::string_view place) {
    const std::size_t colon = std::min(place.rfind(':'), place.size());
    const std::string_view number = split(place.substr(std::min(colon + 1, place.size())), ' ').front();
    return {.file = std::string(place.substr(0, colon)),
            .line = parse_number<std::size_t>(number).value_or(0),
            .function = function == "??" ? "" : tracing::short_kernel_name(function)};
}

}  // namespace

std::vector<std::vector<std::string>> take_stack_offsets(std::string& text) {
    constexpr std::string_view line_start = "kernelpad: stack";
    std::vector<std::vector<std::string>> stacks;
    for (std::size_t start = 0; (start = text.find(line_start, start)) != std::string::npos;) {
        const std::string_view line = first_line(std::string_view(text).substr(start));
        std::vector<std::string>& offsets = stacks.emplace_back();
        for (const std::string_view word : split(line, ' ')) {
            if (is_offset(word) && offsets.size() < k_max_stack_offsets) {
                offsets.emplace_back(word);
            }
        }
        text.erase(start, line.size() + 1);
    }
    return stacks;
}

Stack resolve_stack(const BuildContext& context, const Build& build, const std::vector<std::string>& offsets) try {
    const std::optional<fs::path> tool = find_program("addr2line");
    if (!tool || offsets.empty()) {
        return {};
    }
    const HarnessProgram& program = build.starter->program();
    const fs::path executable = program.files / fs::path(program.command.argv.front()).filename();
    ConfinedCommand command{.argv = {*tool, "--functions", "--demangle", "--inlines", "-e", executable},
                            .read_only = {program.files},
                            .timeout = k_resolve_timeout,
                            .output_bytes = k_resolved_stack_bytes};
    command.argv.insert(command.argv.end(), offsets.begin(), offsets.end());
    // This runs in the sandbox, because the submission has shaped the file that it reads.
    const Box box(context.sandbox.job_folder() / "addr2line");
    const ConfinedOutcome outcome = context.sandbox.run(box, command);

    const std::vector<std::string_view> lines = split_lines(outcome.out);
    Stack stack;
    for (std::size_t index = 0; index + 1 < lines.size(); index += 2) {
        stack.push_back(parse_resolved_frame(lines[index], lines[index + 1]));
    }
    std::ranges::reverse(stack);
    return stack;
} catch (const std::exception&) {
    // The stage's verdict stands without its place.
    return {};
}

}  // namespace kernelpad
