#include "runner/toolchain/torch_headers.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/base/process.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/cache_key.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_torch_header_text = "#include <torch/extension.h>\n";
constexpr const char* k_compile_log = ".kernelpad-compiles";
constexpr std::uint64_t k_max_compile_log_bytes = 256 * k_kib;
constexpr std::size_t k_max_header_flags = 64;
constexpr std::size_t k_max_header_flag_bytes = 1024;
constexpr std::size_t k_max_flag_sets = 4;

// Two headers fill most of a cache of the default size.
constexpr std::size_t k_max_headers = 2;
// A second miss shows that the cache outlives a job.
constexpr std::uint64_t k_misses_before_making = 2;

// clang-format off
// What PyTorch passes, and what submissions commonly add. None names a file or a program.
constexpr std::array k_header_flags{
    "-fPIC", "-std=c++17", "-std=c++20", "-std=c++23", "-O0", "-O1", "-O2", "-O3", "-Ofast",
    "-ffast-math", "-funroll-loops", "-fopenmp", "-march=native", "-mavx2", "-mfma",
    "-DNDEBUG", "-DTORCH_API_INCLUDE_EXTENSION_H", "-D_GLIBCXX_USE_CXX11_ABI=0", "-D_GLIBCXX_USE_CXX11_ABI=1",
    "-DPYBIND11_COMPILER_TYPE=\"_gcc\"", "-DPYBIND11_STDLIB=\"_libstdcpp\"",
    "-DPYBIND11_BUILD_ABI=\"_cxxabi1011\"", "-DPYBIND11_BUILD_ABI=\"_cxxabi1016\"",
    "-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1", "-DHIPBLAS_V2",
};
// clang-format on

// These variables change which headers are found, and GCC would not notice.
constexpr std::array k_include_variables{"CPATH", "CPLUS_INCLUDE_PATH"};

std::string sandbox_variable(const Sandbox& sandbox, const std::string& name) {
    const auto variable = sandbox.environment().find(name);
    return variable == sandbox.environment().end() ? "" : variable->second;
}

// Returns "" unless the flag is -I or -isystem.
std::string_view folder_named_by(std::string_view flag) {
    for (const std::string_view option : {"-I", "-isystem"}) {
        if (flag.starts_with(option)) {
            return flag.substr(option.size());
        }
    }
    return {};
}

json::array flags_json(const TorchHeaders::Flags& flags) {
    json::array array(flags.begin(), flags.end());
    return array;
}

}  // namespace

bool may_build_extension(const Config& config) {
    return std::ranges::any_of(config.sources,
                               [](const SourceFile& file) { return contains(file.text, "cpp_extension"); });
}

std::optional<TorchHeaders> TorchHeaders::for_job(const BuildContext& context, const PythonInstall& python) {
    return may_build_extension(context.config) ? for_machine(context, python) : std::nullopt;
}

std::optional<TorchHeaders> TorchHeaders::for_machine(const BuildContext& context, const PythonInstall& python) {
    if (context.settings.cache_bytes == 0) {
        return std::nullopt;
    }
    // PyTorch will find the same compiler, since the interpreter's folder comes first on the sandbox's PATH.
    const std::string chosen = sandbox_variable(context.sandbox, "CXX");
    const std::string name = chosen.empty() ? "c++" : chosen;
    std::optional<Tool> compiler =
        find_tool(find_program((python.executable.parent_path() / name).native()).value_or(name).native());
    if (!compiler || !contains(compiler->version_text, "Free Software Foundation")) {
        return std::nullopt;
    }
    return TorchHeaders(context, python, *std::move(compiler));
}

TorchHeaders::TorchHeaders(const BuildContext& context, const PythonInstall& python, Tool compiler)
    : m_context(context),
      m_python(python),
      m_compiler(std::move(compiler)),
      m_folder(context.sandbox.job_folder() / "torch"),
      m_cache(context.cache(m_folder)),
      m_command{.argv = {m_compiler.program},
                .read_only = python.module_path,
                .prefixes = python.prefixes,
                .timeout = context.settings.build_timeout} {}

