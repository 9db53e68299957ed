// Stands in for libcupti, with the toolkit's own record types. run_kernel() plays a program's launch and wait.

#include <chrono>
#include <cstring>
#include <mutex>
#include <set>

#include <cupti.h>

namespace {

constexpr std::size_t k_slot_bytes = 512;

std::mutex mutex;
std::set<CUpti_ActivityKind> enabled;
std::set<CUpti_CallbackId> watched;
CUpti_CallbackFunc callback;
CUpti_BuffersCallbackRequestFunc lend;
CUpti_BuffersCallbackCompleteFunc take;
std::uint8_t* buffer;
std::size_t buffer_size;
std::size_t buffer_used;

template <typename Record>
void record(const Record& value) {
    static_assert(sizeof value <= k_slot_bytes);
    const std::lock_guard lock(mutex);
    if (enabled.contains(value.kind)) {
        if (std::size_t unlimited = 0; buffer == nullptr) {
            lend(&buffer, &buffer_size, &unlimited);
        }
        std::memcpy(buffer + buffer_used, &value, sizeof value);
        buffer_used += k_slot_bytes;
    }
}

}  // namespace

extern "C" {

void run_kernel() {
    const std::uint64_t now = std::chrono::system_clock::now().time_since_epoch().count() - 100'000;
    CUpti_ActivityMarker2 range{.kind = CUPTI_ACTIVITY_KIND_MARKER,
                                .flags = CUPTI_ACTIVITY_FLAG_MARKER_START,
                                .timestamp = now,
                                .id = 1,
                                .name = "a \"range\",\nquoted"};
    range.objectId.pt.threadId = 77;
    record(range);
    record(CUpti_ActivityAPI{.kind = CUPTI_ACTIVITY_KIND_RUNTIME,
                             .start = now + 1000,
                             .end = now + 3000,
                             .threadId = 77,
                             .correlationId = 5});
    record(CUpti_ActivityKernel9{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                 .registersPerThread = 16,
                                 .start = now + 4000,
                                 .end = now + 54'000,
                                 .streamId = 7,
                                 .gridX = 4096,
                                 .gridY = 1,
                                 .gridZ = 1,
                                 .blockX = 256,
                                 .blockY = 1,
                                 .blockZ = 1,
                                 .staticSharedMemory = 64,
                                 .dynamicSharedMemory = 32,
                                 .correlationId = 5,
                                 .name = "_Z15addConstDouble3iP7double3dS0_"});
    record(CUpti_ActivityKernel9{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "has_no_times_yet"});
    record(CUpti_ActivityMemcpy5{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                 .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                                 .bytes = 8000,
                                 .start = now + 55'000,
                                 .end = now + 57'000,
                                 .streamId = 7});

    CUpti_CallbackData data{.callbackSite = CUPTI_API_EXIT};
    if (watched.contains(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020)) {
        callback(nullptr, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, &data);
    }
}

CUptiResult cuptiActivityFlushAll(std::uint32_t) {
    const std::lock_guard lock(mutex);
    if (buffer != nullptr) {
        take(nullptr, 0, buffer, buffer_size, buffer_used);
    }
    buffer = nullptr;
    buffer_used = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* bytes, std::size_t used, CUpti_Activity** record) {
    std::uint8_t* next = *record == nullptr ? bytes : reinterpret_cast<std::uint8_t*>(*record) + k_slot_bytes;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return next < bytes + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    lend = request;
    take = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc function, void*) {
    callback = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId id) {
    watched.insert(id);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    enabled.insert(kind);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, std::uint32_t, const char** name) {
    *name = "cudaLaunchKernel_v7000";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t*) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiGetResultString(CUptiResult, const char**) {
    return CUPTI_SUCCESS;
}
}
