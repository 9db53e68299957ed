// The runner starts this program in a sandbox, to learn whether a job could use the GPU there. It is separate from the
// runner because a job's sandbox does not show the runner's files, and its user may be unable to read them.
//
// Usage: count-gpus CUDA|ROCm LIBRARY...
//
// It loads the first library that it can, and writes `status N` and `devices N` to the result pipe. If none loads, it
// writes `missing 1`.

#include <cstdio>
#include <cstring>

#include <dlfcn.h>
#include <unistd.h>

namespace {

constexpr int k_result_pipe = 3;
// Both vendors use this code for a symbol that was not found.
constexpr int k_not_found = 500;

template <typename Argument>
int call(void* library, const char* name, Argument argument) {
    void* function = dlsym(library, name);
    return function != nullptr ? reinterpret_cast<int (*)(Argument)>(function)(argument) : k_not_found;
}

}  // namespace

int main(int argc, char** argv) {
    void* library = nullptr;
    for (int index = 2; index < argc && library == nullptr; ++index) {
        library = dlopen(argv[index], RTLD_LAZY | RTLD_LOCAL);
    }
    if (library == nullptr) {
        dprintf(k_result_pipe, "missing 1\n");
        return 0;
    }
    const bool is_cuda = std::strcmp(argv[1], "CUDA") == 0;
    int devices = 0;
    int status = is_cuda ? call(library, "cuInit", 0U) : 0;
    if (status == 0) {
        status = call(library, is_cuda ? "cuDeviceGetCount" : "hipGetDeviceCount", &devices);
    }
    dprintf(k_result_pipe, "status %d\ndevices %d\n", status, devices);
    // exit() would run the driver's clean-up, which is slow.
    _exit(0);
}
