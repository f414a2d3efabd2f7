"""How a tokenizer pads and truncates, which transformers saves in files beside `tokenizer.json`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import BaseModel

from dnmetis_orch.base.files.json_file import read_json
from dnmetis_orch.cases.companions import companions

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer, Tokenizer

Side = Literal["left", "right"]
_USUAL_PAD_TOKENS = ("[PAD]", "<pad>")


class Fitting(NamedTuple):
    pad_token: str | None  # only as the files beside it give it
    padding_side: Side
    truncation_side: Side


class _Token(BaseModel):
    content: str


class _Settings(BaseModel):
    pad_token: str | _Token | None = None
    padding_side: Side | None = None
    truncation_side: Side | None = None


def _own_fitting(tokenizer: "Tokenizer") -> Fitting:
    sides = (tokenizer.padding, tokenizer.truncation)
    return Fitting(None, *(each.direction if each else "right" for each in sides))


def read_fitting(path: Path, tokenizer: "Tokenizer") -> Fitting:
    fitting = _own_fitting(tokenizer)
    for file in filter(Path.is_file, companions(path)):
        saved = read_json(file, _Settings, "a tokenizer's settings")
        token = saved.pad_token.content if isinstance(saved.pad_token, _Token) else saved.pad_token
        fitting = Fitting(
            token or fitting.pad_token,
            saved.padding_side or fitting.padding_side,
            saved.truncation_side or fitting.truncation_side,
        )
    return fitting


def overrides_the_tokenizer(fitting: Fitting, tokenizer: "Tokenizer") -> bool:
    own_tokens = (tokenizer.padding.pad_token,) if tokenizer.padding else _USUAL_PAD_TOKENS
    if fitting.pad_token and fitting.pad_token not in own_tokens:
        return True
    return fitting._replace(pad_token=None) != _own_fitting(tokenizer)


def pad_id_of(
    fitting: Fitting, tokenizer: "Tokenizer", compiled: "CompiledTokenizer"
) -> int | None:
    """A decoder's classifier finds a text's end by this id, whatever the mask says."""
    found = (
        compiled.token_to_id(fitting.pad_token) if fitting.pad_token else None,
        tokenizer.padding.pad_id if tokenizer.padding else None,
        *map(compiled.token_to_id, _USUAL_PAD_TOKENS),
    )
    return next((each for each in found if each is not None), None)
