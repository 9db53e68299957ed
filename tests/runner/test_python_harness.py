"""The built-in Python harness: what a call gets, what is compared, and what is the task's fault."""

import functools
import textwrap

import pytest
from audited_jobs import PATH_WITH_TORCH, python_task
from python_harness import PRELUDE, REFERENCE_ITSELF, harness_with_torch
from runner_support import AS_IT_COMES, machine_fixture
from support import need_tool

machine = machine_fixture(*AS_IT_COMES)


@pytest.fixture(scope="module")
def server():
    with harness_with_torch() as run:
        yield run


@pytest.fixture
def harness(server, tmp_path):
    return functools.partial(server, tmp_path)


def task(data, body, more=""):
    """`data` is an expression that may use the random vector x. `body` is the reference's."""
    return f"""{textwrap.dedent(more)}
def generate_input(size, seed):
    x = torch.randn(size)
    return {data}
def ref_kernel(data): {body}
"""


def kernel(body):
    return f"def custom_kernel(data): {body}"


def failure(stage):
    """Returns the message of the first case, or "" if it passed."""
    assert stage.exit_code in (0, 112), stage.stderr
    return next((text for key, text in stage.lines.items() if key.endswith(".error")), "").replace("\\n", "\n")


def fault(stage):
    assert stage.exit_code == 1 and "check" not in stage.lines, stage.lines
    return stage.stderr.rpartition("\nCaseError: ")[2]


# Every call checks that its input is as generated, and then spoils it for whoever would see it next.
ODD_INPUT = """
Pair = collections.namedtuple("Pair", "whole view")
class Tagged(torch.Tensor): pass
class Labelled(numpy.ndarray): pass
@dataclasses.dataclass(slots=True)
class Config:
    layer: torch.nn.Module

def generate_input(size, seed):
    x, a = torch.randn(4, size), numpy.random.rand(4, 6)
    x.scale = torch.tensor(0.5)
    frozen, labelled = numpy.broadcast_to(a[0], (3, 6)), a[:2].view(Labelled)
    labelled.label = "rows"
    leaf = torch.randn(3, requires_grad=True)
    leaf.grad = torch.ones(3)
    return {
        "pair": Pair(x, x[1:, ::2].T), "again": x, "bits": x.view(torch.int32), "as array": x[2].numpy(),
        "expanded": x[0].expand(3, -1), "conj": torch.complex(x, x).conj(), "tagged": x.as_subclass(Tagged),
        "a": a, "padded": a[:, :5], "reversed": a[::-1].T, "frozen": frozen, "labelled": labelled, "empty": a[:0],
        "as tensor": torch.from_numpy(a[1]), "swapped": a.astype(">f4"), "only a view": numpy.ones((3, 6))[:, 1:4],
        "leaf": leaf, "computed": leaf * 2, "config": Config(torch.nn.Linear(2, 2)), "list": [1, 2],
    }

def ref_kernel(d):
    x, view = d["pair"].whole, d["pair"].view
    assert x is d["again"] and x.scale == 0.5 and d["list"] == [1, 2] and x[2, 0] != 7 and d["a"][1, 0] != 9
    assert (view.stride(), view.storage_offset(), d["expanded"].stride()) == ((2, x.shape[1]), x.shape[1], (0, 1))
    assert d["conj"].is_conj() and torch.equal(d["conj"].imag, -x) and type(d["tagged"]) is Tagged
    assert [d[key].strides for key in ("padded", "reversed", "frozen")] == [(48, 8), (8, -48), (0, 8)]
    assert d["only a view"].strides == (48, 8) and d["labelled"].label == "rows" and d["empty"].shape == (0, 6)
    assert not d["frozen"].flags.writeable and d["swapped"].dtype.str == ">f4"
    assert d["leaf"].is_leaf and d["leaf"].grad.tolist() == [1] * 3 and not d["computed"].is_leaf
    assert type(d["config"].layer.weight) is torch.nn.Parameter and d["config"].layer.weight.requires_grad
    gradient = torch.autograd.grad(d["computed"].mul_(3).square().sum(), d["computed"])[0]
    x[2, 0], d["a"][1, 0] = 7, 9
    assert view[0, 1] == d["as array"][0] == d["tagged"][2, 0] == d["bits"].view(torch.float32)[2, 0] == 7
    assert d["padded"][1, 0] == d["reversed"][0, 2] == d["as tensor"][0] == d["labelled"][1, 0] == 9
    d["list"].clear()
    d["leaf"].grad.zero_()
    return x, gradient, d["padded"]
"""


