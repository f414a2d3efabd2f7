"""The `datasets` section."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dnmetis_orch.scenario.fields import (
    ANY_CASE,
    CallableName,
    Count,
    FilePath,
    ImageSize,
    RelativePath,
    Section,
    one_or_more,
    shorthand,
)

IMAGENET_NORMALIZE = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
Interpolation = Annotated[Literal["nearest", "bilinear", "bicubic", "area", "lanczos"], ANY_CASE]


class Resize(Section):
    shorter: ImageSize | None = None
    """The shorter side's new length; the longer side is scaled and rounded down. As
    `[height, width]`, each side has its own base length."""
    size: ImageSize | None = None
    """A fixed `[height, width]`, or one number for both."""
    interpolation: Interpolation = "bilinear"

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.shorter is None) == (self.size is None):
            raise ValueError("give either shorter or size")
        return self


class Letterbox(Section):
    size: ImageSize
    """The image is scaled to fit inside `[height, width]`, and centred."""
    fill: Annotated[int, Field(ge=0, le=255)] = 114
    """The grey level of the border."""
    interpolation: Interpolation = "bilinear"


class Normalize(Section):
    mean: Annotated[list[float], one_or_more(float | list[float])] = [0.0]
    """On the 0..1 scale, in the order of `color`; one value, or one for each channel."""
    std: Annotated[list[Annotated[float, Field(gt=0)]], one_or_more(float | list[float])] = [1.0]
    """Likewise."""


class Step(Section):
    resize: Resize | None = None
    center_crop: ImageSize | None = None
    """`[height, width]`, or one number for both."""
    letterbox: Annotated[Letterbox, shorthand("size", int | tuple[int, int] | Letterbox)] | None = (
        None
    )
    normalize: Normalize | None = None
    """Must come last. Without it, a model gets the values 0 to 255."""
    call: CallableName | None = None
    """Your own function from an image's path to its tensor, as the only step."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("a step does exactly one thing; start each with its own dash")
        return self


class ImageDataset(Section):
    kind: Literal["images"]
    path: FilePath
    """The folder of images."""
    labels: RelativePath | None = None
    """`file label` lines, in that folder or beside the scenario. Default: `val_map.txt`, else
    class folders in sorted order, else no labels."""
    limit: Count | None = None
    """Use only the first samples."""
    library: Annotated[Literal["pillow", "opencv"], ANY_CASE] = "pillow"
    """Whose decoding, EXIF handling, resizing and crop rounding to use."""
    color: Annotated[Literal["rgb", "bgr", "gray"], ANY_CASE] = "rgb"
    preprocess: list[Step] = []
    layout: Annotated[Literal["nchw", "nhwc", "auto"], ANY_CASE] = "nchw"
    """`auto` takes whichever fits the model. A static AIPP input always takes NHWC."""
    dtype: str | None = None
    """Only a check: the type that you expect the model's input to have."""

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3

    @property
    def normalize(self) -> Normalize | None:
        return self.preprocess[-1].normalize if self.preprocess else None

    @property
    def call(self) -> str | None:
        return self.preprocess[0].call if self.preprocess else None

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        if any(step.normalize for step in self.preprocess[:-1]):
            raise ValueError("normalize must be the last preprocess step")
        if len(self.preprocess) > 1 and any(step.call for step in self.preprocess):
            raise ValueError("call replaces all preprocessing; make it the only step")
        if self.normalize and {len(self.normalize.mean), len(self.normalize.std)} - {
            1,
            self.channels,
        }:
            raise ValueError(f"normalize takes 1 or {self.channels} values for {self.color} images")
        return self


class TensorDataset(Section):
    kind: Literal["tensors"]
    inputs: Annotated[
        dict[str, Annotated[list[FilePath], Field(min_length=1), one_or_more(Path | list[Path])]],
        Field(min_length=1),
    ]
    """By input name (or position, from 0): a folder of `.npy` or `.bin` files, one stacked
    `.npy`, or a list of files."""
    stacked: bool = True
    """A lone `.npy` file holds all the samples along its first axis, not just one."""
    whole_batches: Annotated[
        bool | None,
        BeforeValidator(
            lambda v: None if v == "auto" else v, json_schema_input_type=bool | Literal["auto"]
        ),
    ] = False
    """Each file holds a whole batch, not one sample. `auto` goes by the first file's size."""
    labels: FilePath | None = None
    """`stem label` lines, or an `.npy` of labels in the samples' order."""
    limit: Count | None = None
    """Use only the first samples."""


def _lower_kind(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        return {**value, "kind": value["kind"].lower()}
    return value


Dataset = Annotated[
    ImageDataset | TensorDataset, Field(discriminator="kind"), BeforeValidator(_lower_kind)
]
