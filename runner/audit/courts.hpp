#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <variant>

#include "runner/audit/court.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

// What a court needs of the job, once its ranked stage has passed.
struct Proceedings {
    const Build* build = nullptr;
    // For any one sitting. The submission has no say in it, or it could make the controls run out of time.
    std::chrono::seconds limit{};
    // For the submission's own part in one, by how long the job took.
    std::chrono::seconds patience{};
    // Runs the ranked stage on that case alone.
    std::function<std::optional<HarnessTime>(const Build&, const Case&)> rank;

    [[nodiscard]] std::chrono::seconds limit_for(const SittingOrder& order) const {
        return order.role == Role::submission ? std::min(limit, patience + (3 * order.idle_time)) : limit;
    }
};

// A court, or why the task can have none.
using CourtOrReason = std::variant<std::unique_ptr<Court>, std::string>;

// Call before the build, so that the referee does its imports meanwhile. `proceedings` is filled in later.
[[nodiscard]] CourtOrReason make_python_court(const BuildContext& context, const PythonInstall& python,
                                              const Proceedings& proceedings);
[[nodiscard]] CourtOrReason make_native_court(const BuildContext& context, const Proceedings& proceedings);

// A letter for each parameter of the function, as harness/kernelpad/audit.hpp reads them. Nothing if one has none.
[[nodiscard]] std::optional<std::string> parameter_letters(const std::string& mangled_name);

}  // namespace kernelpad
