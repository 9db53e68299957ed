#include "runner/toolchain/stand_in.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runner/toolchain/missing_symbols.hpp"

namespace kernelpad {

std::set<std::string> submission_symbols(const BuildContext& context, const Build& build) {
    if (!build.link_alone) {
        return {};
    }
    return undefined_symbols(
        build.link_alone({"-Xlinker", "--no-demangle"}, context.sandbox.job_folder() / "harness-alone.out"));
}

std::optional<HarnessProgram> link_with_stand_in(const BuildContext& context, const Build& build,
                                                 const std::string& folder_name, const std::set<std::string>& symbols,
                                                 std::string_view replacement) {
    const fs::path& job = context.sandbox.job_folder();
    HarnessProgram program = build.starter->program();
    std::erase_if(program.command.read_only, [&](const fs::path& path) { return is_within(path, job); });
    program.files = job / folder_name / "program";
    program.start = job / folder_name / "start";
    program.command.read_only.push_back(program.files);

    std::vector<std::string> flags;
    for (const std::string& symbol : symbols) {
        flags.insert(flags.end(), {"-Xlinker", fmt::format("--defsym={}={}", symbol, replacement)});
    }
    fs::create_directories(program.files);
    if (!build.link_alone(flags, program.files / "eval.out").empty()) {
        return std::nullopt;
    }
    context.sandbox.copy_private_folders(program.command, Box::copies_of(program.start));
    return program;
}

}  // namespace kernelpad