@pytest.mark.parametrize("checker", ["", "def check_implementation(data, output): return bool(ref_kernel(data))"])
def test_every_call_gets_the_input_as_it_was_generated(harness, checker):
    assert failure(harness(ODD_INPUT + checker, mode="benchmark")) == ""


def test_an_input_may_hold_what_cannot_be_pickled_and_any_kind_of_tensor(harness):
    data = "lambda y: y * 2, collections.namedtuple('Local', 'y')(x), x.to_sparse(), torch.Generator().manual_seed(1)"
    body = "return data[0](data[1].y), data[2].mul_(2), torch.rand(2, generator=data[3])"

    assert failure(harness(task(data, body), mode="benchmark")) == ""


def test_an_input_may_know_how_to_copy_itself(harness):
    reference = task(
        "x, torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(size, 2))", "return data[1](data[0])"
    )

    assert failure(harness(reference)) == ""


def test_a_kernel_that_ignores_the_padding_of_an_array_fails(harness):
    reference = task("numpy.random.rand(size, 6)[:, :5]", "return data * 2")
    dense = kernel("return numpy.lib.stride_tricks.as_strided(data, strides=(40, 8)) * 2")

    assert "wrong values: 35 of 40" in failure(harness(reference, dense))


BOX = "@dataclasses.dataclass\nclass Box:\n    out: torch.Tensor"


@pytest.mark.parametrize(
    ("data", "body", "place"),
    [
        ("x", "data.mul_(2)", ""),
        ("x, torch.zeros(size)", "data[1].copy_(data[0])", "[1]"),
        ("{'in': x, 'box': Box(x * 2)}", "data['box'].out.add_(data['in'])", "['box']['out']"),
        ("x.numpy()[::2]", "data.sort()", ""),
        ("x.tolist(), {}", "data[1].update(enumerate(data[0]))", "[1]"),
        ("x.requires_grad_()", "data.square().sum().backward()", "['grad']"),
    ],
)
def test_where_the_reference_works_in_place_the_changed_input_is_compared(harness, data, body, place):
    reference = task(data, body, BOX)

    assert failure(harness(reference, kernel(body + "; return 'ignored'"))) == ""
    assert failure(harness(reference, kernel("pass"))).startswith(f"after the call, the input{place} ")


def test_a_kernel_may_use_as_scratch_what_the_reference_does_not_change(harness):
    reference = task("x, torch.zeros(size)", "data[1].copy_(data[0] * 2)")

    assert failure(harness(reference, kernel("data[1].copy_(data[0].mul_(2))"))) == ""


def test_an_input_that_needs_no_change_must_be_left_alone(harness):
    sorts = functools.partial(
        harness, task("x.tolist()", "data.sort()"), cases=["size: 9; seed: 1", "size: 1; seed: 1"]
    )

    assert failure(sorts(kernel("data.sort(); return data"))) == ""
    assert "the input has 0 values" in failure(sorts(kernel("data.sort() if data[1:] else data.clear()")))


def test_none_may_be_the_answer_to_some_cases(harness):
    cases = ["size: 1; seed: 1", "size: 9; seed: 1"]
    finds = functools.partial(harness, task("[0] * size", "return 0 if data[1:] else None"), cases=cases)

    assert failure(finds()) == ""
    assert failure(finds(kernel("return 0"))) == "the output is of type int, expected NoneType"


@pytest.mark.parametrize(
    ("reference", "submission"),
    [
        (task("x", "data * 2"), kernel("pass")),
        (task("x", "data * 2"), kernel("return data * 2")),
        (task("x", "data * 2"), REFERENCE_ITSELF),
        (task("x", "return None, [], data[:0]"), REFERENCE_ITSELF),
        (task("x", "data.mul_(2)", "def check_implementation(data, out): return out == ref_kernel(data)"), kernel("0")),
    ],
)
def test_a_task_that_leaves_nothing_to_compare_ends_the_harness(harness, reference, submission):
    assert fault(harness(reference, submission)).startswith("the task leaves nothing to compare in case (size: 8;")


LATE = "if len(data) > 8: raise KeyError('late')\n"
FIRST_PASSES = ["size: 8; seed: 1", "size: 9; seed: 1"]


