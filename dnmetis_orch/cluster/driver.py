"""Where cases run: on the NPUs of a Ray cluster, which does the scheduling."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.base.progress import advance, log
from dnmetis_orch.cluster.fleet import Fleet, Node, connected, is_loss, raised_on
from dnmetis_orch.cluster.node import Outcome, run_case, write_folder
from dnmetis_orch.cluster.shipping import pack
from dnmetis_orch.results import CaseResult, Report
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.stages.settings import Settings
from dnmetis_orch.stages.workload import Workload

_MOST_ATTEMPTS = 3


@dataclass
class _Entry:
    case: Case
    position: int
    blank: CaseResult
    converted: bool = False
    is_over: bool = False
    notes: list[str] = field(default_factory=list)


class _Dispatch:
    def __init__(
        self, fleet: Fleet, cases: list[Case], report: Report, out: Path, convert_only: bool
    ) -> None:
        self._fleet, self._report, self._out, self._convert_only = fleet, report, out, convert_only
        self._entries = [
            _Entry(case, i, report.cases[i].model_copy(deep=True)) for i, case in enumerate(cases)
        ]

    def _nodes_for(self, entry: _Entry) -> list[Node]:
        return [
            node
            for node in self._fleet.nodes
            if self._convert_only or entry.case.soc in (None, node.soc)
        ]

    def _not_run(self, entry: _Entry, status: Any, reason: str) -> None:
        result, entry.is_over = self._report.cases[entry.position], True
        result.status, result.soc, result.notes = status, entry.case.soc, entry.notes
        result.error, result.inconclusive = (reason, []) if status == "error" else (None, [reason])

    def set_aside_the_unservable(self) -> None:
        for entry in self._entries:
            if not self._nodes_for(entry):
                self._not_run(entry, "inconclusive", f"not run: no node has {entry.case.soc}")

    def _take(self, entry: _Entry, outcome: Outcome) -> None:
        result, saved = outcome.result, entry.case.model.save_outputs
        files, prefix = dict(outcome.files), f"{result.name}/outputs/"
        if saved and saved.path:
            outputs = {
                name.removeprefix(prefix): files.pop(name)
                for name in outcome.files
                if name.startswith(prefix)
            }
            write_folder(saved.path, outputs)
        write_folder(self._out, files)
        entry.converted |= result.converted
        if not outcome.is_ready:
            result.error = result.error and result.error.replace(outcome.out, str(self._out))
            result.converted, result.notes = entry.converted, entry.notes + result.notes
            self._report.cases[entry.position], entry.is_over = result, True

    def convert(self) -> None:
        """Each conversion is made on one node, and copied to the others that may need it."""
        makers: dict[tuple[str, ...], Node] = {}
        load: Counter[str] = Counter()
        jobs = []
        for entry in self._entries:
            by_keys: dict[tuple[str, ...], list[Node]] = {}
            for node in self._nodes_for(entry):
                by_keys.setdefault(node.prepared.keys.get(entry.case.name, ()), []).append(node)
            for keys, nodes in by_keys.items():
                if not keys and not self._convert_only:
                    continue
                if keys not in makers:
                    makers[keys] = min(
                        nodes, key=lambda n: (not n.prepared.cached.issuperset(keys), load[n.id])
                    )
                    load[makers[keys].id] += 1
                lacking = [
                    (key, n)
                    for key in keys
                    for n in nodes
                    if key not in n.prepared.cached and n is not makers[keys]
                ]
                for key, node in lacking:
                    node.prepared.cached.add(key)
                pending = makers[keys].agent.convert.remote(
                    entry.blank, list({key for key, _ in lacking})
                )
                jobs.append((entry, makers[keys], lacking, pending))

        copies: dict[str, list[Any]] = {node.id: [] for node in self._fleet.nodes}
        for entry, maker, lacking, pending in jobs:
            try:
                outcome: Outcome = ray.get(pending)
            except RayError as error:
                if not is_loss(error):
                    raise raised_on(maker.name, error) from None
                self._fleet.lose(maker)  # whichever node gets the case will convert it
                continue
            if not entry.is_over:
                outcome.result.node = maker.name
                self._take(entry, outcome)
            for key, node in lacking if outcome.is_ready else ():
                copies[node.id].append(node.agent.adopt.remote(key, outcome.conversions[key]))
        self._fleet.on_each(lambda node: copies[node.id])

    def _submit(self, entry: _Entry, pending: dict[Any, _Entry]) -> None:
        nodes = self._nodes_for(entry)
        if not nodes or len(entry.notes) >= _MOST_ATTEMPTS:
            why = (
                "every node that could run it was lost"
                if not nodes
                else "it was lost on every attempt"
            )
            self._not_run(entry, "error", f"not run: {why}")
            return
        task = _RUN_CASE.options(
            label_selector={"ray.io/node-id": f"in({','.join(n.id for n in nodes)})"}
        )
        pending[task.remote({node.id: (node.name, node.agent) for node in nodes}, entry.blank)] = (
            entry
        )

    def measure(self) -> None:
        pending: dict[Any, _Entry] = {}
        for entry in self._entries:
            if not entry.is_over:
                self._submit(entry, pending)
        while pending:
            for finished in ray.wait(list(pending), timeout=0.5)[0]:
                entry = pending.pop(finished)
                try:
                    self._take(entry, ray.get(finished))
                    log.info("%s: %s", entry.case.name, self._report.cases[entry.position].status)
                except RayError as error:
                    # Only a lost case runs again. One that gave a verdict, any verdict, never does.
                    if not is_loss(error):
                        self._not_run(entry, "error", str(raised_on("its node", error)))
                        continue
                    entry.notes.append(
                        f"ran again, since its node or Ray worker was lost ({type(error).__name__})"
                    )
                    self._fleet.drop_the_dead()
                    self._submit(entry, pending)
                advance("cases", sum(e.is_over for e in self._entries), len(self._entries))
            self._fleet.drop_the_dead()
            for task, entry in list(pending.items()):
                if not self._nodes_for(entry):  # Ray would keep it waiting for ever
                    ray.cancel(task, force=True)
                    self._submit(pending.pop(task), pending)


_RUN_CASE = ray.remote(num_cpus=0, resources={"NPU": 1}, max_retries=0)(run_case)


def _choose_nodes(fleet: Fleet, cases: list[Case], convert_only: bool) -> None:
    wanted = {case.soc for case in cases}
    socs = {node.soc for node in fleet.nodes}
    if any(case.backend.is_acl and case.soc is None for case in cases) and len(socs) > 1:
        raise InputError(
            f"the nodes have several SoCs ({', '.join(sorted(map(str, socs)))}); set toolkit.soc"
        )
    if cases and None not in wanted and not convert_only:
        fleet.nodes = [node for node in fleet.nodes if node.soc in wanted]


def _describe(fleet: Fleet, report: Report) -> None:
    report.nodes = {node.name: node.prepared.deployment for node in fleet.nodes}
    for name, deployment in reversed(report.nodes.items()):
        report.environment, report.opps, report.operators = (
            deployment.environment,
            deployment.opps,
            deployment.operators,
        )
        report.emulated |= deployment.emulated
        report.changes[:0] = [
            c.model_copy(update={"path": f"{name}:{c.path}"}) for c in deployment.changes
        ]
    report.notes += dict.fromkeys(note for node in report.nodes.values() for note in node.notes)
    for node in fleet.nodes:
        for dataset, digest in node.prepared.datasets.items():
            if digest != fleet.nodes[0].prepared.datasets[dataset]:
                raise InputError(
                    f"the dataset {dataset} differs between the nodes "
                    f"{fleet.nodes[0].name} and {node.name}"
                )


def run_on_cluster(
    scenario: Scenario, settings: Settings, workload: Workload, report: Report
) -> None:
    shipment = pack(scenario, workload.cases)
    with connected(settings.ray or "auto"):
        fleet = Fleet(report.notes)
        fleet.start(shipment.scenario, settings)
        _choose_nodes(fleet, workload.cases, settings.convert_only)
        reached = len(fleet.nodes)
        fleet.prepare(shipment, workload.pinned)
        _describe(fleet, report)
        if len(fleet.nodes) < reached and not (fleet.nodes and workload.cases):
            raise RunError("a node was lost before its packages were installed")
        dispatch = _Dispatch(
            fleet, workload.cases, report, settings.report_folder(scenario), settings.convert_only
        )
        dispatch.set_aside_the_unservable()
        dispatch.convert()
        dispatch.measure()
