"""Each file includes only what lies below it, and no folder is crowded. usage: layers.py ROOT LAYER_OF_CORE...

The layers of core come from core/CMakeLists.txt, the lowest first.
"""

import re
import shutil
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(sys.argv[1])
CORE = ["core/include", *(f"core/{layer}" for layer in sys.argv[2:])]
# Each top-level folder, and the others that it may include. All may include core.
ABOVE_CORE = {
    "backends": [],
    "kernels": [],
    "mpi": ["kernels"],
    "conformance": ["backends", "kernels"],
    "bench": ["backends", "kernels", "conformance", "examples"],
    "cli": ["backends", "kernels", "conformance", "bench"],
}
MAX_FILES = 30
PROCESSOR_TEST = re.compile(r"__(x86_64|aarch64)__|__builtin_ia32|intrin\.h|arm_neon\.h")


def sources(root):
    return sorted(path.relative_to(root) for top in ("core", *ABOVE_CORE) for path in (root / top).rglob("*.[ch]pp"))


def layer_of(path):
    if path.parts[0] != "core":
        return path.parts[0]
    return "core/include" if path.parts[1] == "include" else path.parent.as_posix()


def includes(root, path):
    """The project's own headers that a file includes, with the line of each."""
    for number, line in enumerate((root / path).read_text().splitlines(), 1):
        if found := re.match(r'\s*#\s*include\s*["<]([^">]+)[">]', line):
            for folder in (root / path.parent, root, *root.glob("*/include")):
                header = (folder / found[1]).resolve()
                if header.is_file() and header.is_relative_to(root.resolve()):
                    yield number, header.relative_to(root.resolve())
                    break


def may_include(own, other):
    if own in CORE:
        return other in CORE[: CORE.index(own) + 1]
    return other == own or other in CORE or other in ABOVE_CORE[own]


def problems(root):
    files = sources(root)
    found = [f"{folder} has {n} files" for folder, n in Counter(f.parent for f in files).items() if n > MAX_FILES]
    for path in files:
        own = layer_of(path)
        if own not in CORE and own not in ABOVE_CORE:
            found.append(f"{path} is in no layer; add its folder to core/CMakeLists.txt")
            continue
        if own != "core/platform" and PROCESSOR_TEST.search((root / path).read_text()):
            found.append(f"{path} is particular to a processor; that belongs in core/platform")
        for line, header in includes(root, path):
            if not may_include(own, layer_of(header)):
                found.append(f"{path}:{line} includes {header}, which is not below {own}")
    return found


class Layers(unittest.TestCase):
    def test_the_tree_keeps_its_layers(self):
        self.assertGreater(len(sources(ROOT)), 100)
        self.assertEqual(problems(ROOT), [])

    def test_each_planted_fault_is_found(self):
        planted = {
            "core/ir/up.cpp": ('#include "core/trace/tape.hpp"', "not below core/ir"),
            "core/compiler/lower/up.cpp": ('#include "../pipeline.hpp"', "not below core/compiler/lower"),
            "core/include/isokern/up.hpp": ("#include <isokern/isokern.hpp>", "not below core/include"),
            "core/runtime/up.cpp": ('#include "backends/registry.hpp"', "not below core/runtime"),
            "kernels/up.cpp": ('#include "conformance/suite.hpp"', "not below kernels"),
            "cli/arm.cpp": ("#ifdef __aarch64__", "belongs in core/platform"),
            "core/stray/file.cpp": ("", "in no layer"),
        }
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            for top in ("core", *ABOVE_CORE):
                shutil.copytree(ROOT / top, root / top)
            crowd = {f"cli/crowd/{k}.cpp": ("", "") for k in range(MAX_FILES + 1)}
            for name, (text, _) in (planted | crowd).items():
                (root / name).parent.mkdir(exist_ok=True)
                (root / name).write_text(text)
            found = problems(root)
        self.assertIn(f"cli/crowd has {MAX_FILES + 1} files", found)
        for name, (_, complaint) in planted.items():
            self.assertTrue(any(line.startswith(name) and complaint in line for line in found), name)


unittest.main(argv=sys.argv[:1])
