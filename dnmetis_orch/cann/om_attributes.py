"""An operator's attributes in an `.om`. From CANN 7 on, their names and texts may be numbers."""

from typing import Any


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

    def texts(self, operator: Any, name: str) -> list[str]:
        """Of an attribute that is a list of them. Empty where it is absent, or damaged."""
        for entry in operator.attributes:
            key, found = entry.key, list(entry.value.list.texts)
            try:
                if key.startswith(b"\0"):
                    index = sum((digit - 1) * 127**place for place, digit in enumerate(key[1:9]))
                    key = self._names[index]
                    if key == name.encode() and self._is_text[index]:
                        found = [self._texts[number] for number in entry.value.list.numbers]
            except IndexError:
                continue
            if key == name.encode():
                return [text.decode(errors="replace") for text in found]
        return []
