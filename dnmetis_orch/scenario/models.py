"""The `models` section."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from dnmetis_orch.scenario.fields import (
    ANY_CASE,
    CallableName,
    Count,
    FilePath,
    ImageSize,
    Name,
    Number,
    Options,
    Percentage,
    Seconds,
    Section,
    Tolerance,
    base_of,
    is_percentage,
    one_or_more,
    resolve,
    shorthand,
    switchable,
)
from dnmetis_orch.scenario.metrics import METRICS, Direction, Metric

_RESERVED_FLAGS = {
    "model": "use the model's path",
    "output": "use --convert-only to export the .om",
    "soc_version": "use toolkit.soc",
    "mode": "only plain conversion is supported",
}


class Backend(Section):
    name: Annotated[str, ANY_CASE] | None = None
    """`acl`, `onnxruntime`, or a backend that an installed package registers."""
    library: FilePath | None = None
    """A shared library built against `dnmetis_backend.h`."""
    python: CallableName | None = None
    """A Python class, as `file.py:Class` or `module:Class`."""
    options: Options = {}
    """Passed to the backend."""

    @field_validator("options")
    @classmethod
    def _resolve_acl_json(cls, options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if info.data.get("name") == "acl" and "acl_json" in options:
            return {**options, "acl_json": str(resolve(str(options["acl_json"]), base_of(info)))}
        return options

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.name, self.library, self.python].count(None) != 2:
            raise ValueError("give exactly one of name, library and python")
        return self

    @property
    def label(self) -> str:
        """What reports call it: free of this host's paths, so that baselines travel."""
        return self.name or Path(self.library or self.python or "").name

    @property
    def is_acl(self) -> bool:
        return self.name == "acl"


BackendChoice = Annotated[Backend, shorthand("name", str | Backend)]


class Target(Section):
    min: Number | None = None
    max: Number | None = None
    max_regression: Percentage | None = None
    """How much worse than the baseline's value is still allowed."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if self.min is None and self.max is None and self.max_regression is None:
            raise ValueError("a target needs min, max or max_regression")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them")
        return self


def _percentages_are_fractions(targets: Any) -> Any:
    for name, target in targets.items() if isinstance(targets, dict) else ():
        bounds = [target.get("min"), target.get("max")] if isinstance(target, dict) else []
        if name in METRICS and not METRICS[name].fraction and any(map(is_percentage, bounds)):
            raise ValueError(f"{name} is not a fraction; did you mean max_regression?")
    return targets


Targets = Annotated[dict[str, Target], BeforeValidator(_percentages_are_fractions)]


class Batch(Section):
    size: Count
    targets: Targets = {}
    """Replace the model's targets on the same metrics."""


class OutputTolerance(Section):
    atol: Tolerance | None = None
    rtol: Tolerance | None = None


class Reference(Section):
    model: FilePath | None = None
    """An ONNX model, run by stock ONNX Runtime on the same inputs."""
    outputs: FilePath | None = None
    """A folder of golden outputs, named as `save_outputs` names them."""
    atol: Tolerance = 1e-3
    rtol: Tolerance = 1e-3
    tolerances: dict[str, OutputTolerance] = {}
    """For single outputs, by name or position."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.model is None) == (self.outputs is None):
            raise ValueError("give either model or outputs")
        return self


class Performance(Section):
    warmup: Annotated[int, Field(ge=0, le=10**8)] = 10
    """Untimed runs before each phase."""
    iterations: Annotated[int, Field(ge=1, le=10**8)] = 500
    """The least number of timed runs in each phase."""
    seconds: Seconds = 2
    """The least duration of each phase."""
    max_seconds: Seconds = 30
    """How long a phase may sample on while a percentile or a live comparison is unsettled."""
    streams: Annotated[int, Field(ge=1, le=32)] = 1
    """Copies of the model that run at once in the `throughput` phase."""
    check_outputs: bool = True
    """Turn off only for a model whose outputs are meant to differ from run to run."""


class UserMetric(Section):
    call: CallableName
    """Takes the samples with their outputs, and returns a dict of numbers."""
    returns: Annotated[dict[str, Annotated[Direction, ANY_CASE]], Field(min_length=1)]
    """The names that it returns, and whether `higher` or `lower` is better."""
    options: Options = {}
    """Passed as keyword arguments."""


class SaveOutputs(Section):
    format: Annotated[Literal["npy", "bin", "txt"], ANY_CASE] = "npy"
    path: FilePath | None = None
    """Default: `outputs` in the case's folder of the report."""


