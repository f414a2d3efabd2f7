"""The JSON Schemas in schemas/. `make schemas` writes them; a test keeps them current."""

import json
import sys
from pathlib import Path
from typing import Any

from dnmetis_orch.results import Report
from dnmetis_orch.scenario.root import Scenario

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def _allowing_variables(node: Any) -> Any:
    """An editor sees the file before `${var}` is filled in, so any scalar may be one."""
    if isinstance(node, list):
        return [_allowing_variables(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {
        key: value if key == "default" else _allowing_variables(value)
        for key, value in node.items()
    }
    if (
        node.get("type") not in ("integer", "number", "boolean")
        and not {"enum", "pattern"} & node.keys()
    ):
        return node
    notes = {key: node.pop(key) for key in ("title", "description", "default") if key in node}
    return {**notes, "anyOf": [node, _VARIABLE]}


def scenario_schema() -> dict[str, Any]:
    schema = Scenario.model_json_schema()
    for section in (schema, schema["$defs"]["Model"]):
        section["required"].remove("name")  # it defaults to a file's stem
    return {**_allowing_variables(schema), "patternProperties": {"^x-": {}}}


def schemas() -> dict[str, str]:
    generated = {"scenario": scenario_schema(), "report": Report.model_json_schema()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | schema, indent=1) + "\n"
        for name, schema in generated.items()
    }


if __name__ == "__main__":
    for file_name, text in schemas().items():
        Path(sys.argv[1], file_name).write_text(text)
