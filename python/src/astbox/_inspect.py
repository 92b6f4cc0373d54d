"""The sandbox provider for Inspect, which loads this module by its entry point."""

import errno
import math
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar, overload

import anyio
from inspect_ai.log import transcript
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
    store,
)

from . import _files
from ._backend import Backend, Command, Outcome, as_failed
from ._errors import EndedError, NodeLostError, RefusedError
from ._options import Options
from ._report import Report
from ._sandbox import encode, make_backend, make_command

T = TypeVar("T")

NOT_EXECUTABLE = 126
WHO_AM_I = ["/bin/sh", "-c", "command -p id -u; command -p id -un"]


@sandboxenv(name="astbox")
class AstboxEnvironment(SandboxEnvironment):
    """A sandbox and an empty workspace for one sample. The config is a profile's name or file."""

    def __init__(self, backend: Backend, report: Report) -> None:
        super().__init__()
        self._backend = backend
        self._report = report
        self._user_names: list[str] | None = None

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if not isinstance(config, str | None):
            raise TypeError(f"astbox takes a profile's name or file, not {type(config).__name__}")
        # The host's package caches may hold the eval's own package, with its answers.
        options: Options = {"profile": config, "no_caches": True}
        backend = await _finish(partial(make_backend, None, options))
        try:
            report = Report.from_dict(await _wait(backend.open))
        except BaseException as error:
            await _finish(backend.close)
            if isinstance(error, RefusedError) and error.report:
                _log(error.report, backend.node)
            raise
        _log(report, backend.node)
        return {"default": cls(backend, report)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            ours = environment.as_type(cls)
            last = await _finish(ours._backend.close) or as_failed(ours._report.data)
            _log(Report.from_dict(last), ours._backend.node)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        await self._check_user(user)
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        outcome = await self._perform(make_command(cmd, input or b"", cwd, env, timeout, limit))
        stdout = outcome.stdout.decode(errors="replace")
        stderr = outcome.stderr.decode(errors="replace")
        if outcome.reason == "time":
            raise SandboxTimeoutError("The command timed out", stdout + stderr, reason="command")
        if outcome.exit_code == NOT_EXECUTABLE and stderr.startswith("astbox: "):
            raise PermissionError(errno.EACCES, "Permission denied", cmd[0])
        return ExecResult(outcome.exit_code == 0, outcome.exit_code, stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._check_user(user)
        _files.check(file, await self._perform(_files.writing(file, encode(contents))))

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        await self._check_user(user)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        outcome = await self._perform(_files.reading(file, limit))
        if len(outcome.stdout) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        _files.check(file, outcome)
        return outcome.stdout.decode() if text else outcome.stdout

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        if self._backend.node:
            raise NotImplementedError(f"the sandbox is on the Ray node {self._backend.node}")
        await self._check_user(user)
        return SandboxConnection(type="astbox", command=f"astbox exec {self._report.id} -- bash")

    def default_polling_interval(self) -> float:
        return 0.2

    async def _check_user(self, user: str | None) -> None:
        if user is None:
            return
        if self._user_names is None:
            self._user_names = (await self.exec(WHO_AM_I)).stdout.split()
        if user not in self._user_names:
            raise SandboxUserUnsupportedError(
                f"an astbox sandbox has one user, and it is not {user!r}; "
                "'user: root' in the profile makes it root"
            )

    async def _perform(self, command: Command) -> Outcome:
        """Inspect shows SandboxUnavailableError to the model, and goes on. That suits what the
        workload can bring about. Anything else fails the sample, and is not scored against it."""
        job = self._backend.begin(command)
        try:
            outcome = await _wait(job.wait)
        except anyio.get_cancelled_exc_class():
            job.cancel()
            raise
        except RefusedError as error:
            raise SandboxUnavailableError(str(error)) from error
        except EndedError as error:
            if isinstance(error, NodeLostError) or error.reason == "operator":
                raise
            raise SandboxUnavailableError(str(error)) from error
        if outcome.reason in ("exit", "signal", "time"):
            return outcome
        message = f"sandbox {self._report.id} has ended ({outcome.reason})"
        if outcome.reason == "operator":
            raise EndedError(message, outcome.reason)
        raise SandboxUnavailableError(message)


def _log(report: Report, node: str | None) -> None:
    facts = {
        "id": report.id,
        "node": node,
        "target": report.target,
        "fingerprint": report.fingerprint,
        "met": report.met,
        "aisi": report.aisi,
        "snapshot_digest": report.snapshot_digest,
        "reason": report.reason,
        "record": report.data["run"]["log"],
    }
    store().set("astbox", facts)
    transcript().info(facts, source="astbox")


async def _wait(function: Callable[[], T]) -> T:
    """With no limit on threads: those that wait for a node must not keep out one that frees it."""
    unlimited = anyio.CapacityLimiter(math.inf)
    return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=unlimited)


async def _finish(function: Callable[[], T]) -> T:
    with anyio.CancelScope(shield=True):
        result = await _wait(function)
    return result
