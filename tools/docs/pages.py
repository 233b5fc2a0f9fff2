"""Copies the manual into a folder as Doxygen's input: pages.py FOLDER, run at the repository's root.

Doxygen has one namespace for all anchors, while GitHub has one for each page. So each heading gets a label that starts
with its page's, and each link becomes a reference to such a label, which Doxygen checks. A source file or folder that
the manual links to gets a page that shows it.
"""

import os
import re
import sys
from collections import Counter
from pathlib import Path

README = Path("README.md")
FENCE = re.compile(r"^( *```.*?^ *```$|<!--.*?-->)", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^(#+) (.*)$", re.MULTILINE)
LINK_OR_CODE = re.compile(r"`[^`\n]*`|(?P<image>!?)\[(?P<text>[^][]+)\]\((?P<path>[^():#\s]*)(?:#(?P<anchor>[^)]+))?\)")


def label(path: Path) -> str:
    """A page's label. It has a hyphen, since Doxygen replaces a word that is a label with that page's title."""
    name = re.sub(r"\W+", "-", str(path).removesuffix(".md")).strip("-").lower()
    return name if "-" in name else f"the-{name}"


def convert(page: Path, sources: set[Path]) -> str:
    """The text of a page for Doxygen. The files that it links to, other than pages, are added to `sources`."""
    seen: Counter[str] = Counter()

    def heading(match: re.Match[str]) -> str:
        anchor = re.sub(r"[^\w -]", "", match[2].lower()).replace(" ", "-")  # as GitHub makes it
        seen[anchor] += 1
        repeat = f"-{seen[anchor] - 1}" if seen[anchor] > 1 else ""
        return f"{match[0]} {{#{label(page)}{'' if match[1] == '#' else f'_{anchor}{repeat}'}}}"

    def link(match: re.Match[str]) -> str:
        if match["text"] is None:
            return match[0]
        target = Path(os.path.normpath(page.parent / match["path"])) if match["path"] else page
        if not target.exists():
            sys.exit(f"{page}: broken link to {match['path']}")
        if match["image"]:
            return f"![{match['text']}]({target.name})"
        if target.suffix != ".md":
            sources.add(target)
        anchor = f"_{match['anchor']}" if match["anchor"] and target.suffix == ".md" else ""
        return f"[{' '.join(match['text'].split())}](@ref {label(target)}{anchor})"

    parts = FENCE.split(page.read_text())
    parts[::2] = [LINK_OR_CODE.sub(link, HEADING.sub(heading, prose)) for prose in parts[::2]]
    return re.sub(r"^```(?!cpp$)\w+$", "```", "".join(parts), flags=re.MULTILINE)  # only C++ is highlighted


def listing(path: Path) -> str:
    """A page that shows a file, or links to the files of a folder."""
    if path.is_dir():
        body = "".join(f"- [{file.name}](@ref {label(file)})\n" for file in files_in(path))
    else:
        command = "include" if path.suffix in (".c", ".cpp", ".hpp") else "verbinclude"
        body = f'@{command} "{path.resolve()}"\n'
    return f"# {path} {{#{label(path)}}}\n\n{body}"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file())


def main(folder: Path) -> None:
    contents = README.read_text()
    # In the order of the README's table of pages, which has the last link to each.
    pages = sorted(Path("docs").glob("*.md"), key=lambda page: contents.rfind(f"({page})") % len(contents))
    pages = [README, *pages, *sorted(set(Path().glob("*.md")) - {README})]
    sources: set[Path] = set()
    texts = {page: convert(page, sources) for page in pages}
    sources.update(*(files_in(path) for path in sources))
    index = "".join(f"- @subpage {label(path)}\n" for path in sorted(sources))
    texts[Path("sources")] = f"# Files that the manual links to {{#the-sources}}\n\n{index}"
    texts.update((path, listing(path)) for path in sorted(sources))
    folder.mkdir(parents=True)
    for number, (path, text) in enumerate(texts.items()):
        (folder / f"{number:03}-{label(path)}.md").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
