#include "runner/toolchain/python_install.hpp"

#include <algorithm>

#include "common/base/embedded.hpp"
#include "common/base/error.hpp"
#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> toolchain_scripts();

std::string_view python_script(std::string_view name) {
    return std::ranges::find(toolchain_scripts(), name, &EmbeddedFile::name)->bytes;
}

std::optional<PythonInstall> find_python() {
    const std::optional<ToolOutput> output =
        run_tool({.argv = {"python3", "-c", std::string(python_script("probe.py"))}}, std::chrono::seconds(60));
    if (!output) {
        return std::nullopt;
    }
    const auto paths = [&](std::string_view name) {
        std::vector<fs::path> values;
        for (const std::string_view fact : split(output->out, '\0')) {
            if (fact.starts_with(name) && fact.substr(name.size()).starts_with('=')) {
                values.emplace_back(fact.substr(name.size() + 1));
            }
        }
        return values;
    };
    const auto text = [&](std::string_view name) {
        const std::vector<fs::path> values = paths(name);
        return values.empty() ? std::string() : values.front().native();
    };
    if (output->exit_code != 0 || text("executable").empty()) {
        throw failure("the python3 on PATH does not work: " + printable_line(trim(output->err), 300));
    }
    PythonInstall python{.executable = text("executable"),
                         .version = text("version"),
                         .prefixes = paths("prefix"),
                         .module_path = paths("module_path"),
                         .user_base = text("user_base"),
                         .torch_version = clean_utf8(text("torch")),
                         .torch_uses_hip = !text("torch_hip").empty()};
    for (const fs::path& folder : paths("self_writing")) {
        python.self_writing_packages[folder.filename()] = folder;
    }
    std::ranges::copy(paths("heavy"), std::back_inserter(python.heavy_packages));
    return python;
}

}  // namespace kernelpad
