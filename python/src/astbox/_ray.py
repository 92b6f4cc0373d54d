"""A sandbox on a Ray cluster, from the caller's side. Ray does the scheduling."""

import math
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from . import _local, _program
from ._backend import Command, Json, Outcome
from ._errors import EndedError, Error, NodeLostError, RefusedError
from ._node import Holder
from ._options import flags_for

SNAPSHOT_PIECE_BYTES = 8 << 20
KILL_SECONDS = 60

_connecting = threading.Lock()
_holder: Any = ray.remote(Holder)


class Remote:
    def __init__(self, address: str, options: Mapping[str, object]) -> None:
        self.node: str | None = None
        self._options = dict(options)
        for key in ("workspace", "rootfs"):
            if isinstance(path := options.get(key), str | os.PathLike):
                self._options[key] = Path(path).expanduser().absolute()
        self._plan = _plan(self._options)
        self._profiles = _profile_files(options.get("profile"))
        _connect(address)
        # The actor holds the sandbox's share of a node for as long as it lives.
        self._actor = _holder.options(**_resources(self._plan["limits"] or {})).remote()

    def open(self) -> Json:
        self.node = self.get(self._actor.address.remote())
        snapshot = self._plan["snapshot"]
        if snapshot:
            self._options["snapshot"] = self._place_snapshot(snapshot["name"], snapshot["digest"])
        report: Json = self.get(self._actor.open.remote(self._options, self._profiles))
        # A name can mean something else on the node.
        wanted, found = _promise(self._plan), _promise(report)
        if found != wanted:
            raise RefusedError(f"on node {self.node} the profile means {found}, not {wanted}")
        return report

    def begin(self, command: Command) -> "RemoteJob":
        return RemoteJob(self, self._actor.exec.remote(command))

    def close(self) -> Json | None:
        try:
            report: Json | None = self.get(self._actor.close.remote()) if self.node else None
        except EndedError:
            report = None
        finally:
            ray.kill(self._actor)
        return report

    def get(self, reference: Any) -> Any:
        try:
            return ray.get(reference)
        except RayTaskError as error:
            raise error.cause from None
        except RayActorError as error:
            if self.node is None:
                raise NodeLostError(f"Ray could not start a worker: {error}") from error
            raise NodeLostError(f"Ray lost the sandbox on node {self.node}") from error
        except RayError as error:
            raise NodeLostError(f"Ray lost an answer from node {self.node}: {error}") from error

    def _place_snapshot(self, name: str, digest: str) -> str:
        """Returns its name on the node. Only one piece at a time is in Ray's object store."""
        found: str | None = self.get(self._actor.find_or_expect_snapshot.remote(digest))
        if found:
            return found
        words = [_program.find(), "snapshot", "export", "--quiet", name, "-"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
            assert export.stdout and export.stderr
            while piece := export.stdout.read(SNAPSHOT_PIECE_BYTES):
                self.get(self._actor.add_to_snapshot.remote(piece))
            said = export.stderr.read().decode(errors="replace").strip()
        if export.returncode != 0:
            raise RefusedError(f"cannot send the snapshot {name!r}: {said}")
        return str(self.get(self._actor.finish_snapshot.remote()))


class RemoteJob:
    def __init__(self, sandbox: Remote, reference: Any) -> None:
        self._sandbox = sandbox
        self._reference = reference

    def wait(self) -> Outcome:
        try:
            outcome: Outcome = self._sandbox.get(self._reference)
        except KeyboardInterrupt:
            self.cancel()
            raise
        return outcome

    def cancel(self) -> None:
        ray.cancel(self._reference)


def kill_all(address: str) -> list[str]:
    """It asks for no CPU, so it runs on a full node too. A node that fails stops no other."""
    _connect(address)
    kill = ray.remote(_local.kill_all)
    orders = {}
    for node in _live_nodes():
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        order = kill.options(num_cpus=0, scheduling_strategy=there).remote()
        orders[order] = node["NodeManagerAddress"]
    ray.wait(list(orders), num_returns=len(orders), timeout=KILL_SECONDS)
    killed: list[str] = []
    failures = []
    for order, node_address in orders.items():
        try:
            killed += ray.get(order, timeout=1)
        except RayError as error:
            failures.append(f"node {node_address}: {getattr(error, 'cause', error)}")
    if failures:
        raise Error(f"killed {len(killed)}, but others may be running; {'; '.join(failures)}")
    return killed


def _connect(address: str) -> None:
    with _connecting:
        if not ray.is_initialized():
            try:
                ray.init(address)
            except (ConnectionError, ValueError) as error:
                raise Error(f"cannot join the Ray cluster at {address!r}: {error}") from error


def _live_nodes() -> list[Json]:
    return [node for node in ray.nodes() if node["Alive"]]


def _plan(options: Mapping[str, object]) -> Json:
    with tempfile.TemporaryDirectory(prefix="astbox-") as empty:
        flags = flags_for({**options, "name": None, "workspace": options.get("workspace") or empty})
        try:
            plan: Json = _program.ask("plan", *flags)
        except Error as error:
            raise RefusedError(str(error)) from None
    return plan


def _promise(plan_or_report: Json) -> Json:
    snapshot = plan_or_report["snapshot"] or {}
    limits = plan_or_report["limits"] or {}
    return {
        "target": plan_or_report["target"],
        "snapshot": snapshot.get("digest"),
        "exits": sorted(each["to"] for each in plan_or_report["exits"]),
        "cpus": limits.get("cpus"),
        "memory": limits.get("memory_bytes"),
    }


def _resources(limits: Json) -> Json:
    cpus = limits.get("cpus") or 1
    cpus = math.ceil(cpus) if cpus > 1 else cpus  # Ray has no fractions above one.
    memory = limits.get("memory_bytes") or 0
    sizes = [node["Resources"] for node in _live_nodes()]
    if not any(size.get("CPU", 0) >= cpus and size.get("memory", 0) >= memory for size in sizes):
        raise RefusedError(
            f"no node of the cluster has {cpus:g} CPUs and {memory >> 20} MiB, so Ray would wait "
            "for ever; lower the profile's limits"
        )
    return {"num_cpus": cpus, "memory": memory or None}


def _profile_files(reference: object) -> dict[str, bytes]:
    """The profile, if it is a file, and those that it extends, each by the path at which the one
    before looks for it. The plan has shown that they parse, and form no cycle."""
    files: dict[str, bytes] = {}
    real_folder = named_folder = Path.cwd()
    while isinstance(reference, str | os.PathLike) and _is_file(os.fspath(reference)):
        path = Path(reference).expanduser()
        real, named = (real_folder / path).resolve(), os.path.normpath(named_folder / path)
        files[named] = real.read_bytes()
        real_folder, named_folder = real.parent, Path(named).parent
        reference = (yaml.load(files[named], yaml.BaseLoader) or {}).get("extends")
    return files


def _is_file(reference: str) -> bool:
    return "/" in reference or reference.endswith((".yaml", ".yml", ".json"))
