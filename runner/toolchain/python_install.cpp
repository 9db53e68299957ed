#include "runner/toolchain/python_install.hpp"

#include <algorithm>

#include "common/embedded.hpp"
#include "common/fields.hpp"
#include "common/process.hpp"
#include "common/text.hpp"
#include "common/utf8.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> python_scripts();

std::string_view python_script(std::string_view name) {
    return std::ranges::find(python_scripts(), name, &EmbeddedFile::name)->bytes;
}

std::optional<PythonInstall> find_python() {
    const std::optional<ToolOutput> output =
        run_tool({.argv = {"python3", "-c", std::string(python_script("probe.py"))}}, std::chrono::seconds(60));
    if (!output) {
        return std::nullopt;
    }
    const std::vector<std::string_view> lines = split_lines(output->out);
    if (output->exit_code != 0 || lines.empty()) {
        throw failure("the python3 on PATH does not work: " + printable_line(trim(output->err), 300));
    }
    const json::value value = parse_json(lines.back(), "python3's description of itself");
    const Fields fields(value, "python3");
    const auto paths = [&](const char* key) {
        const auto names = fields.get<std::vector<std::string>>(key);
        return std::vector<fs::path>(names.begin(), names.end());
    };
    return PythonInstall{.executable = fields.text("executable"),
                         .version = fields.text("version"),
                         .prefixes = paths("prefixes"),
                         .module_path = paths("module_path"),
                         .user_base = fields.text("user_base"),
                         .torch_version = fields.text("torch")};
}

}  // namespace kernelpad
