#include "common/trace/readers.hpp"

#include <random>

#include <doctest/doctest.h>

#include "common/json/json.hpp"
#include "common/trace/csv.hpp"
#include "common/trace/writer.hpp"

using namespace kernelpad;
using namespace kernelpad::tracing;

namespace {

constexpr std::string_view k_kineto_text =
    R"({"traceEvents":[{"args":{"correlation":12,"grid":[10,2,1],"x":{"a\"":[-1.50e+3,null,"\u00e9"]}},)"
    R"("ph":"X","cat":"kernel","name":"k\n\ud83d\ude00","pid":0,"tid":7,"ts":1695835542514261.125,"dur":1234.567},)"
    R"({"ph":"X","cat":"cuda_runtime","name":"launch","pid":5,"tid":5,"ts":1695835542514260,"dur":1,)"
    R"("args":{"correlation":12}}],"deviceProperties":[{"id":0,"name":"A100"}]})";

constexpr std::string_view k_rocprof_text =
    "Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Workgroup_Size_X,Grid_Size_X\n"
    "\"Agent 4\",1,\"k(int, \"\"a\"\")\",1,1551874061244694,1551874061255734,64,1024\n";

constexpr std::string_view k_ncu_text =
    "ID,Kernel Name,Grid Size,Metric Name,Metric Unit,Metric Value,Rule Type,Rule Description,Estimated Speedup\n"
    "0,k,\"(4, 1, 1)\",Duration,us,\"1,089.5\",\n0,k,,,,,OPT,Do less.,12.5\n";

std::string converted(std::string_view text, ReadAllowance allowance = {}) {
    const TempDir folder;
    write_file(folder.path() / "in", text);
    Trace trace(folder.path());
    read_into(trace, folder.path() / "in", {}, allowance);
    CHECK(write_trace(trace, folder.path() / "out", {.trace_id = "id"}).dropped_metadata.empty());
    return read_file(folder.path() / "out", k_gib);
}

std::optional<double> decimal_in(const std::string& csv_text) {
    const TempDir folder;
    write_file(folder.path() / "in", csv_text);
    ReadAllowance allowance;
    Input input(folder.path() / "in", allowance);
    CsvReader csv(input);
    REQUIRE(csv.find_header({"value"}));
    REQUIRE(csv.next_row());
    return csv.decimal(csv.column({"VALUE"}));
}

}  // namespace

TEST_CASE("JSON reads the same wherever a chunk ends") {
    const std::string expected = converted(k_kineto_text);
    CHECK(expected.find(R"("ts":1.125,"dur":1234.567)") != std::string::npos);
    CHECK(expected.find(R"("x":{"a\"":[-1.50e+3,null,"é"]})") != std::string::npos);
    for (std::size_t cut = 2; cut < k_kineto_text.size(); ++cut) {
        CAPTURE(cut);
        CHECK(converted("{" + std::string(k_mib - cut, ' ').append(k_kineto_text.substr(1))) == expected);
    }
}

TEST_CASE("backslashes are mended the same wherever a chunk ends") {
    const std::string text =
        R"({"traceEvents":[{"ph":"X","ts":1,"name":"a\nn\models\u.py","args":{"b":"\\\u00e9\""}}]})";
    const std::string expected = converted(text);
    CHECK(expected.find(R"("name":"a\\nn\\models\\u.py")") != std::string::npos);
    CHECK(expected.find(R"("b":"\\é\"")") != std::string::npos);
    for (std::size_t cut = text.find('\\') - 1; cut < text.size(); ++cut) {
        CAPTURE(cut);
        CHECK(converted("{" + std::string(k_mib - cut, ' ').append(text.substr(1))) == expected);
    }
}

TEST_CASE("damaged input gives a valid trace or bad input, nothing else") {
    std::mt19937 random(1);
    constexpr std::string_view alphabet = "\"\\,:[]{}-e.09\n \xff";
    int refused = 0;
    for (int round = 0; round < 900; ++round) {
        std::string text(std::array{k_kineto_text, k_rocprof_text, k_ncu_text}[round % 3]);
        for (int change = 0; change <= round % 2; ++change) {
            text.replace(random() % text.size(), random() % 3, random() % 3, alphabet[random() % alphabet.size()]);
        }
        CAPTURE(text);
        std::string output;
        try {
            output = converted(text);
        } catch (const Error& error) {
            CHECK(error.kind() == ErrorKind::bad_input);
            refused += 1;
            continue;
        }
        CHECK(parse_json(output, "the output").at("traceEvents").is_array());
    }
    CHECK(refused > 100);
    CHECK(refused < 800);
}

TEST_CASE("a CSV file that is cut anywhere in its last row gives an error or a warning") {
    constexpr std::string_view calls =
        "Domain,Function,Start_Timestamp,End_Timestamp\n\"HIP_RUNTIME_API\",\"hipMalloc\",5000,5100\n";
    const TempDir folder;
    for (const std::string_view text : {k_rocprof_text, calls, k_ncu_text}) {
        const std::string line = "line " + std::to_string(std::ranges::count(text, '\n')) + ": ";
        for (std::size_t end = text.rfind('\n', text.size() - 2) + 2; end < text.size() - 1; ++end) {
            CAPTURE(text.substr(0, end));
            write_file(folder.path() / "in", text.substr(0, end));
            Trace trace(folder.path());
            ReadAllowance allowance;
            try {
                read_into(trace, folder.path() / "in", {}, allowance);
                REQUIRE_FALSE(trace.warnings.empty());
                CHECK(trace.warnings.back().ends_with("may be cut short"));
            } catch (const Error& error) {
                CHECK(std::string(error.what()).starts_with(line));
            }
        }
    }
}

TEST_CASE("reading stops when the allowance is spent") {
    CHECK_THROWS_WITH_AS(converted(k_kineto_text, {.bytes = 100}), doctest::Contains("larger than"), Error);
    CHECK_THROWS_WITH_AS(converted(k_kineto_text, {.deadline = {}}), doctest::Contains("time"), Error);
}

TEST_CASE("numbers are read as a locale prints them") {
    CHECK(decimal_in("id,value\n0,\"1,234,567.5\"") == 1234567.5);
    CHECK(decimal_in("id,value\n0,\"89,856\"") == 89856);
    CHECK(decimal_in("id,value\n0,\"88,35\"") == 88.35);
    CHECK(decimal_in("id,value\n0,\"1.234,5\"") == 1234.5);
    CHECK(decimal_in("id;value\r\n0;89,856\r\n") == 89.856);
    CHECK(decimal_in("id,value\n0,n/a") == std::nullopt);
    CHECK_THROWS_WITH_AS(decimal_in("id,value\n0,\"1,2,3\""), "line 2: value is '1,2,3', not a number", Error);
}
