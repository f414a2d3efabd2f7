"""An operator's attributes in an `.om`. From CANN 7 on, their names and texts may be numbers."""

from typing import Any


class Attributes:
    """Of one operator or tensor. One that is absent or damaged reads as empty."""

    def __init__(self, values: dict[bytes, tuple[Any, list[bytes] | None]]) -> None:
        self._values = values  # each with the table that its numbers stand for texts in

    def texts(self, name: str) -> list[str]:
        value, table = self._values.get(name.encode(), (None, None))
        if value is None:
            return []
        found = list(value.list.texts) if value.HasField("list") else [value.text]
        if table is not None:
            numbers = value.list.numbers if value.HasField("list") else [value.number]
            found = [table[number] for number in numbers if 0 <= number < len(table)]
        return [text.decode(errors="replace") for text in found]

    def text(self, name: str) -> str:
        return "".join(self.texts(name)[:1])

    def number(self, name: str) -> int | None:
        value, _ = self._values.get(name.encode(), (None, None))
        return None if value is None else int(value.number)


class AttributeReader:
    """For the operators of one model definition."""

    def __init__(self, model: Any) -> None:
        tables = {entry.key: entry.value.list for entry in model.attributes}
        self._names, self._texts, self._is_text = (
            list(getattr(tables.get(key), field, ()))
            for key, field in (
                (b"attr_name_enum", "texts"),
                (b"attr_value_enum", "texts"),
                (b"attrs_use_string_value", "flags"),
            )
        )

    def of(self, owner: Any) -> Attributes:
        values: dict[bytes, tuple[Any, list[bytes] | None]] = {}
        for entry in owner.attributes:
            if not (key := entry.key).startswith(b"\0"):
                values[key] = entry.value, None
                continue
            index = sum((digit - 1) * 127**place for place, digit in enumerate(key[1:9]))
            if 0 <= index < min(len(self._names), len(self._is_text)):
                table = self._texts if self._is_text[index] else None
                values[self._names[index]] = entry.value, table
        return Attributes(values)