void TorchHeaders::add_wrappers_to(HarnessProgram& program) {
    json::array headers;
    const Sandbox& sandbox = m_context.sandbox;
    for (const FlagSet& flag_set : read_flag_sets()) {
        // Extensions that include this file are cached, so its name and its time must be the same in later jobs.
        write_file(header_for(flag_set.flags), k_torch_header_text);
        fs::last_write_time(header_for(flag_set.flags), k_time_of_sources);
        headers.push_back(json::object{{"flags", flags_json(flag_set.flags)},
                                       {"path", sandbox.short_name(header_for(flag_set.flags)).native()}});
    }

    json::object variables;
    for (const char* name : k_include_variables) {
        variables[name] = sandbox_variable(m_context.sandbox, name);
    }
    write_file(m_folder / "plan.json",
               write_json(json::object{{"compiler", m_compiler.program.native()},
                                       {"variables", variables},
                                       {"headers", headers},
                                       {"log", (Box::home_of(program.box_path()) / k_compile_log).native()}}));
    write_file(m_folder / "compiler.py", python_script("compiler.py"));
    const fs::path wrapper = m_folder / "bin" / m_compiler.program.filename();
    const std::vector<std::string> script{m_python.executable, "-I", "-S", m_folder / "compiler.py"};
    write_file(wrapper, fmt::format("#!/bin/sh\nexec {} \"$@\"\n", shell_join(script)));
    fs::permissions(wrapper, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);

    write_file(m_folder / "nvcc.py", python_script("nvcc.py"));
    // PyTorch for ROCm would run this command in place of hipcc. An operator's own, such as one with ccache, stays.
    if (!m_python.torch_uses_hip && !sandbox.environment().contains("PYTORCH_NVCC")) {
        const std::vector<std::string> nvcc{m_python.executable, "-I", "-S", sandbox.short_name(m_folder / "nvcc.py")};
        program.command.environment["PYTORCH_NVCC"] = shell_join(nvcc);
    }

    program.command.read_only.push_back(m_folder);
    program.command.short_named.push_back(m_folder);
    merge_variables(program.command.environment, {{"PATH", sandbox.short_name(wrapper.parent_path())}});
    if (m_context.sandbox.environment().contains("CXX")) {
        program.command.environment["CXX"] = sandbox.short_name(wrapper);
    }
}

void TorchHeaders::fetch() {
    for (FlagSet& flag_set : read_flag_sets()) {
        if (auto hit = m_cache.fetch_large(key_of(flag_set.flags), header_for(flag_set.flags).native() + ".gch")) {
            m_inputs.merge(hit->inputs);
            m_fetched.push_back(std::move(flag_set.flags));
        }
    }
    log_progress(fmt::format("precompiled torch headers: {} from the cache", m_fetched.size()));
}

bool TorchHeaders::learn_from(const Box& box) try {
    const std::optional<Flags> flags = first_logged(box);
    if (!flags) {
        return false;
    }
    std::vector<FlagSet> flag_sets = read_flag_sets();
    const auto known = std::ranges::find(flag_sets, *flags, &FlagSet::flags);
    FlagSet flag_set = known == flag_sets.end() ? FlagSet{*flags} : *known;
    std::erase_if(flag_sets, [&](const FlagSet& other) { return other.flags == *flags; });
    const bool missed = std::ranges::find(m_fetched, *flags) == m_fetched.end();
    flag_set.misses += missed ? 1 : 0;
    flag_sets.push_back(flag_set);
    write_flag_sets(flag_sets);
    return missed && flag_set.misses >= k_misses_before_making && m_cache.admits(flag_set.bytes);
} catch (const std::runtime_error& error) {
    // Only later jobs would gain, so this one goes on.
    log_progress("torch headers are not precompiled: " + printable_line(error.what()));
    return false;
}

void TorchHeaders::make_missing() {
    fs::create_directories(m_folder);
    fetch();
    std::vector<FlagSet> flag_sets = read_flag_sets();
    for (FlagSet& flag_set :
         std::span(flag_sets).last(std::min(flag_sets.size(), k_max_headers)) | std::views::reverse) {
        if (std::ranges::count(m_fetched, flag_set.flags) == 0 && m_cache.admits(flag_set.bytes)) {
            log_progress("precompiling torch headers");
            flag_set.bytes = make_header(flag_set.flags);
            flag_set.misses = 0;
            write_flag_sets(flag_sets);
        }
    }
}

