#pragma once

#include <memory>
#include <string>

#include "common/job/profile_options.hpp"
#include "common/trace/event.hpp"
#include "common/trace/nesting.hpp"

namespace kernelpad::tracing {

// Writes one group of an event's `args`. A visitor overrides the types that it has something to say about.
class MetadataVisitor {
public:
    virtual ~MetadataVisitor() = default;

    // Appends members to `args`, each led by a comma. `python` holds the calls around the event.
    void write(const Event& event, PythonStack& python, std::string& args);

protected:
    virtual void visit(const RunnerPhase& /*phase*/) {}
    virtual void visit(const HostOp& /*op*/) {}
    virtual void visit(const PythonCall& /*call*/) {}
    virtual void visit(const Launch& /*launch*/) {}
    virtual void visit(const Kernel& /*kernel*/) {}
    virtual void visit(const Copy& /*copy*/) {}
    virtual void visit(const Allocation& /*allocation*/) {}
    virtual void visit(const OtherEvent& /*other*/) {}
    // This is called for every event, after the visit() for its type.
    virtual void visit_any(const Event& /*event*/) {}

    // Writes the args, except those that are absent or empty.
    template <typename... Args>
    void put(const Args&... args) {
        (put_member(Args::key, args.text), ...);
    }
    void put_member(std::string_view key, JsonText value);
    void put_members(std::string_view members) { *m_args += members; }

    [[nodiscard]] PythonStack& python() const { return *m_python; }

private:
    PythonStack* m_python = nullptr;
    std::string* m_args = nullptr;
};

[[nodiscard]] std::unique_ptr<MetadataVisitor> make_visitor(MetadataGroup group);

// A value is empty if it is absent, null, or a string, array or object with nothing in it: `""`, `[[],[]]`.
[[nodiscard]] bool is_empty_value(JsonText value);

}  // namespace kernelpad::tracing
