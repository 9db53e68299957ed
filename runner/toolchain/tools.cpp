#include "runner/toolchain/tools.hpp"

#include <algorithm>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::seconds k_version_timeout{60};

}  // namespace

std::optional<fs::path> locate_tool(std::string_view name) {
    std::optional<fs::path> program = find_program(name);
    for (const std::string& prefix :
         {get_env("CUDA_HOME").value_or("/usr/local/cuda"), get_env("ROCM_PATH").value_or("/opt/rocm")}) {
        program = program ? program : find_program((fs::path(prefix) / "bin" / name).native());
    }
    return program;
}

std::string Tool::version() const {
    // This takes the first of the words with the most dots: nvcc says "release 13.0, V13.0.88". One that goes on with a
    // dash is the second choice: g++ says "(Debian 12.2.0-14) 12.2.0", but hipcc only "5.2.21153-0".
    std::string_view best;
    std::ptrdiff_t best_rank = 1;
    for (const std::string_view line : split_lines(version_text)) {
        for (std::string_view word : split(line, ' ')) {
            word.remove_prefix(word.starts_with('V') ? 1 : 0);
            const std::string_view number = word.substr(0, word.find_first_not_of("0123456789."));
            const std::ptrdiff_t rank = 2 * std::ranges::count(number, '.') + (number == word ? 1 : 0);
            if (rank > best_rank) {
                best = number;
                best_rank = rank;
            }
        }
        if (!best.empty()) {
            break;
        }
    }
    return std::string(best);
}

std::optional<Tool> find_tool(std::string_view name) {
    const std::optional<fs::path> program = locate_tool(name);
    if (!program) {
        return std::nullopt;
    }
    Command command{.argv = {fs::absolute(*program), "--version"}, .environment = current_environment()};
    if (name == "hipcc") {
        // Without these hipcc looks for a GPU, even to print its version.
        command.argv.emplace_back("--offload-arch=gfx90a");
        (*command.environment)["HIP_PLATFORM"] = "amd";
    }
    const std::optional<ToolOutput> output = run_tool(command, k_version_timeout);
    return Tool{.program = command.argv.front(), .version_text = output ? clean_utf8(output->out) : ""};
}

}  // namespace kernelpad
