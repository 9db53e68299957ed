#include <doctest/doctest.h>

#include "common/base/limits.hpp"
#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/object_cache.hpp"
#include "runner/toolchain/resources.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {
namespace {

TEST_CASE("a version is picked out of each tool's banner") {
    const auto version = [](const char* banner) { return Tool{.version_text = banner}.version(); };
    CHECK(version("nvcc: NVIDIA (R)\nCopyright (c) 2005-2025\nCuda compilation tools, release 13.0, V13.0.88\n") ==
          "13.0.88");
    CHECK(version("g++ (Ubuntu 13.2.0-6ubuntu2~24.04) 13.3.0\n") == "13.3.0");
    CHECK(version("HIP version: 5.2.21153-0\nDebian clang version 15.0.6\n") == "5.2.21153");
    CHECK(version("").empty());
}

TEST_CASE("the arch is the config's, then the device's, then a default") {
    const Gpus amd{.runtime = Runtime::rocm, .devices = {{.arch = "gfx942"}}};
    CHECK(target_arch({.lang = Lang::cu, .arch = "sm_90a"}, amd) == "90a");
    CHECK(target_arch({.lang = Lang::hip}, amd) == "gfx942");
    CHECK(target_arch({.lang = Lang::cu}, amd) == "80");
}

TEST_CASE("a build for the device may use its own instructions, and a given arch stays") {
    const auto arch_for = [](const char* device, std::optional<std::string> given = {}) {
        return target_arch({.lang = Lang::cu, .arch = std::move(given)}, {Runtime::cuda, {{.arch = device}}});
    };
    CHECK(arch_for("89") == "89");
    CHECK(arch_for("90") == "90a");
    CHECK(arch_for("100") == "100a");
    CHECK(arch_for("90", "90") == "90");
}

TEST_CASE("a default flag gives way only to that very option") {
    const auto has = [](const char* flag, const char* given) {
        return std::ranges::count(compile_flags({.lang = Lang::cu, .compile_flags = {given}}, "80"), flag) > 0;
    };
    CHECK(has("-std=c++20", "-stdlib=libstdc++"));
    CHECK(has("-lineinfo", "-Gsomething"));
    CHECK(has("-O3", "--optimization-info=inline"));
    CHECK(has("-gencode=arch=compute_80,code=sm_80", "-archive-options=x"));
    CHECK_FALSE(has("-std=c++20", "-std=c++17"));
    CHECK_FALSE(has("-std=c++20", "--std"));
    CHECK_FALSE(has("-O3", "-O1"));
    CHECK_FALSE(has("-gencode=arch=compute_80,code=sm_80", "-arch=sm_90"));
}

TEST_CASE("a flag for another tool replaces none of ours") {
    const auto is_optimised = [](std::vector<std::string> given) {
        return std::ranges::count(compile_flags({.lang = Lang::cu, .compile_flags = std::move(given)}, "80"), "-O3") >
               0;
    };
    for (const char* option : {"-Xptxas", "-Xlinker", "--ptxas-options", "-mllvm"}) {
        CHECK(is_optimised({option, "-O1"}));
    }
    CHECK_FALSE(is_optimised({"-Xptxas=-v", "-O1"}));
    CHECK_FALSE(is_optimised({"-Xptxas", "-v", "-O1"}));
}

TEST_CASE("a kernel's spills include those of the functions that it calls") {
    const std::string_view report =
        "k.cu(3): warning: unused\n"
        "ptxas info    : Compiling entry function 'outer' for 'sm_90'\n"
        "    8 bytes stack frame, 12 bytes spill stores, 99 bytes spill loads\n"
        "ptxas info    : Used 32 registers, used 1 barriers, 4224 bytes smem, 352 bytes cmem[0]\n"
        "ptxas info    : Function properties for inner\n"
        "    0 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads\n";
    const std::vector<KernelResources> kernels = parse_kernel_resources(report);
    REQUIRE(kernels.size() == 1);
    CHECK(kernels[0].registers == 32);
    CHECK(kernels[0].shared_bytes == 4224);
    CHECK(kernels[0].spills == 16);
    CHECK(kernels[0].stack_bytes == 8);
    CHECK(without_resource_reports(report) == "k.cu(3): warning: unused\n");
}

TEST_CASE("the object cache") {
    const TempDir folder;
    const fs::path entries = folder.path() / "cache";
    const fs::path object = folder.path() / "unit.o";
    const fs::path fetched = folder.path() / "fetched.o";
    write_file(object, std::string(1000, '\n'));
    const ObjectCache cache(entries, 2500, folder.path());
    cache.store("old", object, {}, {.err = "a warning"});

    SUBCASE("gives back the object and what the compiler said") {
        CHECK(cache.fetch("old", fetched).value().output.err == "a warning");
        CHECK(read_file(fetched, k_mib) == std::string(1000, '\n'));
    }
    SUBCASE("takes a damaged entry for a miss") {
        for (const std::uintmax_t size : {1000, 10, 0}) {
            fs::resize_file(entries / "old", size);
            CHECK_FALSE(cache.fetch("old", fetched));
        }
    }
    SUBCASE("evicts what was used longest ago") {
        cache.store("unused", object, {}, {});
        const auto now = fs::file_time_type::clock::now();
        fs::last_write_time(entries / "old", now - std::chrono::hours(2));
        fs::last_write_time(entries / "unused", now - std::chrono::hours(1));
        CHECK(cache.fetch("old", fetched));
        cache.store("new", object, {}, {});
        CHECK(cache.fetch("old", fetched));
        CHECK_FALSE(cache.fetch("unused", fetched));
    }
}

}  // namespace
}  // namespace kernelpad
