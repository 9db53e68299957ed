// The CUDA driver loads this into a program that has CUDA_INJECTION64_PATH set. It writes CUPTI's activity records
// to $KERNELPAD_CAPTURE/cupti-<pid>.csv, and what goes wrong to cupti.log beside it.
//
// Pool workers are killed or leave by _exit, which skips exit handlers. So records are also written after each wait
// for the GPU and on a timer, and every buffer is written out at once.

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include <cupti.h>
#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

namespace {

constexpr std::size_t k_buffer_bytes = 1 << 20;
constexpr useconds_t k_flush_period_us = 20'000;

// CUPTI's records only grow at the end, so these versions serve CUDA 12 and later.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using FillRecord = CUpti_ActivityMemset4;
using MarkerRecord = CUpti_ActivityMarker2;

std::FILE* output = nullptr;
pid_t traced_process = 0;
pthread_mutex_t timer_mutex = PTHREAD_MUTEX_INITIALIZER;
bool is_exiting = false;

std::FILE* open_capture(const char* name) {
    const char* folder = std::getenv("KERNELPAD_CAPTURE");
    char path[4096];
    std::snprintf(path, sizeof path, "%s/%s", folder != nullptr ? folder : ".", name);
    return std::fopen(path, "ae");
}

void log_problem(const char* what, const char* problem) {
    if (std::FILE* log = open_capture("cupti.log")) {
        std::fprintf(log, "%s: %s\n", what, problem);
        std::fclose(log);
    }
}

bool succeeded(CUptiResult result, const char* what) {
    if (result != CUPTI_SUCCESS) {
        const char* text = "unknown error";
        cuptiGetResultString(result, &text);
        log_problem(what, text);
    }
    return result == CUPTI_SUCCESS;
}

// Writes the columns up to Process.
void begin_row(const char* kind, const char* name, std::size_t length, std::uint64_t start, std::uint64_t end,
               std::uint32_t id) {
    std::fprintf(output, "%s,\"", kind);
    for (std::size_t i = 0; i < length; ++i) {
        if (name[i] == '"') {
            std::fputc('"', output);
        }
        std::fputc(name[i], output);
    }
    std::fprintf(output, "\",%" PRIu64 ",%" PRIu64 ",%u,%d", start, end, id, traced_process);
}

// A forced flush delivers records that have no times yet.
bool is_complete(const auto& record) {
    return record.start != 0 && record.end >= record.start;
}

void write_kernel(const KernelRecord& kernel) {
    if (!is_complete(kernel)) {
        return;
    }
    const char* mangled = kernel.name != nullptr ? kernel.name : "";
    char* plain =
        std::strncmp(mangled, "_Z", 2) == 0 ? abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr) : nullptr;
    const char* name = plain != nullptr ? plain : mangled;
    begin_row("kernel", name, std::strlen(name), kernel.start, kernel.end, kernel.correlationId);
    std::free(plain);
    std::fprintf(output, ",,%u,%u,%d,%u,%d,%d,%d,%d,%d,%d\n", kernel.deviceId, kernel.streamId,
                 kernel.staticSharedMemory + kernel.dynamicSharedMemory, kernel.registersPerThread, kernel.gridX,
                 kernel.gridY, kernel.gridZ, kernel.blockX, kernel.blockY, kernel.blockZ);
}

void write_copy(const char* kind, const char* name, const auto& copy) {
    if (is_complete(copy)) {
        begin_row(kind, name, std::strlen(name), copy.start, copy.end, copy.correlationId);
        std::fprintf(output, ",,%u,%u,%" PRIu64 "\n", copy.deviceId, copy.streamId, copy.bytes);
    }
}

const char* copy_name(const CopyRecord& copy) {
    switch (copy.copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
        return "Memcpy HtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
        return "Memcpy DtoH";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
        return "Memcpy DtoD";
    default:
        return "Memcpy";
    }
}

void write_call(const char* kind, CUpti_CallbackDomain domain, const CUpti_ActivityAPI& call) {
    const char* name = "unknown call";
    if (is_complete(call)) {
        cuptiGetCallbackName(domain, call.cbid, &name);
        // The name loses its version, as in cudaLaunchKernel_v7000.
        const char* version = std::strstr(name, "_v");
        const std::size_t length = version != nullptr ? version - name : std::strlen(name);
        begin_row(kind, name, length, call.start, call.end, call.correlationId);
        std::fprintf(output, ",%u\n", call.threadId);
    }
}

