"""A libcuda.so.1 that lists one device and runs nothing. As the real one does, it starts a thread and opens a file."""

import subprocess

SOURCE = """
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void* idle(void* unused) { for (;;) pause(); }
int cuInit(unsigned flags) {
    static pthread_t thread;
    return thread ? 0 : open("/dev/zero", O_RDONLY | O_CLOEXEC) < 0 || pthread_create(&thread, 0, idle, 0);
}
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { snprintf(name, size, "Stand-in H100"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) { *value = which == 75 ? 9 : which != 76; return 0; }
int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
"""


def install_driver(machine):
    """Returns the variables with which the runner and its jobs find the driver."""
    source = machine.write("driver/driver.c", SOURCE)
    subprocess.run(["gcc", "-shared", "-fPIC", "-pthread", source, "-o", source.with_name("libcuda.so.1")], check=True)
    return {"LD_LIBRARY_PATH": source.parent}
