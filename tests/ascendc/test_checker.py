"""What the checker finds, and what it lets right kernels do."""

import numpy as np
import pytest

from dnmetis_orch.ascendc.failures import Lacking

from support.snippets import Snippets

START = "auto a = Local<float>(), b = Local<float>(); auto in = Global<float>(x), out = Global<float>(y);"
QUEUE = "TQue<TPosition::VECIN, 1> q; GetTPipePtr()->InitBuffer(q, 1, 64);"
FILLED = "Duplicate(a, 1.0f, 512); ALL;"
RAMP = np.arange(512, dtype=np.float32).tobytes()
HERE = " // here\n"
# By name: a body, with its guilty line marked; the kind of finding; and a part of its message.
WRONG = {
    "past the output": (f"{FILLED}\nDataCopy(out[512], a, 16);{HERE}", "out_of_bounds", "64 bytes past y"),
    "far past it": (f"{FILLED}\nDataCopy(out[1 << 20], a, 8);{HERE}", "out_of_bounds", "4,192,256 beyond"),
    "before it": (f"{FILLED}\nDataCopy(out[-8], a, 8);{HERE}", "out_of_bounds", "32 bytes before y"),
    "in no tensor": (f"{FILLED}\nDataCopy(Global<float>(0), a, 8);{HERE}", "out_of_bounds", "no tensor"),
    "past the workspace": (
        f"{FILLED}\nDataCopy(Global<float>(w), a, 128);{HERE}", "out_of_bounds", "the workspace"
    ),
    "through a raw pointer": (f"((volatile float*)y)[1 << 20] = 1;{HERE}", "out_of_bounds", "raw pointer"),
    "through null": (f"*(volatile int*)(x - (size_t)x + 8) = 1;{HERE}", "out_of_bounds", "raw pointer"),
    "past a local buffer": (f"Duplicate(a, 0.0f, 513);{HERE}", "out_of_bounds", "local buffer of 2,048"),
    "copy in, then vector": (f"DataCopy(a, in, 8);\nAbs(b, a, 8);{HERE}", "race", "DataCopy writes on MTE2"),
    "a flag that is set too soon": (
        "SetFlag<HardEvent::MTE2_V>(0); DataCopy(a, in, 8); WaitFlag<HardEvent::MTE2_V>(0);\n"
        f"Abs(b, a, 8);{HERE}", "race", "nothing orders them",
    ),
    "two cores": (
        f"Duplicate(a, float(GetBlockIdx()), 8); ALL;\nDataCopy(out, a, 8);{HERE}", "race", "on core 0"
    ),
    "one cache line": (f"out.SetValue(GetBlockIdx(), 1);{HERE}", "race", "64-byte cache line"),
    "an undefined address": (
        f"{FILLED}\nconst int at = b.ReinterpretCast<int>().GetValue(0) & 8;{HERE}DataCopy(out[at], a, 8);",
        "uninitialized", "an address or a branch",
    ),
    "an undefined branch": (
        f"if (b.GetValue(0) > 0){HERE}Duplicate(a, 0.0f, 8);", "uninitialized", "a branch"
    ),
    "a wait with no set": (f"WaitFlag<HardEvent::V_S>(3);{HERE}", "hung", "V_S 3"),
    "a core that stays away": (f"if (GetBlockIdx())\nSyncAll();{HERE}", "hung", "never comes"),
    "unaligned": (f"{FILLED}\nAbs(b, a[1], 8);{HERE}", "misuse", "4 bytes past a multiple of 32"),
    "too much buffer": (
        f"TBuf<> big;\nGetTPipePtr()->InitBuffer(big, 189 << 10);{HERE}", "misuse", "has 196,608"
    ),
    "an exhausted queue": (
        f"{QUEUE} q.AllocTensor<float>();\nq.AllocTensor<half>();{HERE}", "misuse", "still in use"
    ),
    "a type with no such call": (
        f"auto n = a.ReinterpretCast<int>(); {FILLED}\nSqrt(n, n, 8);{HERE}", "misuse", "int32_t"
    ),
    "float to float with no mode": (
        f"{FILLED}\nCast(b, a, RoundMode::CAST_NONE, 8);{HERE}", "misuse", "CAST_NONE"
    ),
    "a key with no branch": (f"if (TILING_KEY_IS(1)) {{}}{HERE}else {{ {FILLED} }}", "misuse", "key 0"),
    "no value returned": (
        f"struct A {{ static int Set(volatile int& n) {{ n = 1; }} }};{HERE}int n; A::Set(n);",
        "crashed", "must return a value",
    ),
    "a division by zero": (
        f"volatile int zero = 0, n = 8;\nn = n / zero;{HERE}", "misuse", "divided by zero"
    ),
}  # fmt: skip
RIGHT = {
    "reads far past its input": "DataCopy(a, in[256], 512); ALL; DataCopy(out, a, 256);",
    "writes into the padding": f"{FILLED} DataCopy(out[508], a, 8);",
    "computes on junk and drops it": "DataCopy(a, in, 8); ALL; Exp(b, a, 64); ALL; DataCopy(out, b, 8);",
    "selects its junk away": (
        "auto bits = Local<uint8_t>(); bits(0) = 0; Select(a, bits, b, 2.0f, "
        "SELMODE::VSEL_TENSOR_SCALAR_MODE, 8); ALL; DataCopy(out, a, 8);"
    ),
    "reads a junk scalar and drops it": f"volatile float junk = b.GetValue(0); {FILLED}",
    "reads a scalar straight after a copy": "DataCopy(a, in, 8); out.SetValue(16 * GetBlockIdx(), a(0));",
    "cores write the same values": f"{FILLED} DataCopy(out, a, 8);",
    "cores add atomically": (
        f"{FILLED} if (!GetBlockIdx()) DataCopy(out, a, 8); SyncAll(); SetAtomicAdd<float>();"
        "DataCopy(out, a, 8); SetAtomicNone();"
    ),
    "is ordered through a third pipe": (
        "DataCopy(a, in, 8); SetFlag<HardEvent::MTE2_V>(0); WaitFlag<HardEvent::MTE2_V>(0);"
        "SetFlag<HardEvent::V_MTE3>(0); WaitFlag<HardEvent::V_MTE3>(0); DataCopy(out, a, 8);"
    ),
    "orders its own copies": (
        "DataCopy(a, in, 8); PipeBarrier<PIPE_MTE2>(); DataCopy(a, in[8], 8); Duplicate(b, 9.0f, 8); ALL;"
        "auto own = out[8 * GetBlockIdx()]; DataCopy(own, b, 8); PipeBarrier<PIPE_MTE3>(); DataCopy(own, a, 8);"
    ),
    "reads a scalar between two copies in": (
        "Duplicate(b, 9.0f, 8); DataCopy(a, in, 8); if (b(0) < 0) return; DataCopy(a, in[8], 8); ALL;"
        "DataCopy(out[8 * GetBlockIdx()], a, 8);"
    ),
    "copies the same values twice": "DataCopy(a, in, 8); DataCopy(a, in, 8); ALL; DataCopy(out, a, 8); DataCopy(out, a, 8);",
    "reads its neighbour's part and drops it": (
        "auto own = in[8 * GetBlockIdx()]; DataCopy(a, own, 16); ALL; Adds(a, a, 1.0f, 16); ALL;"
        "DataCopy(own, a, 8); DataCopy(out[8 * GetBlockIdx()], a, 8);"
    ),
    "reduces in place": f"{FILLED} ReduceMax(a, a, a, 512); Duplicate(b, a(0), 8); ALL; DataCopy(out, b, 8);",
    "frees through another queue": (
        f"{QUEUE} TQue<TPosition::VECIN, 1> r; GetTPipePtr()->InitBuffer(r, 1, 64);"
        "for (int i : {0, 1}) { auto s = q.AllocTensor<half>(), t = r.AllocTensor<half>();"
        "q.FreeTensor(t); r.FreeTensor(s); }"
    ),
}  # fmt: skip
# Each leaves outputs undefined. By name: a body; the kind of its cause; and a part of its message.
UNDEFINED = {
    "a read before another core's write": (
        f"auto own = in[8 * GetBlockIdx()];\nDataCopy(a, own[8], 8);{HERE} ALL;"
        "DataCopy(own, a, 8); DataCopy(out[8 * GetBlockIdx()], a, 8);", "race", "on core 1",
    ),
    "two copies in": (
        f"DataCopy(a, in, 8);\nDataCopy(a, in[8], 8);{HERE} ALL; DataCopy(out[8 * GetBlockIdx()], a, 8);",
        "race", "PipeBarrier<PIPE_MTE2>",
    ),
    "two copies out": (
        f"{FILLED} Duplicate(b, 3.1f, 8); ALL; auto own = out[8 * GetBlockIdx()]; DataCopy(own, a, 8);\n"
        f"DataCopy(own, b, 8);{HERE}", "race", "PipeBarrier<PIPE_MTE3>",
    ),
    "an atomic sum straight after its start": (
        f"{FILLED} auto own = out[8 * GetBlockIdx()]; DataCopy(own, a, 8); SetAtomicAdd<float>();\n"
        f"DataCopy(own, a, 8);{HERE} SetAtomicNone();", "race", "PipeBarrier<PIPE_MTE3>",
    ),
    "junk beside the usual junk past an input's end": (
        f"DataCopy(a, in[508], 8); ALL;\nAdd(a, a, b, 8);{HERE} ALL; DataCopy(out[8 * GetBlockIdx()], a, 8);",
        "uninitialized", "Add reads",
    ),
    "data in a function's scratch": (
        f"{FILLED} Duplicate(b, 1.0f, 64); Tanh(a, a, b.ReinterpretCast<uint8_t>(), 64);\n"
        f"Mul(a, a, b, 8);{HERE} ALL; DataCopy(out[8 * GetBlockIdx()], a, 8);", "uninitialized", "Mul reads",
    ),
    "data in a reduction's scratch": (
        f"{FILLED} ReduceMax(b, a, a, 512);\nAbs(a, a, 8);{HERE} ALL; DataCopy(out[8 * GetBlockIdx()], a, 8);",
        "uninitialized", "Abs reads",
    ),
}  # fmt: skip
OTHERS = {
    "junk reaches the output": f"DataCopy(a, in, 8); ALL;\nExp(b, a, 16);{HERE} ALL; DataCopy(out, b, 16);",
    "cube": "CrossCoreSetFlag<2, PIPE_MTE3>(1);",
}  # fmt: skip


