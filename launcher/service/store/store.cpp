#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

Async<> load_result(Store& store, StoredJob& job) {
    if (job.result || job.place.bytes == 0) {
        co_return;
    }
    std::string text;
    text.reserve(job.place.bytes);
    while (text.size() < job.place.bytes) {
        const std::string piece = co_await store.read_result(job.place, text.size());
        text += piece;
    }
    job.result = std::move(text);
}

}  // namespace kernelpad::service
