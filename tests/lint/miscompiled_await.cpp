// Never built. scripts/lint checks that its query finds exactly the two faults below.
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

Task without_faults(std::string path) {
    Request request{path};
    co_await send(std::move(request));
}
