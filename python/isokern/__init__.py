"""Where isokern is installed, its devices, and its conformance suite. Kernels are written in C++."""

import ctypes
import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

__all__ = ["Device", "Error", "Paths", "Verdict", "conform", "devices", "load", "paths"]
__version__ = version("isokern")


class Error(RuntimeError):
    """The isokern command could not do what was asked. The text is its own message."""


@dataclass(frozen=True)
class Paths:
    """The files of this installation."""

    prefix: Path
    command: Path
    include: Path
    lib: Path
    cmake: Path
    pkgconfig: Path
    docs: Path


@dataclass(frozen=True)
class Device:
    """A device, as `isokern devices --json` describes it."""

    id: str
    is_default: bool
    backend: str
    name: str
    driver: str
    kind: Literal["cpu", "gpu", "other"]
    compute_units: int
    vector_bytes: int
    memory_bytes: int
    max_allocation_bytes: int
    max_group_size: int
    max_shared_bytes: int
    fp64: bool
    atomics64: bool
    exact: bool
    pci_address: str | None


@dataclass(frozen=True)
class Verdict:
    """The outcome of `conform`. It is true if the run has passed."""

    passed: bool
    text: str  # what the command has printed
    report: dict[str, Any]  # its JSON

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


def paths() -> Paths:
    """Where the command, the headers, the library, the files for CMake and pkg-config, and the manual are."""
    prefix = Path(__file__).resolve().parent
    return Paths(
        prefix=prefix,
        command=prefix / "bin/isokern",
        include=prefix / "include",
        lib=prefix / "lib",
        cmake=prefix / "lib/cmake/isokern",
        pkgconfig=prefix / "lib/pkgconfig",
        docs=prefix / "share/doc/isokern",
    )


def load() -> None:
    """Loads the library into this process. Call it before you import an extension module that links to it."""
    major, minor = __version__.split(".")[:2]
    ctypes.CDLL(str(paths().lib / f"libisokern.so.{major}.{minor}"))


def devices() -> list[Device]:
    """The devices of this machine. Another process looks for them, so this one opens no driver."""
    listing = json.loads(_run(["devices", "--json"], (0,)).stdout)
    return [Device(is_default=device["id"] == listing["default"], **device) for device in listing["devices"]]


def conform(
    device: str | Device | Iterable[str | Device] | None = None,
    *,
    filter: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    options: Iterable[str] = (),
) -> Verdict:
    """Runs the conformance suite, by default all of it on every device.

    `filter` and `exclude` are globs of cases' names, and `options` are any other arguments of `isokern conform`. A
    case that fails gives a false Verdict. A run that cannot start, as on an unknown device, raises Error.
    """
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        arguments = ["conform", f"--json={report}", *_texts(options)]
        for name, values in (("device", device), ("filter", filter), ("exclude", exclude)):
            arguments += [f"--{name}={value}" for value in _texts(values)]
        done = _run(arguments, (0, 1))
        if not report.exists():
            raise Error(f"isokern conform ran no case with the options given: {done.stdout.strip()[:200]}")
        return Verdict(done.returncode == 0, done.stdout, json.loads(report.read_bytes()))


def _texts(values: str | Device | Iterable[str | Device] | None) -> list[str]:
    if values is None:
        return []
    each = [values] if isinstance(values, str | Device) else values
    return [value.id if isinstance(value, Device) else value for value in each]


def _run(arguments: list[str], statuses: tuple[int, ...]) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([paths().command, *arguments], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode not in statuses:
        raise Error(done.stderr.strip() or f"isokern {arguments[0]} ended with the status {done.returncode}")
    return done