fs::path TorchHeaders::header_for(const Flags& flags) const {
    return m_folder / fmt::format("extension-{:.16}.h", key_of(flags));
}

// The flag set that was used last comes last.
std::vector<TorchHeaders::FlagSet> TorchHeaders::read_flag_sets() const try {
    const json::value value = parse_json(m_cache.read_note(key_of({}) + ".demands"), "the list of flag sets");
    std::vector<FlagSet> flag_sets;
    for (const Fields& flag_set : Fields(value, "note").objects("demands")) {
        flag_sets.push_back({flag_set.get<Flags>("flags"), flag_set.get<std::uint64_t>("misses"),
                             flag_set.get<std::uint64_t>("bytes")});
    }
    return flag_sets;
} catch (const Error&) {
    return {};
}

void TorchHeaders::write_flag_sets(const std::vector<FlagSet>& flag_sets) const {
    json::array latest;
    for (const FlagSet& flag_set : std::span(flag_sets).last(std::min(flag_sets.size(), k_max_flag_sets))) {
        latest.push_back(json::object{
            {"flags", flags_json(flag_set.flags)}, {"misses", flag_set.misses}, {"bytes", flag_set.bytes}});
    }
    m_cache.write_note(key_of({}) + ".demands", write_json(json::object{{"demands", latest}}));
}

// Returns the flags of the first compiler run, if a header may be made with them.
std::optional<TorchHeaders::Flags> TorchHeaders::first_logged(const Box& box) const {
    if (!is_plain_file(box.home() / k_compile_log)) {
        return std::nullopt;
    }
    const std::string log = read_file(box.home() / k_compile_log, k_max_compile_log_bytes);
    const json::value line = parse_json(first_line(log), "the compiler's log");
    Flags flags;
    for (std::string& flag : Fields(line, "log").get<Flags>("flags")) {
        const bool is_plain = flag.size() <= k_max_header_flag_bytes && printable_line(flag) == flag;
        if (std::ranges::find(k_header_flags, flag) != k_header_flags.end() ||
            (is_plain && is_folder_of_machine(folder_named_by(flag)))) {
            flags.push_back(std::move(flag));
        } else if (!flag.starts_with("-D")) {
            return std::nullopt;
        }
    }
    return flags.size() <= k_max_header_flags ? std::optional(flags) : std::nullopt;
}

// Whether the folder holds the same files in every sandbox. PyTorch also names folders that do not exist.
bool TorchHeaders::is_folder_of_machine(fs::path folder) const {
    for (std::error_code missing; folder.has_relative_path() && !fs::exists(folder, missing);) {
        folder = folder.parent_path();
    }
    return m_context.sandbox.view_for(m_command).shows(folder);
}

// Returns the header's size, whether or not the cache takes it.
std::uint64_t TorchHeaders::make_header(const Flags& flags) const {
    const Box box(m_context.sandbox.job_folder() / "precompile");
    write_file(box.work() / "extension.h", k_torch_header_text);
    ConfinedCommand command = m_command;
    command.argv.insert(command.argv.end(), flags.begin(), flags.end());
    command.argv.insert(command.argv.end(), {"-x", "c++-header", "extension.h"});
    const auto [outcome, inputs] = run_compiler(m_context.sandbox, box, command, m_folder);

    const fs::path product = box.work() / "extension.h.gch";
    if (!exited_cleanly(outcome.ending) || !is_plain_file(product)) {
        throw failure("the compiler " + describe_ending(outcome.ending));
    }
    if (inputs) {
        m_cache.store_large(key_of(flags), product, *inputs);
    }
    return fs::file_size(product);
}

std::string TorchHeaders::key_of(const Flags& flags) const {
    CacheKey key(m_compiler, m_context.sandbox, m_command);
    key.add(m_python.executable.native());
    key.add(m_python.torch_version);
    for (const std::string& flag : flags) {
        key.add(flag);
    }
    return key.hex();
}

}  // namespace kernelpad
