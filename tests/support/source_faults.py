"""The kernels of tests/native/ascendc, and the faults that can be seeded in their source."""

from dataclasses import replace
from typing import NamedTuple

from support.ascendc import lines_with, make_source_vendor
from support.operators import Op
from support.project import REPOSITORY

_GOLDEN = """import numpy as np
def blend(x, y): return np.where(x > y, x - y, 0.5 * y)
def row_sum(x): return x.sum(axis=1)
def peak(x): return x.max(initial=-np.inf).reshape(1)
def bin_sum(x, bins):
    sums = np.zeros((16, x.shape[1]), x.dtype)
    np.add.at(sums, bins, x)
    return sums
"""
_TABLE = {"shape": ["rows", "columns"]}
KERNELS = {
    "blend": (Op("", inputs="x y", outputs="z", types="float32"), {}),
    "row_sum": (Op("", inputs="x:float16", outputs="y:float32"), {"x": _TABLE}),
    "bin_sum": (
        Op("", inputs="x bins:int32", types="float32"),
        {"x": _TABLE, "bins": {"shape": ["rows"], "range": [0, 15]}},
    ),
    "peak": (Op("", types="float32"), {}),
}


class Fault(NamedTuple):
    kernel: str
    old: str  # each line of it is replaced, wherever it stands
    new: str
    kind: str
    at: str  # a part of the line that the finding must name first


def _dropped(kernel, old, kind, at):
    return Fault(kernel, old, "", kind, at)


def _pair(event, number):
    return "\n".join(f"{do}Flag<HardEvent::{event}>(EVENT_ID{number});" for do in ("Set", "Wait"))


