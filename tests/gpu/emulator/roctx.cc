// Built as libroctx64.so, for the harness to find at run time.
#include "emulator.hpp"

extern "C" int roctxRangePushA(const char* name) {
    emulator::log("push ", name);
    return 0;
}

extern "C" int roctxRangePop() {
    emulator::log("pop");
    return 0;
}