@pytest.fixture(scope="module")
def snippets(tmp_path_factory, shared_cache):
    bodies = {name: body for name, (body, *_) in (WRONG | UNDEFINED).items()} | RIGHT | OTHERS
    return Snippets(
        tmp_path_factory.mktemp("checker"), {n: f"{START}\n{body}" for n, body in bodies.items()}
    )


@pytest.mark.parametrize("name", WRONG)
def test_a_fault_is_named_with_its_line(snippets, name):
    _, kind, said = WRONG[name]
    (finding,) = snippets.run(name, blocks=2)[0].findings
    assert (finding.kind, said in finding.message) == (kind, True), finding.message
    assert snippets.text_at(finding.locations[0]).endswith("// here")


@pytest.mark.parametrize("name", UNDEFINED)
def test_an_undefined_output_is_laid_to_its_cause(snippets, name):
    _, kind, said = UNDEFINED[name]
    seen, _ = snippets.run(name, RAMP, blocks=2)
    operand = "output", 0, 0
    cause = seen.why_undefined(operand, int(seen.undefined[operand].argmax()))
    assert (cause.kind, said in cause.message) == (kind, True), cause.message
    assert snippets.text_at(cause.locations[0]).endswith("// here")


@pytest.mark.parametrize("name", RIGHT)
def test_what_right_kernels_do_is_no_finding(snippets, name):
    seen, _ = snippets.run(name, RAMP, blocks=2)
    assert seen.findings == []
    assert not any(marks.any() for marks in seen.undefined.values())


