"""From a SoC's full name to the directory that packages keep its operators in."""

import re

# Not a matter of dropping digits: Ascend910B is a first-generation chip, unlike Ascend910B1.
_FAMILIES = (
    (r"Ascend310B\d", "ascend310b"),
    (r"Ascend310P\d?", "ascend310p"),
    (r"Ascend910(Pro|Premium)?[AB]", "ascend910"),
    (r"Ascend910B\d.*", "ascend910b"),
    (r"Ascend910_93.*", "ascend910_93"),
    (r"Ascend910_95.*", "ascend910_95"),
    (r"Ascend950.*", "ascend950"),
    (r"Ascend350.*", "ascend350"),
    (r"Ascend035[AB]?", "ascend035"),
)


# One chip of each common family, for where only a package's folders are known.
TYPICAL_SOCS = (
    "Ascend310P3",
    "Ascend910B3",
    "Ascend310B4",
    "Ascend910_9391",
    "Ascend910A",
    "Ascend310",
)


def soc_directory(soc: str) -> str:
    return next((folder for name, folder in _FAMILIES if re.fullmatch(name, soc)), soc.lower())
