"""Running the isokern command, and the reproducers that it writes."""

import os
import re
import subprocess
import sys

ISOKERN = sys.argv[1]


def run(command, env=None, **options):
    return subprocess.run(
        command,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=600,
        **options,
    )


def isokern(status, *arguments, env=None):
    result = run([ISOKERN, *map(str, arguments)], env)
    assert result.returncode == status, f"isokern {arguments} gave {result.returncode}:\n{result.stdout}"
    return result.stdout


def build_reproducer(folder):
    """With the command that its first lines give."""
    command = re.search(r" \* +(.*) && ", (folder / "reproduce.c").read_text()).group(1)
    result = run(command, shell=True, cwd=folder)
    assert result.returncode == 0, result.stdout
    return folder / "reproduce"