def test_a_race_names_both_accesses(snippets):
    (finding,) = snippets.run("copy in, then vector")[0].findings
    assert [(at.call, at.file, at.core) for at in finding.locations] == [
        ("Abs", "snippet.cpp", 0),
        ("DataCopy", "snippet.cpp", 0),
    ]


def test_undefined_bytes_are_followed_to_the_output(snippets):
    seen, _ = snippets.run("junk reaches the output")
    ((operand, marks),) = seen.undefined.items()
    assert marks.nonzero()[0].tolist() == list(range(32, 64))
    assert snippets.text_at(seen.why_undefined(operand, 32).locations[0]).endswith("// here")


def test_what_is_not_implemented_is_named_and_is_no_finding(snippets):
    with pytest.raises(Lacking, match=r"lacks CrossCoreSetFlag \(snippet.cpp:\d+\)"):
        snippets.run("cube")


def test_an_older_chip_has_less(tmp_path):
    bodies = {
        "padded": f"{START} DataCopyPad(a, in, {{1, 4, 0, 0, 0}}, {{}});",
        "brain": "Duplicate(Local<bfloat16_t>(), 1.0f, 16);",
        "roomy": "Local<float>(250 << 10);",
    }
    older = Snippets(tmp_path, bodies, "Ascend310P3")
    assert {name: [f.message for f in older.run(name)[0].findings] for name in bodies} == {
        "padded": ["DataCopyPad does not exist on this chip"],
        "brain": ["Duplicate does not support bfloat16_t on this chip"],
        "roomy": [],
    }
