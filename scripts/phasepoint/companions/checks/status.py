"""The outcome of a check, in oneapi-agent-toolkit's form."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    """From best to worst."""

    OK = "ok"
    TOOLCHAIN_MISSING = "toolchain_missing"
    TIMEOUT = "timeout"
    ERROR = "error"
    FAIL = "fail"
    """The check ran, and does not hold."""

    @property
    def exit_code(self) -> int:
        return {Status.OK: 0, Status.FAIL: 1}.get(self, 2)


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index)


@dataclass(frozen=True)
class Result:
    status: Status
    summary: str
    evidence: dict[str, Any] = field(default_factory=dict)
    limitations: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.status == Status.OK


class CheckError(Exception):
    """A check could not go on. Whose fault that is decides the status, so callers may change it."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status

    def result(self, subject: str) -> Result:
        return Result(self.status, f"{subject} {self}")

    def of_reference(self, subject: str) -> Result:
        """A broken reference says nothing about the candidate, so it is never `fail`."""
        status = Status.ERROR if self.status == Status.FAIL else self.status
        return Result(status, f"{subject} {self}")
