#include "common/net/pipelined_sink.hpp"

#include "common/limits.hpp"

namespace kernelpad {

void PipelinedSink::write(std::string_view bytes) {
    m_filling.append(bytes);
    if (m_filling.size() >= 2 * k_mib) {
        wait();
        std::swap(m_filling, m_draining);
        m_filling.clear();
        m_drained = std::async(std::launch::async, [this] { m_sink(m_draining); });
    }
}

void PipelinedSink::finish() {
    wait();
    m_sink(m_filling);
    m_filling.clear();
}

void PipelinedSink::wait() {
    if (m_drained.valid()) {
        m_drained.get();
    }
}

}  // namespace kernelpad