void write_marker(const MarkerRecord& marker) {
    const char* kind = (marker.flags & CUPTI_ACTIVITY_FLAG_MARKER_START) != 0 ? "range_start"
                       : (marker.flags & CUPTI_ACTIVITY_FLAG_MARKER_END) != 0 ? "range_end"
                                                                              : "mark";
    const char* name = marker.name != nullptr ? marker.name : "";
    if (marker.timestamp != 0) {
        begin_row(kind, name, std::strlen(name), marker.timestamp, marker.timestamp, marker.id);
        std::fprintf(output, ",%u\n", marker.objectId.pt.threadId);
    }
}

template <typename Record>
const Record& as(const CUpti_Activity* record) {
    return *reinterpret_cast<const Record*>(record);
}

void write_record(const CUpti_Activity* record) {
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return write_kernel(as<KernelRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return write_copy("gpu_memcpy", copy_name(as<CopyRecord>(record)), as<CopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return write_copy("gpu_memcpy", "Memcpy PtoP", as<PeerCopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return write_copy("gpu_memset", "Memset", as<FillRecord>(record));
    case CUPTI_ACTIVITY_KIND_RUNTIME:
        return write_call("cuda_runtime", CUPTI_CB_DOMAIN_RUNTIME_API, as<CUpti_ActivityAPI>(record));
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return write_call("cuda_driver", CUPTI_CB_DOMAIN_DRIVER_API, as<CUpti_ActivityAPI>(record));
    case CUPTI_ACTIVITY_KIND_MARKER:
        return write_marker(as<MarkerRecord>(record));
    default:
        return;
    }
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
    *buffer = static_cast<std::uint8_t*>(std::malloc(k_buffer_bytes));
    *size = *buffer != nullptr ? k_buffer_bytes : 0;
    *max_records = 0;
}

void CUPTIAPI take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t used) {
    flockfile(output);
    CUpti_Activity* record = nullptr;
    while (used > 0 && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        write_record(record);
    }
    std::fflush(output);
    funlockfile(output);
    std::free(buffer);

    std::size_t dropped = 0;
    if (cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
        log_problem("the timeline has gaps", "CUPTI dropped records");
    }
}

void CUPTIAPI flush_after_wait(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                               const void* data) {
    if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT) {
        cuptiActivityFlushAll(0);
    }
}

void* flush_on_timer(void* /*unused*/) {
    for (bool goes_on = true; goes_on;) {
        usleep(k_flush_period_us);
        pthread_mutex_lock(&timer_mutex);
        goes_on = !is_exiting && cuptiActivityFlushAll(0) == CUPTI_SUCCESS;
        pthread_mutex_unlock(&timer_mutex);
    }
    return nullptr;
}

void flush_at_exit() {
    // A forked child inherits the handler, but not the threads that a flush waits for.
    if (getpid() == traced_process) {
        pthread_mutex_lock(&timer_mutex);
        is_exiting = true;
        pthread_mutex_unlock(&timer_mutex);
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
}

bool watch_waits() {
    CUpti_SubscriberHandle subscriber = nullptr;
    if (!succeeded(cuptiSubscribe(&subscriber, flush_after_wait, nullptr), "cuptiSubscribe")) {
        return false;
    }
    for (const CUpti_CallbackId wait :
         {CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020,
          CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_ptsz_v7000,
          CUPTI_RUNTIME_TRACE_CBID_cudaEventSynchronize_v3020}) {
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, wait);
    }
    return true;
}

bool record_activities() {
    cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (!succeeded(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), "cuptiActivityRegisterCallbacks")) {
        return false;
    }
    // Plain KERNEL would make kernels run one at a time.
    for (const CUpti_ActivityKind kind :
         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
          CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
          CUPTI_ACTIVITY_KIND_MARKER}) {
        succeeded(cuptiActivityEnable(kind), "cuptiActivityEnable");
    }
    return true;
}

}  // namespace

// The tracer reports success whatever happens, since a program is better run without a trace than not at all.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {  // NOLINT(*-naming): the driver's name
    if (traced_process != 0) {
        return 1;
    }
    traced_process = getpid();
    char name[32];
    std::snprintf(name, sizeof name, "cupti-%d.csv", traced_process);
    output = open_capture(name);
    if (output == nullptr) {
        return 1;
    }
    std::fputs(
        "Cupti_Kind,Name,Start,End,Id,Process,Thread,Device,Stream,Bytes,Registers,"
        "Grid_X,Grid_Y,Grid_Z,Block_X,Block_Y,Block_Z\n",
        output);
    std::fflush(output);
    if (watch_waits() && record_activities()) {
        std::atexit(flush_at_exit);
        if (pthread_t timer{}; pthread_create(&timer, nullptr, flush_on_timer, nullptr) == 0) {
            pthread_detach(timer);
        }
    }
    return 1;
}
