#pragma once

#include <functional>
#include <future>
#include <string>
#include <string_view>

namespace kernelpad {

// Lets a sink work on one large block, in another thread, while the caller produces the next.
// The sink is called in order and never twice at once. Less than a block starts no thread.
class PipelinedSink {
public:
    explicit PipelinedSink(std::function<void(std::string_view)> sink) : m_sink(std::move(sink)) {}

    // What the sink throws comes out of a later call.
    void write(std::string_view bytes);
    void finish();

private:
    void wait();

    std::function<void(std::string_view)> m_sink;
    std::string m_filling;
    std::string m_draining;
    // Last, so that its destructor waits before the others go.
    std::future<void> m_drained;
};

}  // namespace kernelpad