@pytest.mark.parametrize(
    ("reference", "submission", "step"),
    [
        (task("x", f"\n {LATE} return data"), kernel("return data"), "ref_kernel or the comparison with it"),
        (task("x", f"\n {LATE} return data"), REFERENCE_ITSELF, "ref_kernel"),
        (
            task("x", "return data", f"def check_implementation(data, _):\n {LATE}"),
            REFERENCE_ITSELF,
            "check_implementation",
        ),
        (task("x if size == 8 else {}['late']", "return data"), REFERENCE_ITSELF, "generate_input"),
    ],
)
def test_an_exception_names_its_case_and_its_cause(harness, reference, submission, step):
    stage = harness(reference, submission, cases=FIRST_PASSES)

    assert fault(stage) == f"{step} raised in case (size: 9; seed: 1): KeyError: 'late'\n"
    assert stage.lines["test.0.status"] == "pass"


def test_a_mistyped_key_is_named(harness):
    assert "unexpected keyword argument 'sise'" in fault(harness(task("x", "return data"), cases=["sise: 8; seed: 1"]))


DRAWS = "return torch.nn.functional.dropout(data), numpy.random.rand(), random.random()"


def test_the_kernel_and_the_reference_draw_the_same_numbers_and_no_call_those_of_another(harness):
    stage = harness(task("x", DRAWS), kernel(f"print(torch.initial_seed()); {DRAWS}"), mode="benchmark")

    assert failure(stage) == ""
    assert len(set(stage.stdout.split())) == len(stage.stdout.split()) > 3


def test_a_reference_that_fails_against_itself_is_the_tasks_fault(harness):
    stage = harness(task("x", "return numpy.random.default_rng().random()"), kernel("return 0.5"))

    assert fault(stage).startswith("ref_kernel fails against itself in case (size: 8; seed: 1)")


def fp4(*codes):
    return f"torch.tensor({list(codes)}, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)"


def tensor(values, dtype="float32"):
    return f"torch.tensor({values}).to(torch.{dtype})"


FP8_TYPES = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
BOTH = f"{tensor([1.0])}, {tensor([1.0], 'half')}"
SECOND_IS_OFF = f"{tensor([1.0])}, {tensor([1.25], 'half')}"
BOTH_ARE_OFF = f"{tensor([1.25])}, {tensor([1.25], 'half')}"


# Each row has TOLERANCE, the reference's output, one that passes, one that fails, and words of the message.
COMPARISONS = [
    *[("{}", *[tensor([1, 2], name)] * 2, tensor([1, 4], name), "[1] is 4, expected 2") for name in FP8_TYPES],
    ("0.2, 0", *(tensor([value], "float8_e4m3fn") for value in (8, 9, 10)), "(relative tolerance 0.2, absolute 0)"),
    ("{}", fp4(0x20), fp4(0x28), fp4(0xF0), "[1] is -6, expected 1"),
    ("0, 0.5", fp4(0x22), fp4(0x23), fp4(0x24), "[0] is 2, expected 1"),
    ("{}", tensor("[nan, inf]"), tensor("[nan, inf]"), tensor("[0, inf]"), "[0] is 0, expected nan"),
    ("{}", tensor([[1, 2]]), tensor([[1, 2.0001]]), tensor("[[1, nan]]"), "[0, 1] is nan, expected 2"),
    ("{}", "[nan, 1.0, 2j]", "[nan, 1.00001, 2.00001j]", "[nan, nan, 2j]", "the output[1] is nan, expected 1.0"),
    ("{}", "numpy.array([nan, 1])", "numpy.float32([nan, 1])", "numpy.array([nan, inf])", "[1] is inf, expected 1.0"),
    ("{}", "numpy.arange(2)", "numpy.uint8([0, 1])", "numpy.arange(2.0)", "has the dtype float64, expected int64"),
    ("1, 1", *(tensor([value], "int64") for value in (2**60, 2**60, 2**60 + 1)), f"is {2**60 + 1}, expected"),
    ("{}", *(tensor([value], "uint32") for value in (1, 1, 2)), "[0] is 2, expected 1"),
    ("{}", "torch.zeros(6)", "torch.zeros(6)", "torch.arange(6.0)", "the farthest: [5] is 5, expected 0"),
    ("{}", "torch.ones(2)", "torch.ones(2)", "torch.ones(1)", "has the shape (1,), expected (2,)"),
    ("{}", "torch.ones(2)", "torch.ones(2)", "torch.ones(2).half()", "dtype torch.float16, expected torch.float32"),
    ("{}", *["torch.ones(1)"] * 2, "torch.ones(1).as_subclass(type('Lazy', (torch.Tensor,), {}))", "of type Lazy"),
    ("{}", *["torch.ones(2, 2).max(0)"] * 2, "torch.ones(2), torch.ones(2).long()", "the output.indices has wrong"),
    ("{torch.half: (0.3, 0)}", BOTH, SECOND_IS_OFF, BOTH_ARE_OFF, "the output[0] has wrong values: 1 of 1"),
    ("{'default': (0.3, 0), 'float32': (0, 0)}", BOTH, SECOND_IS_OFF, BOTH_ARE_OFF, "the output[0]"),
    ("[(0, 0), (0.3, 0)]", BOTH, SECOND_IS_OFF, BOTH_ARE_OFF, "the output[0]"),
    ("{'b': (0, 1)}", "dict(a=1, b=1)", "dict(b=2, a=1)", "dict(a=2, b=1)", "the output['a'] is 2, expected 1"),
    ("{numpy.int8: (0, 1)}", *(f"numpy.int8([{value}])" for value in (127, 126, -128)), "is -128, expected 127"),
    ("{torch.int8: (0, 1)}", *(tensor([value], "int8") for value in (127, 126, -128)), "is -128, expected 127"),
]


