"""The sentences and labels of a text dataset, and its tokenizer."""

from pathlib import Path
from typing import TYPE_CHECKING

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files.digests import digest_of, hash_path
from dnmetis_orch.base.files.text import read_text
from dnmetis_orch.models.datasets.labels import whole_number
from dnmetis_orch.models.datasets.samples import Index
from dnmetis_orch.models.datasets.splits import read_split
from dnmetis_orch.models.datasets.text.fitting import overrides_the_tokenizer, read_fitting
from dnmetis_orch.models.datasets.text.keys import TextKeys
from dnmetis_orch.models.datasets.text.table import read_columns
from dnmetis_orch.models.extras import require_tasks

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def read_tokenizer(spec: TextKeys) -> "Tokenizer":
    from tokenizers import Tokenizer

    text = read_text(spec.tokenizer).text
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # the library has no class of its own
        raise InputError(f"{spec.tokenizer}: not a tokenizer.json: {error}") from None


def _label(spec: TextKeys, cell: str, line: int) -> int:
    if spec.classes:
        for position, name in enumerate(spec.classes):
            if name.casefold() == cell.casefold():
                return position
        raise InputError(f'{spec.path}:{line}: the label "{cell[:80]}" is not among classes')
    if (number := whole_number(cell)) is None:
        fix = "for words, list them in classes" if cell else "it is empty"
        raise InputError(f'{spec.path}:{line}: the label "{cell[:80]}" is no whole number; {fix}')
    return number


def _rows(spec: TextKeys, text: str) -> dict[str, tuple[tuple[str, ...], int | None]]:
    """Each one's sentences and label, by its name."""
    wanted, rows = [*spec.text, *filter(None, [spec.label])], {}
    for count, (line, cells) in enumerate(read_columns(spec.path, text, wanted, spec.columns), 1):
        if not any(sentences := tuple(cells[: len(spec.text)])):
            raise InputError(f"{spec.path}:{line}: has no text in {' or '.join(spec.text)}")
        rows[f"row-{count}"] = sentences, _label(spec, cells[-1], line) if spec.label else None
    if not rows:
        raise InputError(f"{spec.path}: has no rows")
    return rows


def index_text(spec: TextKeys, base: Path) -> Index:
    require_tasks("a text dataset", "tokenizers")
    fitting = read_fitting(spec.tokenizer, loaded := read_tokenizer(spec))
    text, notes = read_text(spec.path, encoding=spec.encoding)
    rows = _rows(spec, text)
    split = read_split(spec, base, lambda name: name.lower() if name.lower() in rows else None)
    chosen = [name for name in rows if not split or name in split.samples]
    names = chosen[: spec.limit]
    texts = [rows[name][0] for name in names]
    labels = [rows[name][1] for name in names] if spec.label else []
    tokenizer = hash_path(spec.tokenizer)
    content: list[object] = [texts, labels, tokenizer, spec.max_length, spec.inputs]
    if overrides_the_tokenizer(fitting, loaded):  # only then, so that pinned digests still match
        content.append(list(fitting))
    return Index(
        names,
        labels or None,
        digest_of(content),
        notes=notes + (split.notes if split else []),
        file_digests={"tokenizer": [tokenizer, digest_of(list(fitting))]},
        before_limit=len(chosen),
        texts=texts,
    )
