// Never built. scripts/lint checks that its query finds exactly the three faults below.
#include <coroutine>
#include <string>

struct Task : std::suspend_never {
    struct promise_type {
        Task get_return_object();
        std::suspend_never initial_suspend();
        std::suspend_never final_suspend() noexcept;
        void return_void();
        void unhandled_exception();
    };
};

struct Request {
    std::string path;
};

Task send(Request request);
Task call(auto callback) {
    callback();
    return {};
}

Task with_faults(std::string path) {
    co_await send(Request{path});
    co_await call([path] {});
}

struct Question : std::suspend_never {
    bool await_resume();
};

Task with_fault_in_condition(Question question) {
    while (!co_await question) {
    }
}

Task without_faults(std::string path, Question question) {
    Request request{path};
    if (co_await question) {
        co_await send(std::move(request));
    }
}
