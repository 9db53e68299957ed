#include "runner/toolchain/build_cause.hpp"

#include <doctest/doctest.h>

namespace kernelpad {
namespace {

Config job_with_submission(const std::string& name, std::string text) {
    return {.sources = {{name, std::move(text)}, {"utils.py", "task"}},
            .submission = name,
            .submission_name = "my" + name.substr(name.find('.'))};
}

TEST_CASE("each compiler's first error is found, with its place in the submission") {
    const Config config = job_with_submission("submission.cu", "text");
    const auto error_in = [&](std::string_view output) { return describe_compiler_error(JobFiles(config), output); };

    CHECK(
        error_in("submission.cu(2): warning #177-D: unused\n\nsubmission.cu(5): error: identifier \"x\" is undefined\n"
                 "submission.cu(6): error: more\n") == "my.cu(5): error: identifier \"x\" is undefined");
    CHECK(error_in("./submission.cu:1:10: fatal error: cub.h: No such file") ==
          "my.cu:1:10: fatal error: cub.h: No such file");
    CHECK(error_in("In file included from submission.cu:1:\nsubmission.cu:9:14:   required from here\n"
                   "/usr/include/c++/12/bits/stl_algo.h:1938:50: error: no match\n") ==
          "stl_algo.h:1938:50: error: no match, at my.cu:9");
    CHECK(error_in("/usr/bin/ld: 0.o: in function `main':\n/job/task/eval.cu:7: undefined reference to `f()'\n"
                   "collect2: error: ld returned 1 exit status\n") == "undefined reference to `f()'");
    CHECK(error_in("ptxas info    : 0 bytes gmem\nptxas error   : Entry function 'k' uses too much shared data\n") ==
          "ptxas error   : Entry function 'k' uses too much shared data");
    CHECK(error_in("nothing of the kind").empty());
}

TEST_CASE("an error in an inline extension is traced to the line of the submission that holds its code") {
    const Config config = job_with_submission("submission.py", "SOURCE = '''\nint f() {\n  return y;\n}'''\nload()\n");
    const std::string frames =
        "Traceback (most recent call last):\n  File \"/job/box/work/submission.py\", line 5, in <module>\n";
    const std::string compiler = "/home/x/main.cpp:4:10: error: 'y' was not declared\n    4 |   return y;\n";
    const std::string quiet = frames + "RuntimeError: Error building extension 'e': [1/2] c++ -O3\n" + compiler;
    const std::string verbose = frames + "RuntimeError: Error building extension 'e'\n";
    const std::string cause =
        "RuntimeError: Error building extension 'e': main.cpp:4:10: error: 'y' was not declared, at my.py:3";

    CHECK(describe_exception(JobFiles(config), find_tracebacks(quiet)) == cause);
    CHECK(describe_exception(JobFiles(config), find_tracebacks(verbose), compiler) == cause);
}

TEST_CASE("a library's file is not taken for the job's file of the same name") {
    const Config config = job_with_submission("submission.py", "text");
    const Stack stack{{"/job/task/utils.py", 3, "check"}, {"/usr/lib/torch/utils.py", 9, "inner"}};

    CHECK(JobFiles(config).place_of(stack) == "utils.py:3 in check, outside the submission");
}

TEST_CASE("odd tracebacks are read without harm") {
    const Config config = job_with_submission("submission.py", "text");
    for (const char* output :
         {"  File \"\", line \nx:", "  File \", line 1\n^", "  File \"a\", line 99999999999999999999999\n\t\n",
          "The above exception was the direct cause\n  File \"a\", line 1\nE:\n^",
          "  + Exception Group Traceback (most recent call last):\n  |   File \"a\", line 1, in f\n  | G: x\n"}) {
        if (const std::vector<Traceback> found = find_tracebacks(output); !found.empty()) {
            CHECK_FALSE(describe_exception(JobFiles(config), found).empty());
        }
    }
}

}  // namespace
}  // namespace kernelpad
