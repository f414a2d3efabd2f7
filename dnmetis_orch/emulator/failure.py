"""How the emulated atc and library refuse."""

from dnmetis_orch.emulator.limits import note_limit


class Refusal(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class AtcFailure(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")


def bad_flag(flag: str, message: str) -> AtcFailure:
    return AtcFailure("E10001", f"--{flag}: {message}")


def cannot_emulate(message: str) -> AtcFailure:
    reason = f"the emulator cannot run this: {message}"
    note_limit(reason)
    return AtcFailure("EMU001", reason)
