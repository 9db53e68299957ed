#pragma once

// The referee is linked with a spy in the kernel's place. From its arguments the referee learns which Buffers the
// kernel gets, and which of them it may write.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "audit_link.hpp"

namespace kernelpad::harness::detail {

// This holds every argument of a call, from the registers and the stack, whatever the function's own type.
struct SpiedCall {
    std::array<std::uint64_t, 16> integers{};
    std::array<double, 8> reals{};
    int count = 0;

    static SpiedCall& last() {
        static SpiedCall call;
        return call;
    }
};

struct SpiedAnswer {
    std::uint64_t integer;
    double real;
};

// Its answer is an unusual one, so that it shows wherever a task would keep it.
extern "C" __attribute__((used)) inline SpiedAnswer kernelpad_spy(
    double r0, double r1, double r2, double r3, double r4, double r5, double r6, double r7, std::uint64_t i0,
    std::uint64_t i1, std::uint64_t i2, std::uint64_t i3, std::uint64_t i4, std::uint64_t i5, std::uint64_t i6,
    std::uint64_t i7, std::uint64_t i8, std::uint64_t i9, std::uint64_t i10, std::uint64_t i11, std::uint64_t i12,
    std::uint64_t i13, std::uint64_t i14, std::uint64_t i15) {
    SpiedCall& call = SpiedCall::last();
    call = {{i0, i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13, i14, i15},
            {r0, r1, r2, r3, r4, r5, r6, r7},
            call.count + 1};
    return {0x5A5A5A5A5A5A5A5B, 1.2345678901};
}

// This is all that the kernel would learn from its arguments, apart from what the Buffers hold.
struct CallShape {
    enum class Access { none, read, written };

    // There is one for each Buffer.
    std::vector<Access> access;
    std::vector<std::uint64_t> numbers;

    bool operator==(const CallShape&) const = default;
};

// `letters` has one for each parameter: r or w for a pointer that is read or written, f and d for float and double, or
// the number of an integer's bytes.
template <Problem P>
[[nodiscard]] CallShape spy_on(const StagedProblem<P>& staged, std::string_view letters) {
    SpiedCall& call = SpiedCall::last() = {};
    staged.problem->run();
    if (call.count != 1) {
        throw std::runtime_error("run() must call the kernel once");
    }
    CallShape shape{std::vector(staged.buffers.size(), CallShape::Access::none), {staged.row_bytes}};
    for (const Allocation& buffer : staged.buffers) {
        shape.numbers.insert(shape.numbers.end(), {buffer.offset, buffer.bytes});
    }
    std::size_t integers = 0;
    std::size_t reals = 0;
    for (const char letter : letters) {
        const bool is_real = letter == 'f' || letter == 'd';
        std::uint64_t bits = 0;
        const int bytes = letter == 'f' ? 4 : letter > '9' ? 8 : letter - '0';
        std::memcpy(&bits, is_real ? static_cast<const void*>(&call.reals.at(reals++)) : &call.integers.at(integers++),
                    bytes);
        if ((letter == 'r' || letter == 'w') && bits != 0) {
            const auto buffer =
                std::find_if(staged.buffers.begin(), staged.buffers.end(), [bits](const Allocation& one) {
                    return bits - reinterpret_cast<std::uintptr_t>(one.memory) < one.bytes;
                });
            if (buffer == staged.buffers.end()) {
                throw std::runtime_error(
                    "every pointer that the kernel gets must lead into a Buffer that the constructor made");
            }
            CallShape::Access& access = shape.access[static_cast<std::size_t>(buffer - staged.buffers.begin())];
            access = std::max(access, letter == 'w' ? CallShape::Access::written : CallShape::Access::read);
            bits = bits - reinterpret_cast<std::uintptr_t>(buffer->memory) + buffer->offset;
        }
        shape.numbers.push_back(bits);
    }
    return shape;
}

}  // namespace kernelpad::harness::detail
