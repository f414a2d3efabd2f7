"""`expect_operators`: was this vendor the first candidate when the model was compiled?"""

import difflib

from dnmetis_orch.base.errors import some
from dnmetis_orch.results import Conversion, TargetResult, Verdict


def _outcome(
    op_type: str, vendor: str, conversion: Conversion | None, compiled: list[str] | None
) -> tuple[Verdict, str]:
    if conversion is None:
        return "inconclusive", "dnmetis did not convert this .om, and the file names no vendors"
    first = {o.engine: o.vendor for o in conversion.operators if o.op_type == op_type}
    if vendor not in (first.values() or ["built-in"]):
        winners = " and ".join(sorted(set(first.values())))
        near = difflib.get_close_matches(op_type, [o.op_type for o in conversion.operators], n=1)
        hint = f'; did you mean "{near[0]}"?' if near else ""
        nobody = f"no package provides it for {conversion.soc}{hint}"
        return "failed", f"{winners} comes first" if first else nobody
    if compiled is None:
        return "inconclusive", f"{vendor} comes first, but the .om does not list its operators"
    if op_type not in compiled:
        return (
            "failed",
            f"the .om holds no {op_type} (fused away, or never used); it has {some(compiled, 8)}",
        )
    if len(set(first.values())) > 1:
        rivals = ", ".join(f"{name} on {engine}" for engine, name in first.items())
        return "inconclusive", f"priorities do not choose between engines: {rivals}"
    return "passed", f"{vendor} is the first candidate"


def judge_operators(
    expected: dict[str, str], conversion: Conversion | None, compiled: list[str] | None
) -> list[TargetResult]:
    results = []
    for op_type, vendor in expected.items():
        status, message = _outcome(op_type, vendor, conversion, compiled)
        results.append(
            TargetResult(
                metric=f"operator:{op_type}",
                rule="vendor",
                limit=vendor,
                status=status,
                message=message,
            )
        )
    return results