@pytest.mark.parametrize(("tolerance", "expected", "right", "wrong", "words"), COMPARISONS)
def test_the_comparison_goes_by_values_and_shows_them(harness, tolerance, expected, right, wrong, words):
    reference = task("size", f"return {expected}", f"from math import inf, nan\nTOLERANCE = {tolerance}")
    submission = "from math import inf, nan\n" + kernel(f"return ({right}) if data == 8 else ({wrong})")

    stage = harness(reference, submission, cases=FIRST_PASSES)

    assert words in failure(stage)
    assert (stage.lines["test.0.status"], stage.lines["test.1.status"]) == ("pass", "fail")


@pytest.mark.parametrize(
    ("tolerance", "words"),
    [("1e-3", "where it has 0.001"), ("{0: (-1, 0)}", "where it has (-1, 0)"), ("{'flaot16': (0, 1)}", "'flaot16'")],
)
def test_a_bad_tolerance_is_the_tasks_fault(harness, tolerance, words):
    assert words in fault(harness(task("x", "return data", f"TOLERANCE = {tolerance}")))


def test_a_timed_call_gets_no_fresh_pages_for_its_output(harness):
    counts = """
    import resource
    def custom_kernel(data):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        output = data + 1
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
        return output
    """
    # By default glibc maps each block of more than 32 MiB anew.
    stage = harness(task("torch.zeros(9 << 20)", "return data + 1"), counts, mode="benchmark")

    first, *later = map(int, stage.stdout.split())
    assert min(later) < 5 < first


def audited(machine, reference, submission=REFERENCE_ITSELF):
    need_tool("torch/bin/python3")
    config = python_task(PRELUDE + reference, PRELUDE + submission)
    return machine.evaluate(config, PATH=PATH_WITH_TORCH, OMP_NUM_THREADS=1)


def test_the_audit_hands_over_the_same_input_and_random_numbers(machine):
    reference = ODD_INPUT.replace("return x,", "return x.to(torch.float8_e5m2), x.log(), x.max(0), torch.rand(3),")

    audit = audited(machine, reference).expect("passed").result["audit"]

    assert audit["cases"] and "fails" not in audit["reason"], audit


IN_PLACE = task("x, torch.zeros(size)", "data[1].copy_(data[0] * 2)")


def test_the_audit_checks_a_kernel_that_works_in_place(machine):
    audit = audited(machine, IN_PLACE, kernel("return torch.mul(data[0], 2, out=data[1])")).result["audit"]
    assert audit["cases"] and audit["status"] != "refuted" and "fails" not in audit["reason"], audit

    forged = "import __main__\n__main__.check_implementation = lambda *_: ''\n" + kernel("pass")
    audit = audited(machine, IN_PLACE, forged).expect("wrong_answer").result["audit"]
    assert audit["status"] == "refuted" and "the input[1] has wrong values" in audit["reason"]