FAULTS = {
    # Queues.
    "input_not_freed": _dropped("blend", "xs.FreeTensor(a);", "misuse", "xs.AllocTensor"),
    "output_not_freed": _dropped("blend", "zs.FreeTensor(c);", "misuse", "zs.AllocTensor"),
    "freed_twice": Fault("blend", "ys.FreeTensor(b);", "ys.FreeTensor(a);", "misuse", "ys.Free"),
    "not_enqueued": _dropped("blend", "ys.EnQue(b);", "misuse", "ys.DeQue"),
    "inputs_not_queued": _dropped(
        "blend", "xs.EnQue(a);\nys.EnQue(b);\na = xs.DeQue<float>();\nb = ys.DeQue<float>();",
        "race", "Compare(",
    ),
    "output_not_queued": _dropped(
        "blend", "zs.EnQue(c);\nc = zs.DeQue<float>();", "race", "DataCopyPad(z_all"
    ),
    "freed_too_early": Fault(
        "blend", "Sub(c, a, b, count);\nxs.FreeTensor(a);\nys.FreeTensor(b);",
        "xs.FreeTensor<float>(a), ys.FreeTensor<float>(b), Sub(c, a, b, count);", "race",
        "DataCopyPad(a",
    ),
    "bound_queue_skipped": _dropped(
        "bin_sum", "passing.EnQue(part);\npart = passing.DeQue<float>();", "race",
        "DataCopyPad(y_all",
    ),
    # Flags and barriers.
    "no_flag_after_copy_in": _dropped("row_sum", _pair("MTE2_V", 1), "race", "Cast("),
    "no_flag_before_copy_out": Fault(
        "row_sum", _pair("V_MTE3", 2), "Muls(total, total, 1.0f, 1);", "race", "DataCopyPad(y_all"
    ),
    "no_flag_after_copy_out": _dropped("row_sum", _pair("MTE3_V", 3), "race", "ReduceSum("),
    "no_flag_before_copy_in": _dropped(
        "row_sum", _pair("V_MTE2", 0), "race", "DataCopyPad(given"
    ),
    "wrong_direction": Fault("row_sum", "MTE2_V>", "V_MTE2>", "race", "Cast("),
    "set_dropped": _dropped(
        "row_sum", "SetFlag<HardEvent::MTE2_V>(EVENT_ID1);", "hung", "WaitFlag<HardEvent::MTE2_V"
    ),
    "first_set_dropped": _dropped(
        "row_sum", "SetFlag<HardEvent::V_MTE2>(EVENT_ID0);  // the buffer", "hung", "next tile"
    ),
    "wrong_event_id": Fault(
        "row_sum", "WaitFlag<HardEvent::V_MTE3>(EVENT_ID2)", "WaitFlag<HardEvent::V_MTE3>(1)",
        "hung", "WaitFlag<HardEvent::V_MTE3",
    ),
    "last_wait_dropped": _dropped(
        "row_sum", "WaitFlag<HardEvent::V_MTE2>(EVENT_ID0);  // the last", "misuse", "free again"
    ),
    "barrier_of_one_pipe": Fault(
        "peak", "<PIPE_ALL>();  // the tile", "<PIPE_V>();  //", "race", "Max(best, best"
    ),
    "tile_reused_too_soon": _dropped(
        "peak", "PipeBarrier<PIPE_ALL>();  // it has", "race", "DataCopyPad(tile"
    ),
    "slot_sent_too_soon": _dropped(
        "peak", "PipeBarrier<PIPE_ALL>();  // the slot", "race", "DataCopy(slots"
    ),
    # Between cores.
    "no_atomics": _dropped("bin_sum", "SetAtomicAdd<float>();", "race", "DataCopyPad(y_all"),
    "atomics_of_another_type": Fault(
        "bin_sum", "SetAtomicAdd<float>", "SetAtomicAdd<half>", "wrong_value", "DataCopyPad(y_all"
    ),
    "no_sync_after_zeros": _dropped("bin_sum", "SyncAll();", "race", "DataCopyPad(y_all"),
    "no_sync_before_stage_two": _dropped("peak", "SyncAll();", "race", "DataCopy(tile, slots"),
    "idle_cores_skip_the_sync": Fault(
        "peak", "SyncAll();", "if (GetBlockIdx() * kTile < plan.size) SyncAll();", "hung", "SyncAll"
    ),
    "all_cores_in_one_slot": Fault(
        "peak", "slots[GetBlockIdx() * kSlot]", "slots", "race", "DataCopy(slots"
    ),
    "scalar_writes_share_a_line": Fault(
        "row_sum", "DataCopyPad(y_all[row], total, {1, 4, 0, 0, 0});",
        "y_all.SetValue(row, total.GetValue(0));", "race", "y_all.SetValue",
    ),
    # Tails and offsets.
    "tail_rounded_down": Fault(
        "blend", "DataCopyPad(z_all[start], c, row)", "DataCopy(z_all[start], c, count)",
        "unwritten", "DataCopy(z_all",
    ),
    "whole_tiles_written": Fault(
        "blend", "DataCopyPad(z_all[start], c, row)", "DataCopy(z_all[start], c, kTile)",
        "out_of_bounds", "DataCopy(z_all",
    ),
    "input_rounded_down": Fault(
        "blend", "DataCopyPad(a, x_all[start], row, {})", "DataCopy(a, x_all[start], count)",
        "uninitialized", "Compare(",
    ),
    "compare_not_in_whole_repeats": Fault(
        "blend", "AlignUp(count, 64)", "count", "uninitialized", "Select("
    ),
    "output_offset_in_bytes": Fault(
        "blend", "z_all[start]", "z_all[start * 4]", "out_of_bounds", "DataCopyPad(z_all"
    ),
    "output_offset_in_16_bits": Fault(
        "blend", "z_all[start]", "z_all[uint16_t(start)]", "race", "DataCopyPad(z_all"
    ),
    "reads_one_too_far": Fault(
        "peak", "x_all[start]", "x_all[start + 1]", "uninitialized", "DataCopyPad(tile"
    ),
    "row_written_as_a_block": Fault(
        "row_sum", "DataCopyPad(y_all[row], total, {1, 4, 0, 0, 0})",
        "DataCopy(y_all[row], total, 8)", "race", "DataCopy(y_all",
    ),
    "sums_the_padding": Fault(
        "row_sum", "Add(sums, sums, wide, count)", "Add(sums, sums, wide, width)", "wrong_value",
        "DataCopyPad(y_all",
    ),
    "bin_read_from_the_wrong_place": Fault(
        "bin_sum", "own_bin.GetValue(0)", "own_bin.GetValue(8)", "uninitialized", "GetValue(8)"
    ),
    "unaligned_operand": Fault(
        "blend", "halves.Get<float>()", "halves.Get<float>()[1]", "misuse", "Muls(halved"
    ),
    "slots_too_far_apart": Fault(
        "peak", "kSlot = 8", "kSlot = 16", "out_of_bounds", "DataCopy(slots"
    ),
    # Buffers' sizes.
    "buffer_in_elements": Fault(
        "blend", "(halves, kTile * sizeof(float))", "(halves, kTile)", "out_of_bounds",
        "Muls(halved",
    ),
    "mask_too_small": Fault("blend", "kTile / 8)", "kTile / 32)", "out_of_bounds", "Compare("),
    "buffer_for_the_narrow_type": Fault(
        "row_sum", "(wide_buffer, kTile * sizeof(float))", "(wide_buffer, kTile * sizeof(half))",
        "out_of_bounds", "Cast(",
    ),
    "buffers_overflow": Fault(
        "blend", "kTile = 2048", "kTile = 8192", "misuse", "InitBuffer(halves"
    ),
    "no_room_for_select": Fault("blend", "kTile = 2048", "kTile = 6912", "misuse", "Select("),
    # Zero-fills.
    "sums_not_cleared": _dropped(
        "row_sum", "Duplicate(sums, 0.0f, width);", "uninitialized", "Add(sums"
    ),
    "output_not_cleared": _dropped(
        "bin_sum", "InitGlobalMemory(y_all, kBins * plan.columns, 0.0f)", "uninitialized",
        "DataCopyPad(y_all",
    ),
    "best_partly_filled": Fault(
        "peak", "infinity(), kTile)", "infinity(), min(kTile, plan.size))", "uninitialized",
        "ReduceMax(tile, best",
    ),
    # Types.
    "cast_with_no_such_mode": Fault("row_sum", "CAST_NONE", "CAST_RINT", "misuse", "Cast("),
}  # fmt: skip


def source_of(name):
    """Of a fault, or of a kernel that has none."""
    fault = FAULTS.get(name)
    path = REPOSITORY / f"tests/native/ascendc/{fault.kernel if fault else name}.cpp"
    source = path.read_text()
    for old in fault.old.splitlines() if fault else ():
        assert old in source, old
        source = source.replace(old, fault.new + (" //" if "//" in old else ""))
        fault = fault._replace(new="") if "\n" in fault.old else fault
    return source


def guilty_line(name):
    (line,) = lines_with(source_of(name), FAULTS[name].at)
    return line


def make_scenario(folder, names, **keys):
    """The sections of a scenario with an entry for each of these faults and kernels."""
    kernels, entries = [], []
    for name in names:
        kernel = FAULTS[name].kernel if name in FAULTS else name
        op, inputs = KERNELS[kernel]
        op = replace(op, name=name.title().replace("_", ""))
        kernels.append((op, kernel, source_of(name)))
        golden = f"{folder / 'golden.py'}:{kernel}"
        entries.append({"op": op.name, "name": name, "golden": golden, "inputs": inputs, **keys})
    package = make_source_vendor(folder / "seeded", kernels)
    (folder / "golden.py").write_text(_GOLDEN)
    return {"opps": [{"package": package}], "operators": entries}
