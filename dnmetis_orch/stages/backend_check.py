"""Running the conformance checks on a backend."""

import os
import pickle
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.process import Children, describe_exit
from dnmetis_orch.cann.toolkit import toolkit_of_this_process
from dnmetis_orch.measure.choice import check_backend
from dnmetis_orch.measure.job import Job
from dnmetis_orch.scenario.cases import Case
from dnmetis_orch.scenario.models import Backend, Model


def check_conformance(backend: Backend, model: Model, device: int) -> list[tuple[str, str | None]]:
    """Each check, with what went wrong."""
    check_backend(backend)
    if not model.path.exists():
        raise InputError(f"{model.path}: no such model file")
    toolkit = toolkit_of_this_process() if backend.is_acl else None
    environment = toolkit.environment.applied_to() if toolkit else os.environ
    with tempfile.TemporaryDirectory() as name, open(os.dup(2), "wb") as chatter:
        folder, case = Path(name), Case(model.name, model, None, None, backend, {})
        (folder / "job").write_bytes(
            pickle.dumps(
                Job(case, model.path, device, toolkit.libraries if toolkit else (), None, folder)
            )
        )
        (folder / "results").touch()
        command = [sys.executable, "-P", "-m", "dnmetis_orch.measure.conformance", name]
        status = Children().run(command, environment, chatter, model.timeout)
        said = []
        with (folder / "results").open("rb") as results, suppress(EOFError):
            while True:
                said.append(pickle.load(results))
    if status != 0 or len(said) % 2:
        said += [] if len(said) % 2 else ["exits"]
        said.append(
            "the process hung" if status is None else f"the process {describe_exit(status)}"
        )
    return list(zip(said[::2], said[1::2], strict=True))
