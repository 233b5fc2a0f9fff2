"""Compiles and runs the fenced blocks of the manual's pages, and checks their links and the README's table of pages.

Blocks
    cpp       Compiled with warnings as errors, and run on `cpu` and on `reference`. A block with `#include` or
              `int main` is a whole program. Any other is a fragment: the body of a function, which sees PRELUDE below.
              A program that includes <isokern/mpi.hpp> runs on 4 ranks; without MPI, the exit status is 77.
    sh        Run by `bash -euo pipefail`, on `cpu`. The built programs are on PATH and in `build/bin`, and `c++` and
              `pkg-config isokern` work. The blocks of a page share a scratch folder, and run in order.
    output    What the block before it prints to standard output. All runs of white space are alike, and `...` stands
              for any text. In a message, a C++ block is called main.cpp, and its first line is 1.
    others    Fail, unless marked `not run`.

Markers are HTML comments right before a block. It may have several, and a text may have several lines.
    <!-- not run: REASON -->    C++ is still compiled, a shell block's syntax is checked, and so are the options that
                                any block gives to the command `isokern`.
    <!-- before: CODE -->       Hidden set-up, in the block's language.
    <!-- after: CODE -->        Likewise, such as the `main` of a program that shows none.
    <!-- continues -->          A fragment that goes on in the scope of the fragment before it.
    <!-- does not compile -->   The compiler must refuse it. Its `output`, which it needs, is a part of the diagnostic.
    <!-- devices: A B -->       Where it runs, with the fragments that continue it.
    <!-- file: NAME -->         Also saves it in the scratch folder, for later shell blocks.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import Failure, link_problems, read_blocks

PRELUDE = """\
#include <array>
#include <complex>
#include <cstdio>
#include <iostream>
#include <memory>
#include <vector>
#include <isokern/isokern.hpp>
namespace ik = isokern;
"""
WARNINGS = [
    *("-Wall", "-Wextra", "-Werror"),
    *("-Wno-unused-variable", "-Wno-unused-but-set-variable", "-Wno-unused-result"),
]
KEPT = ("ISOKERN_CC", "ISOKERN_LLVM", "ISOKERN_THREADS")  # the settings that change no output
END_OF_BLOCK = "\f"
TIMEOUT = 600
RANKS = 4
SKIPPED = 77


def is_program(block):
    return re.search(r"^\s*#include|\bint main\b", block.code.text, re.MULTILINE) is not None


def needs_mpi(block):
    return "<isokern/mpi.hpp>" in block.code.text


def pieces(block):
    return [piece for piece in (block.markers.get("before"), block.code, block.markers.get("after")) if piece]


def cpp_text(block):
    return "".join(f'#line {piece.line} "{block.page}"\n{piece.text}\n' for piece in pieces(block))


def fragments_text(chains):
    """A program that runs the chain whose number it is given."""
    text = PRELUDE + f"void end_of_block() {{ std::cout << char({ord(END_OF_BLOCK)}) << std::flush; }}\n"
    for number, chain in enumerate(chains):
        body = "".join(cpp_text(block) + "end_of_block();\n" for block in chain)
        text += f"void chain{number}() {{\n{body}ik::device().synchronize();\n}}\n"
    calls = "".join(f'if (argv[1] == std::string("{number}")) chain{number}();\n' for number in range(len(chains)))
    return text + f"int main(int, char** argv) {{\n{calls}}}\n"


def chains_of(fragments):
    """The fragments, in runs that share a scope."""
    chains = []
    for block in fragments:
        if "continues" not in block.markers:
            chains.append([block])
        elif not chains or "does not compile" in chains[-1][-1].markers:
            raise Failure(f"{block}: there is no fragment for it to continue")
        else:
            chains[-1].append(block)
        if "does not compile" in block.markers and len(chains[-1]) > 1:
            chains.insert(-1, chains[-1][:-1])  # what it continues still runs
    return chains


def matches(expected, actual):
    parts = (r"\s+".join(map(re.escape, part.split())) for part in expected.split("..."))
    return re.fullmatch(".*".join(parts), actual.strip(), re.DOTALL) is not None


class Page:
    def __init__(self, options, name, folder):
        self.options = options
        self.name = name
        self.folder = folder
        self.blocks = read_blocks(options.root, name)
        self.has_skipped = False
        self.flags = [*shlex.split(options.flags), *(f"-I{path}" for path in options.include)]
        self.env = {key: value for key, value in os.environ.items() if key in KEPT or not key.startswith("ISOKERN_")}
        self.env |= {"ISOKERN_DEVICE": "cpu", "ISOKERN_CACHE_DIR": str(folder / "cache")}
        self.make_installation()

    def make_installation(self):
        """Lets shell blocks use the build as they would an installed isokern."""
        tools = self.folder / "tools"
        tools.mkdir()
        (tools / "c++").write_text(f'#!/bin/sh\nexec {shlex.quote(self.options.cxx)} "$@"\n')
        (tools / "c++").chmod(0o755)
        libdir = self.options.library.parent
        (tools / "isokern.pc").write_text(
            f"libdir={libdir}\nName: isokern\nDescription: the build\nVersion: 0\n"
            f"Cflags: {shlex.join(self.flags)}\nLibs: -L${{libdir}} -lisokern\n"
        )
        (self.folder / "build").mkdir()
        (self.folder / "build/bin").symlink_to(self.options.bin)
        self.env["PATH"] = os.pathsep.join([str(tools), str(self.options.bin), self.env.get("PATH", os.defpath)])
        self.env["PKG_CONFIG_PATH"] = str(tools)

    def execute(self, where, command, must_pass=True, **env):
        with subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                out, errors = process.communicate(timeout=TIMEOUT)
            except subprocess.TimeoutExpired:
                raise Failure(f"{where}: still running after {TIMEOUT} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGTERM)
        if must_pass and process.returncode != 0:
            raise Failure(f"{where}: exit status {process.returncode}\n{out}{errors}")
        return subprocess.CompletedProcess(command, process.returncode, out, errors)

    def as_the_reader_sees(self, text):
        def in_block(place):
            line = int(place[1])
            first = max((block.code.line for block in self.blocks if block.code.line <= line), default=1)
            return f"main.cpp:{line - first + 1}"

        return re.sub(rf"{re.escape(self.name)}:(\d+)", in_block, text)

    def compare(self, block, actual, how):
        actual = self.as_the_reader_sees(actual)
        if block.output and not matches(block.output.text, actual):
            raise Failure(f"{self.name}:{block.output.line}: the page shows\n{block.output.text}but {how}\n{actual}")

    def compile(self, where, text, *arguments, must_pass=True):
        (self.folder / "snippet.cpp").write_text(text, encoding="utf-8")
        command = [self.options.cxx, "-std=c++20", *self.flags, "-O0", *WARNINGS, "snippet.cpp", *arguments]
        return self.execute(f"{where}: compiling", command, must_pass)

    def build(self, where, text, mpi=False):
        libraries = [*(self.options.mpi_library if mpi else []), self.options.library]
        paths = [f"-Wl,-rpath,{library.parent}" for library in libraries]
        self.compile(where, text, *(self.mpi_flags() if mpi else []), *libraries, *paths, "-pthread", "-o", "snippet")
        return self.folder / "snippet"

    def mpi_flags(self):
        return ["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", *(f"-isystem{path}" for path in self.options.mpi_include)]

    def run(self, chain, command):
        if any("not run" in block.markers for block in chain):
            return
        devices = chain[0].markers["devices"].text.split() if "devices" in chain[0].markers else ["cpu", "reference"]
        for device in devices:
            text = self.execute(f"{chain[0]}: running on {device}", command, ISOKERN_DEVICE=device).stdout
            outputs = [text] if is_program(chain[0]) else text.split(END_OF_BLOCK, len(chain))[:-1]
            if len(outputs) != len(chain):
                raise Failure(f"{chain[len(outputs)]}: this fragment does not reach its end")
            for block, output in zip(chain, outputs, strict=True):
                self.compare(block, output, f"on {device} it prints")

    def check_refusal(self, block, text):
        if not block.output:
            raise Failure(f"{block}: show a part of the compiler's message in an output block")
        flags = self.mpi_flags() if needs_mpi(block) else []
        result = self.compile(block, text, *flags, "-fsyntax-only", must_pass=False)
        if result.returncode == 0:
            raise Failure(f"{block}: it compiles, although it is marked 'does not compile'")
        if not matches(f"...{block.output.text}...", result.stderr):
            raise Failure(f"{block}: the page shows\n{block.output.text}but the compiler says\n{result.stderr}")

    def check_fragments(self, fragments):
        chains = []
        for chain in chains_of(fragments):
            if "does not compile" in chain[-1].markers:
                self.check_refusal(chain[-1], fragments_text([chain]))
            else:
                chains.append(chain)
        if chains:
            program = self.build(self.name, fragments_text(chains))
            for number, chain in enumerate(chains):
                self.run(chain, [program, number])

    def check_program(self, block):
        if "continues" in block.markers:
            raise Failure(f"{block}: a whole program cannot continue another block")
        if needs_mpi(block) and not self.options.mpi_library:
            print(f"{block}: skipped, since this build has no MPI")
            self.has_skipped = True
        elif "does not compile" in block.markers:
            self.check_refusal(block, cpp_text(block))
        elif not re.search(r"\bint main\b", cpp_text(block)):
            raise Failure(f"{block}: this program has no main; hide one in <!-- after: int main() {{ ... }} -->")
        else:
            launcher = [*self.options.mpirun, RANKS] if needs_mpi(block) else []
            self.run([block], [*launcher, self.build(block, cpp_text(block), needs_mpi(block))])

    def check_shell(self, block):
        script = "\n".join(piece.text for piece in pieces(block))
        if "not run" in block.markers:
            self.execute(block, ["bash", "-n", "-c", script])
        else:
            self.compare(block, self.execute(block, ["bash", "-euo", "pipefail", "-c", script]).stdout, "it prints")

    def check_options(self, block):
        text = re.sub(r"#.*", "", block.code.text)
        for command, rest in re.findall(r"^(?:build/bin/)?isokern +(\w+)(.*(?:\n +.*)*)", text, re.MULTILINE):
            usage = self.execute(block, ["isokern", command, "--help"]).stdout
            if f"isokern {command}" not in usage:
                raise Failure(f"{block}: isokern has no command {command}")
            for option in re.findall(r"--[\w-]+", rest.partition(" -- ")[0]):
                if option not in re.findall(r"--[\w-]+", usage):
                    raise Failure(f"{block}: isokern {command} has no option {option}")

    def check_block(self, block):
        if "file" in block.markers:
            (self.folder / block.markers["file"].text).write_text(block.code.text, encoding="utf-8")
        if "not run" in block.markers:
            self.check_options(block)
        if block.language == "sh" and not self.has_skipped:  # it may need the program that was skipped
            self.check_shell(block)
        elif block.language == "cpp" and is_program(block):
            self.check_program(block)

    def problems(self):
        fragments = [block for block in self.blocks if block.language == "cpp" and not is_program(block)]
        for check, subject in [(self.check_fragments, fragments), *((self.check_block, b) for b in self.blocks)]:
            try:
                check(subject)
            except (Failure, OSError) as failure:
                yield str(failure)


def read_options():
    def path(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", help="relative to the root; by default README.md and docs/*.md")
    parser.add_argument("--root", type=path, default=Path(__file__).resolve().parents[2])
    parser.add_argument("--cxx", default="/usr/bin/c++")
    parser.add_argument("--flags", default="", help="those that the library was built with, such as a sanitiser's")
    parser.add_argument("--include", type=path, action="append", required=True)
    parser.add_argument("--library", type=path, required=True, help="libisokern.so")
    parser.add_argument("--bin", type=path, required=True, help="the folder of the command and the examples")
    parser.add_argument("--mpi-include", type=path, action="append", default=[])
    parser.add_argument("--mpi-library", type=path, action="append", default=[])
    parser.add_argument("--mpirun", action="append", default=[], help="each word of the launcher, up to -n")
    return parser.parse_args()


def main():
    options = read_options()
    everything = ["README.md", *sorted(f"docs/{path.name}" for path in options.root.glob("docs/*.md"))]
    has_failed = has_skipped = False
    for name in options.pages or everything:
        problems = list(link_problems(options.root, name))
        with tempfile.TemporaryDirectory(prefix="isokern-docs-") as folder:
            try:
                page = Page(options, name, Path(folder))
            except Failure as failure:
                problems.append(str(failure))
            else:
                problems += page.problems()
                has_skipped |= page.has_skipped
        print("\n".join(problems) or f"{name}: passed", flush=True)
        has_failed |= bool(problems)
    return 1 if has_failed else SKIPPED if has_skipped else 0


if __name__ == "__main__":
    sys.exit(main())
