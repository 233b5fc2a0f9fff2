"""`python -m isokern [NAME]` prints where isokern is installed: each of its paths, or only the one named."""

import argparse
import os
import signal
import sys
from dataclasses import asdict

from isokern import paths


def command() -> None:
    """The script `isokern`, which becomes the real command."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = str(paths().command)
    os.execv(program, [program, *sys.argv[1:]])


def print_paths() -> None:
    known = asdict(paths())
    parser = argparse.ArgumentParser(prog="python -m isokern", description="Prints where isokern is installed.")
    parser.add_argument("name", nargs="?", choices=known, help="print only this path")
    chosen = parser.parse_args().name
    print(known[chosen] if chosen else "\n".join(f"{name:<10} {path}" for name, path in known.items()))


if __name__ == "__main__":
    print_paths()
