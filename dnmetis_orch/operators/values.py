"""A trial's inputs.

Most values lie on a binary grid, on which long sums are exact in float32. So a right kernel passes
whatever order it adds in, and the tolerance need not be widened for it.
"""

import inspect
import math
from typing import Any

import numpy as np

from dnmetis_orch.base.callables import load_callable
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.operators.space import InputPlan, Space, Trial
from dnmetis_orch.tensors.arrays import read_npy, with_named_type
from dnmetis_orch.tensors.spec import Array, Shape, dtype_of, is_float

Value = Array | list[Array] | None  # a tensor, a list of them, or nothing
_SHORT_SUM = 64
_SIGNS = {"positive": (0, 1), "negative": (-1, 0)}
_SPECIAL = np.array([0.0, -0.0, np.nan, np.inf, -np.inf])
_MOST_DRAWN = 1_000_003  # a longer tensor repeats them; a prime, so that no tile is like another


def _bounds(plan: InputPlan, trial: Trial, dtype: np.dtype[Any]) -> tuple[float, float]:
    if plan.range:
        return trial.size_of(plan.range[0]), trial.size_of(plan.range[1])
    low, high = _SIGNS.get(trial.values, (-1, 1))
    if dtype.kind not in "iub":
        return low * trial.scale, high * trial.scale
    most = min(max(4, trial.scale), 8 if dtype.itemsize == 1 else 100)  # so that products still fit
    return (low * most, high * most) if dtype.kind == "i" else (0, most)


def _whole_numbers(
    random: np.random.Generator, low: float, high: float, size: int, plan: InputPlan
) -> Array:
    dtype = dtype_of(plan.dtype)
    held = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
    least = math.ceil(max(low, held.min))
    most = math.floor(min(high, 1 if dtype.kind == "b" else held.max))
    if least > most:
        raise InputError(f"the range [{low:g}, {high:g}] of {plan.name} holds no {dtype}")
    return random.integers(least, most, size, held.dtype, endpoint=True)


def _fractions(
    random: np.random.Generator, low: float, high: float, size: int, longest: int
) -> Array:
    reach = max(abs(low), abs(high))
    if reach == 0:
        return np.zeros(size)
    step = 2.0 ** math.ceil(math.log2(reach)) / (128 if longest <= _SHORT_SUM else 16)
    least, most = math.ceil(low / step), math.floor(high / step)
    if most - least < 8 or (longest <= _SHORT_SUM and reach <= 1):
        return low + (high - low) * random.random(size)
    return np.asarray(random.integers(least, most, size, np.int16, endpoint=True) * step)


def _generated(
    plan: InputPlan, trial: Trial, shape: Shape, longest: int, random: np.random.Generator
) -> Array:
    dtype, size = dtype_of(plan.dtype), math.prod(shape)
    low, high = _bounds(plan, trial, dtype)
    # As in cann-bench: [nan, nan] is half NaN, and [-inf, inf] has infinities at both ends.
    has_nans, infinities = math.isnan(low), [bound for bound in (low, high) if math.isinf(bound)]
    low, high = (-1, 1) if has_nans else (low, high)
    low, high = (
        (min(-1, high - 1) if math.isinf(low) else low),
        (max(1, low + 1) if math.isinf(high) else high),
    )
    if plan.name in trial.constants:
        return np.full(size, trial.constants[plan.name])
    if trial.values in ("zeros", "ones", "ramp"):
        simple = (
            np.arange(size) % 97 + 1
            if trial.values == "ramp"
            else np.full(size, trial.values == "ones")
        )
        return np.clip(simple.astype(float), low, high) if plan.range else simple
    if dtype.kind in "iub":
        return _whole_numbers(random, low, high, size, plan)
    drawn = min(size, _MOST_DRAWN)
    if plan.distribution == "normal":
        values = np.clip(random.normal((low + high) / 2, (high - low) / 6, drawn), low, high)
    else:
        values = _fractions(random, low, high, drawn, longest)
    if dtype.kind == "c":
        values = values + 1j * random.permutation(values)
    values = np.resize(values.astype(dtype), size) if drawn < size else values
    if has_nans:
        values[random.random(size) < 0.5] = np.nan
    ends = max(1, size // 20)
    for infinity in infinities:
        values[slice(ends) if infinity < 0 else slice(-ends, None)] = infinity
    if plan.has_special_values and trial.values == "special" and size:
        count = min(size, 1 + size // 8, 10)
        values[random.integers(size, size=count)] = random.choice(_SPECIAL, count)
    return values


def _called(plan: InputPlan, trial: Trial, shape: Shape, random: np.random.Generator) -> Array:
    assert plan.call is not None
    function = load_callable(plan.call)
    offered = {
        "shape": shape,
        "dtype": dtype_of(plan.dtype),
        "rng": random,
        "dims": dict(trial.dims),
        "attrs": dict(trial.attrs),
    }
    taken = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in taken.values())
    try:
        values = np.asarray(
            function(**{k: v for k, v in offered.items() if takes_all or k in taken})
        )
    except (Exception, SystemExit) as error:
        raise InputError(f"{plan.call} raised {error!r}, for the shape {list(shape)}") from error
    if values.shape != shape:
        raise InputError(f"{plan.call} returned the shape {list(values.shape)}, not {list(shape)}")
    return values


def _tensor(
    plan: InputPlan, trial: Trial, shape: Shape, longest: int, random: np.random.Generator
) -> Array:
    dtype = dtype_of(plan.dtype)
    if plan.file and plan.file.suffix == ".bin":
        values = np.fromfile(plan.file, dtype)
    elif plan.file:
        values = with_named_type(read_npy(plan.file), dtype)
    elif plan.values is not None:
        values = np.asarray(plan.values, float if is_float(dtype) else None)
    else:
        values = (
            _called(plan, trial, shape, random)
            if plan.call
            else _generated(plan, trial, shape, longest, random)
        )
    if values.size != math.prod(shape):
        if plan.file or not values.size:
            raise InputError(
                f"{plan.file or 'values'}: has {values.size} values, "
                f"but {plan.name} is {list(shape)}"
            )
        values = np.resize(values, shape)
    return values.astype(dtype, copy=False).reshape(shape)


def inputs_of(space: Space, trial: Trial) -> list[Value]:
    shapes = [plan.shapes_in(trial) for plan in space.inputs]
    longest = max((math.prod(shape) for each in shapes for shape in each), default=0)
    random, found = np.random.Generator(np.random.SFC64(trial.seed)), list[Value]()
    with np.errstate(all="ignore"):
        for plan, each in zip(space.inputs, shapes, strict=True):
            tensors = [_tensor(plan, trial, shape, longest, random) for shape in each]
            found.append(None if not tensors else tensors if plan.lengths else tensors[0])
    return found


def members(value: Value) -> list[Array]:
    return [] if value is None else value if isinstance(value, list) else [value]