def _flag_values(flags: Any) -> Any:
    if not isinstance(flags, dict):
        return flags

    def text(value: Any) -> Any:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return str(value).lower() if isinstance(value, bool) else value

    return {str(flag).lstrip("-"): text(value) for flag, value in flags.items()}


class Model(Section):
    name: Name
    """Default: the file's stem."""
    path: FilePath
    """An `.om` runs as it is; for `acl`, anything else goes through `atc`."""
    backend: BackendChoice | None = None
    """Default: the scenario's."""
    atc: Annotated[
        dict[str, str],
        BeforeValidator(
            _flag_values, json_schema_input_type=dict[str, str | float | bool | list[Any]]
        ),
    ] = {}
    """`atc`'s own flags, without the dashes. An ONNX model's free batch needs no `input_shape`."""
    batch: Annotated[
        list[Annotated[Batch, shorthand("size", int | Batch)]], one_or_more(int | list[int | Batch])
    ] = []
    """A case for each. `${batch}` in the model's text values stands for the size."""
    shapes: dict[str, list[Count]] = {}
    """Whole input shapes, where the model leaves dims free and the data does not settle them."""
    image_size: ImageSize | None = None
    """A shorter way to set the free height and width of an image input."""
    dataset: str | None = None
    """Without one, the model runs on seeded random input."""
    fill: Annotated[Literal["random", "zero"], ANY_CASE] = "random"
    """The input's values where there is no dataset."""
    output: str | None = None
    """The output that `top1`, `top5` and `top1_agreement` score. Default: the first."""
    label_offset: int = 0
    """Added to every label: 1 for a model with a background class first."""
    reference: Reference | None = None
    metric: UserMetric | None = None
    save_outputs: Annotated[SaveOutputs | None, switchable(bool | SaveOutputs)] = None
    expect_operators: dict[str, str] = {}
    """The vendor (or `built-in`) that must be each OpType's first candidate."""
    performance: Annotated[Performance | None, switchable(bool | Performance)] = Field(
        default_factory=Performance
    )
    """`false` skips timing."""
    timeout: Annotated[Seconds, Field(gt=0)] = 600
    """Seconds for measuring one case."""
    convert_timeout: Annotated[Seconds, Field(gt=0)] = 7200
    """Seconds for one run of `atc`."""
    targets: Targets = {}

    @model_validator(mode="before")
    @classmethod
    def _default_name(cls, value: Any) -> Any:
        if isinstance(value, dict) and "name" not in value:
            stem = Path(str(value.get("path", ""))).stem.replace("${batch}", "").strip("._-")
            return {**value, "name": stem or "model"}
        return value

    @field_validator("atc")
    @classmethod
    def _no_reserved_flags(cls, flags: dict[str, str]) -> dict[str, str]:
        for flag in flags.keys() & _RESERVED_FLAGS.keys():
            raise ValueError(f"dnmetis sets {flag} itself; {_RESERVED_FLAGS[flag]}")
        return flags

    @property
    def is_compiled(self) -> bool:
        return self.path.suffix.lower() in (".om", ".om2")

    @property
    def metrics(self) -> dict[str, Metric]:
        own = self.metric.returns if self.metric else {}
        return {**{name: Metric("user", better) for name, better in own.items()}, **METRICS}
