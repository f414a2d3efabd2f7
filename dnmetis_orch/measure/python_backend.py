"""A Python class behind the C backend interface, so that the core times it like any other."""

import ctypes
import itertools
import traceback
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.base.errors import DnmetisError, RunError
from dnmetis_orch.tensors.spec import Array, Shape, TensorSpec

_ABI_MAJOR, _MAX_RANK = 1, 16


class _Shape(ctypes.Structure):
    _fields_ = (("rank", c_size_t), ("dims", c_int64 * _MAX_RANK))


class _Tensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("dtype", c_char_p), ("shape", _Shape), ("bytes", c_size_t))


class _Model(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("input_count", c_size_t),
        ("inputs", POINTER(_Tensor)),
        ("output_count", c_size_t),
        ("outputs", POINTER(_Tensor)),
        ("slots", c_size_t),
    )


class _Config(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("model_path", c_char_p), ("device", c_int32))


_Open = CFUNCTYPE(c_void_p, POINTER(_Config), POINTER(c_void_p))
_Plain = CFUNCTYPE(c_void_p, c_void_p)
_Copy = CFUNCTYPE(c_void_p, c_void_p, POINTER(c_void_p))
_Reshape = CFUNCTYPE(c_void_p, c_void_p, POINTER(_Shape))
_Property = CFUNCTYPE(c_void_p, c_void_p, c_char_p)


class _Table(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("abi_major", c_uint32),
        ("open", _Open),
        ("close", _Plain),
        ("describe", _Plain),
        ("copy_in", _Copy),
        ("execute", _Plain),
        ("copy_out", _Copy),
        ("reshape", _Reshape),
        ("poison_to_wait", c_void_p * 5),
        ("property", _Property),
    )


def _set_shape(tensor: _Tensor, shape: Shape, spec: TensorSpec) -> None:
    tensor.shape.rank = len(shape)
    tensor.shape.dims[: len(shape)] = shape
    tensor.bytes = 0 if min(shape, default=0) < 0 else prod(shape) * spec.dtype.itemsize


def _tensors(specs: list[TensorSpec]) -> "ctypes.Array[_Tensor]":
    tensors = (_Tensor * len(specs))(
        *(_Tensor(s.name.encode(), s.dtype.name.encode()) for s in specs)
    )
    for tensor, spec in zip(tensors, specs, strict=True):
        _set_shape(tensor, spec.shape, spec)
    return tensors


class _Session:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.library = ctypes.create_string_buffer(str(getattr(model, "library", "")).encode())
        self._input_specs: list[TensorSpec] = list(model.inputs)
        self._output_specs: list[TensorSpec] = list(model.outputs)
        self._inputs, self._outputs = _tensors(self._input_specs), _tensors(self._output_specs)
        self.description = _Model(
            ctypes.sizeof(_Model),
            len(self._inputs),
            self._inputs,
            len(self._outputs),
            self._outputs,
            0,
        )
        self._arguments = [np.empty(s.shape, s.dtype) for s in self._input_specs if not s.is_free]
        self._results: list[Array] = []
        self._result_shapes: list[Shape] | None = None

    def reshape(self, given: Any) -> None:
        shapes = [tuple(given[i].dims[: given[i].rank]) for i in range(len(self._inputs))]
        for spec, shape in zip(self._input_specs, shapes, strict=True):
            if not spec.accepts(shape):
                raise RunError(f"the input {spec} cannot take the shape {list(shape)}")
        self._arguments = [
            np.empty(shape, s.dtype) for shape, s in zip(shapes, self._input_specs, strict=True)
        ]
        for tensor, shape, spec in zip(self._inputs, shapes, self._input_specs, strict=True):
            _set_shape(tensor, shape, spec)
        for tensor, spec in zip(self._outputs, self._output_specs, strict=True):
            _set_shape(tensor, spec.shape, spec)
        self._result_shapes = None

    def copy_in(self, sources: Any) -> None:
        if len(self._arguments) != len(self._inputs):
            raise RunError("the model's input shapes have not been set")
        for position, array in enumerate(self._arguments):
            ctypes.memmove(array.ctypes.data, sources[position], array.nbytes)

    def execute(self) -> None:
        results = self.model.infer(self._arguments)
        if not isinstance(results, list | tuple) or len(results) != len(self._outputs):
            raise RunError(f"infer must return a list of {len(self._outputs)} arrays")
        self._results = [np.asarray(result) for result in results]
        shapes = [result.shape for result in self._results]
        if shapes != self._result_shapes:
            for tensor, spec, shape in zip(self._outputs, self._output_specs, shapes, strict=True):
                if not spec.accepts(shape):
                    raise RunError(f"infer gave the shape {list(shape)} for the output {spec}")
                _set_shape(tensor, shape, spec)
            self._result_shapes = shapes

    def copy_out(self, targets: Any) -> None:
        for position, (result, spec) in enumerate(
            zip(self._results, self._output_specs, strict=True)
        ):
            if result.dtype != spec.dtype:
                raise RunError(f"infer gave {result.dtype} for the output {spec}")
            dense = np.ascontiguousarray(result)
            ctypes.memmove(targets[position], dense.ctypes.data, dense.nbytes)


class PythonBackend:
    """Must outlive its sessions, since it owns the callbacks that the core calls."""

    def __init__(self, factory: Callable[..., Any], options: dict[str, Any], origin: str) -> None:
        self._factory, self._options = factory, options
        self._sessions: dict[int, _Session] = {}
        self._handles = itertools.count(1)
        self._messages: dict[bytes, ctypes.Array[ctypes.c_char]] = {}
        sessions, guarded = self._sessions, self._guarded
        self._table = _Table(
            ctypes.sizeof(_Table),
            _ABI_MAJOR,
            _Open(guarded(self._open)),
            _Plain(guarded(lambda handle: getattr(sessions.pop(handle).model, "close", tuple)())),
            _Plain(lambda handle: ctypes.addressof(sessions[handle].description)),
            _Copy(guarded(lambda handle, sources: sessions[handle].copy_in(sources))),
            _Plain(guarded(lambda handle: sessions[handle].execute())),
            _Copy(guarded(lambda handle, targets: sessions[handle].copy_out(targets))),
            _Reshape(guarded(lambda handle, shapes: sessions[handle].reshape(shapes))),
            property=_Property(self._property),
        )
        self.backend = _core.Backend.at(ctypes.addressof(self._table), origin)

    def _open(self, config: Any, result: Any) -> None:
        path = Path(config.contents.model_path.decode(errors="surrogateescape"))
        session = _Session(self._factory(path, config.contents.device, dict(self._options)))
        result[0] = handle = next(self._handles)
        self._sessions[handle] = session

    def _property(self, handle: int, key: bytes) -> int | None:
        library = self._sessions[handle].library
        return ctypes.addressof(library) if key == b"library" and library.value else None

    def _guarded(self, step: Callable[..., object]) -> Callable[..., int | None]:
        def call(*arguments: object) -> int | None:
            try:
                step(*arguments)
            except BaseException as error:  # ctypes would print it and report success
                if not isinstance(error, DnmetisError):
                    traceback.print_exc()
                text = (
                    str(error)
                    if isinstance(error, DnmetisError)
                    else f"the backend raised {error!r}"
                )
                raw = text.encode(errors="replace")
                return ctypes.addressof(
                    self._messages.setdefault(raw, ctypes.create_string_buffer(raw))
                )
            return None

        return call
