#include "runner/toolchain/resources.hpp"

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_ptxas_info = "ptxas info    : ";
constexpr std::string_view k_hip_remark_tag = " [-Rpass-analysis=kernel-resource-usage]";
constexpr std::uint64_t k_vector_register_bytes = 4;

std::string_view text_between(std::string_view text, std::string_view open, std::string_view close) {
    const std::size_t start = text.find(open);
    text = start == std::string_view::npos ? "" : text.substr(start + open.size());
    return text.substr(0, text.find(close));
}

// Returns 14 for "Used 14 registers" and " registers".
std::uint64_t number_before(std::string_view line, std::string_view unit) {
    const std::size_t end = line.find(unit);
    const std::string_view start = line.substr(0, end == std::string_view::npos ? 0 : end);
    return parse_number<std::uint64_t>(start.substr(start.rfind(' ') + 1)).value_or(0);
}

bool is_ptxas_frame(std::string_view line) {
    return line.starts_with(' ') && contains(line, " bytes stack frame, ");
}

void read_ptxas_line(std::string_view line, std::vector<KernelResources>& kernels) {
    if (contains(line, "Compiling entry function '")) {
        kernels.push_back({.name = std::string(text_between(line, "'", "'"))});
    } else if (!kernels.empty() && is_ptxas_frame(line)) {
        // The functions that a kernel calls follow it, and their spills are its spills.
        kernels.back().spills += number_before(line, " bytes spill stores");
        kernels.back().stack_bytes = kernels.back().stack_bytes.value_or(number_before(line, " bytes stack frame"));
    } else if (!kernels.empty() && contains(line, ": Used ")) {
        kernels.back().registers = number_before(line, " registers");
        kernels.back().shared_bytes = number_before(line, " bytes smem");
        if (contains(line, " bytes cumulative stack size")) {
            kernels.back().stack_bytes = number_before(line, " bytes cumulative stack size");
        }
    }
}

void read_hip_remark(std::string_view line, std::vector<KernelResources>& kernels) {
    const std::string_view remark = trim(text_between(line, "remark: ", k_hip_remark_tag));
    const std::string_view key = remark.substr(0, remark.find(':'));
    const std::string_view value = text_between(remark, ": ", "\n");
    const std::uint64_t number = parse_number<std::uint64_t>(value).value_or(0);
    if (key == "Function Name") {
        kernels.push_back({.name = std::string(value)});
    } else if (kernels.empty()) {
        return;
    } else if (key == "VGPRs" || key == "AGPRs") {
        kernels.back().registers += number;
    } else if (key == "VGPRs Spill") {
        kernels.back().spills = number * k_vector_register_bytes;
    } else if (key.starts_with("ScratchSize")) {
        kernels.back().stack_bytes = number;
    } else if (key.starts_with("LDS Size")) {
        kernels.back().shared_bytes = number;
    }
}

bool is_caret_line(std::string_view line) {
    return contains(line, "^") && line.find_first_not_of(" |^~") == std::string_view::npos;
}

}  // namespace

std::vector<KernelResources> parse_kernel_resources(std::string_view diagnostics) {
    std::vector<KernelResources> kernels;
    for (const std::string_view line : split_lines(diagnostics)) {
        if (line.ends_with(k_hip_remark_tag)) {
            read_hip_remark(line, kernels);
        } else if (line.starts_with(k_ptxas_info) || is_ptxas_frame(line)) {
            read_ptxas_line(line, kernels);
        }
    }
    return kernels;
}

std::string without_resource_reports(std::string_view diagnostics) {
    const std::vector<std::string_view> lines = split_lines(diagnostics);
    std::vector<std::string_view> kept;
    for (std::size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].ends_with(k_hip_remark_tag)) {
            // clang puts the chain of includes before a remark, and a source line with a caret after it.
            while (!kept.empty() && kept.back().starts_with("In file included from ")) {
                kept.pop_back();
            }
            i += i + 2 < lines.size() && is_caret_line(lines[i + 2]) ? 2 : 0;
        } else if (!lines[i].starts_with(k_ptxas_info) && !is_ptxas_frame(lines[i])) {
            kept.push_back(lines[i]);
        }
    }
    std::string text;
    for (const std::string_view line : kept) {
        text.append(line).append("\n");
    }
    return text;
}

}  // namespace kernelpad
