#include "runner/audit/backend.hpp"

namespace kernelpad {

std::unique_ptr<AuditBackend> make_audit_backend(const BuildContext& context, const Toolchain& toolchain,
                                                 const std::string& folder_name) {
    if (context.config.multi_gpu) {
        return nullptr;
    }
    const auto* python = std::get_if<PythonInstall>(&toolchain);
    return python != nullptr ? make_python_backend(context, *python, folder_name)
                             : make_native_backend(context, folder_name);
}

}  // namespace kernelpad
