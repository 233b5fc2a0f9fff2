"""snippets.py must fail on each kind of broken page. It takes the arguments of that, without MPI's."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ARGUMENTS = sys.argv[1:]
TABLE = "| [Page](docs/page.md) | a topic |\n"


def fenced(language, code):
    return f"```{language}\n{code}\n```\n"


class BrokenPages(unittest.TestCase):
    def expect(self, page, *messages, status=1, readme=TABLE):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "docs").mkdir()
            (root / "README.md").write_text(readme)
            (root / "docs/page.md").write_text(page)
            command = [sys.executable, "-B", Path(__file__).with_name("snippets.py"), *ARGUMENTS, "--root", root]
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.assertEqual(result.returncode, status, result.stdout)
        for message in messages:
            self.assertIn(message, result.stdout)

    def test_a_sound_page_passes(self):
        shell = "<!-- before: x=2 -->\n" + fenced("sh", "echo 1 $x 3 4") + fenced("output", "1\n2 ... 4")
        self.expect("# A::b c\n[up](#ab-c) `f[0](x)`\n" + shell, "docs/page.md: passed", status=0)

    def test_a_fragment_that_does_not_compile_is_named_by_its_line(self):
        self.expect("# Page\n\n" + fenced("cpp", "int fine = 0;\nik::no_such_name();"), "docs/page.md:5:")

    def test_a_race_is_found(self):
        race = "auto a = ik::zeros<int>(2), at = a.copy();\n"
        race += "ik::launch(2, [&](ik::Index i) { a[at[i]] += ik::cast<int>(i); });"
        self.expect(fenced("cpp", race), "running on reference", "docs/page.md:3: race")

    def test_each_fragment_of_a_chain_has_its_own_output(self):
        first = fenced("cpp", "int x = 1;\nstd::cout << x;") + fenced("output", "1")
        second = "<!-- continues -->\n" + fenced("cpp", "std::cout << x + 1;") + fenced("output", "3")
        self.expect(first + second, "docs/page.md:13: the page shows\n3\nbut on cpu it prints\n2")

    def test_programs(self):
        self.expect(fenced("cpp", "int main() { return 3; }"), "exit status 3")
        self.expect(fenced("cpp", "int main(int unused, char**) {}"), "unused-parameter")
        self.expect(fenced("cpp", "#include <cstddef>"), "has no main")
        self.expect("<!-- not run: why -->\n" + fenced("cpp", "int main() { absent(); }"), "docs/page.md:3:")

    def test_refusals(self):
        marker, output = "<!-- does not compile -->\n", fenced("output", "the remedy")
        self.expect(marker + fenced("cpp", "int main() {}") + output, "it compiles")
        self.expect(marker + fenced("cpp", "int main() { absent(); }") + output, "but the compiler says")

    def test_shell(self):
        self.expect(fenced("sh", "false | cat\ntrue"), "exit status 1")
        self.expect(fenced("sh", "echo 12") + fenced("output", "1"), "but it prints")
        self.expect("<!-- not run: why -->\n" + fenced("sh", "isokern conform --absent"), "has no option --absent")
        self.expect("<!-- not run: why -->\n" + fenced("sh", "isokern absent"), "docs/page.md:3:")

    def test_nothing_goes_unchecked(self):
        self.expect(fenced("", "text"), "cannot run a block")
        self.expect(fenced("cmake", "project(a)"), "cannot run a block")
        self.expect("<!-- not run -->\n" + fenced("sh", "true"), "takes a text")
        self.expect("<!-- skip -->\n" + fenced("sh", "true"), "unknown marker")
        self.expect("<!-- not run: why -->\nProse.\n" + fenced("sh", "true"), "no block follows")
        self.expect("<!-- not run: why -->\n" + fenced("sh", "true") + fenced("output", ""), "no block that runs")
        self.expect("```sh\ntrue\n", "never closed")

    def test_links(self):
        self.expect("[a](absent.md)\n[b](#absent)\n", "page.md:1: the link to absent.md", "page.md:2: the link to #abs")
        self.expect("", "README.md lacks it", readme="[Not in a table](docs/page.md)\n")

    def test_without_mpi_its_page_is_skipped(self):
        self.expect(fenced("cpp", "#include <isokern/mpi.hpp>\nint main() {}"), "has no MPI", status=77)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
