"""Times the heat example on more and more ranks, as a Markdown table.

usage: scaling.py HEAT3D [DEVICE [SIDE [RANKS...]]]

A rank of `cpu` has one core. The last column is one rank with that many threads instead.
"""

import os
import re
import statistics
import subprocess
import sys

STEPS = 100
RUNS = 3
# As in the tests: Open MPI otherwise refuses a container's root, and can hide OpenCL drivers (docs/mpi.md).
DEFAULTS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "HWLOC_COMPONENTS": "-opencl"}
# It also refuses to start where there is no ssh, although all ranks are on this machine.
DEFAULTS["OMPI_MCA_plm_rsh_agent"] = "false"


def measure(program: str, device: str, side: int, ranks: int, threads: int) -> tuple[str, str, float]:
    """The grid, the hash, and the median of the milliseconds that a step takes."""
    settings = DEFAULTS | dict(os.environ) | {"ISOKERN_DEVICE": device, "ISOKERN_THREADS": str(threads)}
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), program, str(side), str(STEPS)]
    results = []
    for _ in range(RUNS):
        run = subprocess.run(command, env=settings, stdout=subprocess.PIPE, text=True)
        found = re.search(r"grid (\(.*\)): hash (\w+), .* ([\d.]+) ms a step", run.stdout)
        if run.returncode != 0 or found is None:
            sys.exit(f"{' '.join(command)} failed:\n{run.stdout}")
        results.append(found)
    return results[0][1], results[0][2], statistics.median(float(found[3]) for found in results)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    program = sys.argv[1]
    device = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    side = int(sys.argv[3]) if len(sys.argv) > 3 else 384
    cores = len(os.sched_getaffinity(0))
    counts = [int(word) for word in sys.argv[4:]] or [2**k for k in range(cores.bit_length())]

    print(f"{side}^3 on {device}\n\n| Ranks | Grid | ms a step | Speed-up | With threads |\n|---|---|---|---|---|")
    first = measure(program, device, side, counts[0], 1)
    for ranks in counts:
        grid, bits, time = first if ranks == counts[0] else measure(program, device, side, ranks, 1)
        if bits != first[1]:
            sys.exit(f"{ranks} ranks give the hash {bits}, but {counts[0]} gave {first[1]}")
        has_threads = device == "cpu" and ranks > counts[0]
        threaded = f"{first[2] / measure(program, device, side, 1, ranks)[2]:.2f}x" if has_threads else ""
        print(f"| {ranks} | {grid} | {time:.2f} | {first[2] / time:.2f}x | {threaded} |", flush=True)


if __name__ == "__main__":
    main()
