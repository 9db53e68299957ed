#include <doctest/doctest.h>

#include "common/trace/metadata.hpp"
#include "common/trace/summary.hpp"
#include "common/trace/trace_id.hpp"

using namespace kernelpad;
using namespace kernelpad::tracing;

TEST_CASE("a default trace id is new each time and spelled as Kineto spells it") {
    const std::string id = trace_id_for({}, 0, 0);
    CHECK(id.size() == 32);
    CHECK(id.find_first_not_of("0123456789ABCDEF") == std::string::npos);
    CHECK(id != trace_id_for({}, 0, 0));
}

TEST_CASE("listed ids are used as they are, and the template serves the runs beyond them") {
    const ProfileOptions options{.trace_id_template = "b{index}-{other}", .trace_ids = {"{index}"}};
    CHECK(trace_id_for(options, 0, 4) == "{index}");
    CHECK(trace_id_for(options, 1, 7) == "b7-{other}");
}

TEST_CASE("any id makes a harmless file name") {
    CHECK(trace_file_name("run-42.a") == "run-42.a.json.gz");
    CHECK(trace_file_name("../a b\"\r\n") == "_._a_b___.json.gz");
    CHECK(trace_file_name("-rf") == "_rf.json.gz");
}

TEST_CASE("a kernel's short name keeps its template arguments") {
    CHECK(short_kernel_name("void ns::(anonymous namespace)::k<a::b, (c)1>(float const*)") == "k<a::b, (c)1>");
    CHECK(short_kernel_name("void k(int)") == "k");
    CHECK(short_kernel_name("ampere_sgemm") == "ampere_sgemm");
    CHECK(short_kernel_name("(odd") == "(odd");
}

TEST_CASE("a value is empty only if it says nothing") {
    for (const JsonText empty : {"", "null", R"("")", "[]", "{}", R"([[],[]])", R"(["",""])"}) {
        CHECK(is_empty_value(empty));
    }
    for (const JsonText full : {"0", "false", R"("null")", R"("[]")", R"(["","1"])", R"("\"")"}) {
        CHECK_FALSE(is_empty_value(full));
    }
}
