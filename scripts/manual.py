"""Writes the manual pages from the comments in the public headers.

usage: manual.py INCLUDE_DIR VERSION OUTPUT_DIR

The comment that opens riffle.h becomes riffle(7). Each "---- Title ----" comment begins a page in
section 3, and so does each other header; every name that is declared there is a link to that page.
A comment describes the declarations that follow it, up to the next blank line.
"""

import gzip
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# A comment that starts a line, if there is one, and the code up to the next, or up to a blank line
# outside any braces.
BLOCK = re.compile(r"^(?=.)(?:/\*((?s:.*?))\*/\n)?((?:(?!/\*).+\n|\n(?= ))*)", re.MULTILINE)
HEADING = re.compile(r" ---- (.+?) -+ *\n?")
NAME = re.compile(
    r"^#define (\w+)|^(?:\}|typedef .*) (\w+);|^\w[^=(\n]*?\b(\w+)\(", re.MULTILINE
)


@dataclass
class Page:
    title: str
    header: str
    introduction: str = ""
    entries: list[tuple[str, str]] = field(default_factory=list)  # declarations, and their comment

    @property
    def name(self) -> str:
        return "riffle-" + re.sub(r"\W+", "-", self.title.lower())

    @property
    def declared(self) -> list[str]:
        found = ("".join(groups) for code, _ in self.entries for groups in NAME.findall(code))
        return [name for name in dict.fromkeys(found) if re.fullmatch(r"(?i)riffle_\w*[^_]", name)]


def declarations_of(code: str) -> str:
    """Without the bodies of functions and macros, private names, and directives."""
    code = re.sub(r" *\\\n *", " ", code)
    code = re.sub(r"(?m)^(\w[\w ]* \*)\n(?=\w)", r"\1", code)  # a result's type on its own line
    code = re.sub(r"\s+__asm__\(\"riffle_.*\);", ";", code)
    code = re.sub(r"(?m)^typedef .*_ \{\n(?: .*\n)*\}.*", "", code)
    code = re.sub(r"(?ms)^static inline ([^{;]*?)\s*\{\n.*?^\}$", r"\1;", code)
    code = re.sub(r"(?m)^(#define \w+\([^)]*\)).*", r"\1", code)
    hidden = re.compile(r"#(?!define)|#define \w+(_|_H)\b|extern \"C|\}$|[^(/]*\w_[;(]")
    return "\n".join(line for line in code.splitlines() if not hidden.match(line)).strip()


def pages_of(header: Path, name: str) -> Iterator[Page]:
    """The first is the header's own, which has its opening comment."""
    opening, *blocks = BLOCK.findall(header.read_text())
    page = Page(header.stem.capitalize(), name, opening[0])
    for comment, code in blocks:
        if heading := HEADING.match(comment):
            yield page
            page = Page(heading[1], name, comment[heading.end():])
            comment = ""
        if declarations := declarations_of(code):
            page.entries.append((declarations, comment))
    yield page


def escaped(line: str) -> str:
    line = line.replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + line if line.startswith((".", "'")) else line


def verbatim(text: str) -> str:
    return ".EX\n" + "\n".join(map(escaped, text.splitlines())) + "\n.EE"


def prose(comment: str) -> Iterator[str]:
    for line in comment.strip().splitlines():
        line = re.sub(r"^ ?\*( |$)", "", line).rstrip()
        if not line:
            yield ".PP"
        elif line.startswith("    "):
            yield verbatim(line)
        else:
            line = re.sub(r"`([^`]*)`", r"\\fI\1\\fP", escaped(line.strip()))
            yield re.sub(r"^(\d\.) ", r".IP \1 3\n", line)


def opening_lines(name: str, section: int, version: str, summary: str) -> list[str]:
    return [
        f'.TH {name.upper()} {section} "" "Riffle {version}" "Riffle Manual"',
        ".nr HY 0\n.nh\n.ad l\n.SH NAME",
        summary,
    ]


def page_text(page: Page, version: str) -> list[str]:
    names = ", ".join([page.name, *page.declared])
    lines = opening_lines(page.name, 3, version, rf"{names} \- Riffle: {page.title.lower()}")
    lines += [".SH SYNOPSIS", verbatim(f"#include <{page.header}>"), ".PP"]
    lines += [r"Compile and link with \fB$(pkg\-config \-\-cflags \-\-libs riffle)\fP."]
    lines += [".SH DESCRIPTION", *prose(page.introduction)]
    for code, comment in page.entries:
        lines += [".PP\n.ft B", verbatim(code), ".ft R\n.RS", *prose(comment), ".RE"]
    return [*lines, ".SH SEE ALSO\n.BR riffle (7)"]


def overview_text(overview: Page, pages: list[Page], version: str) -> list[str]:
    summary, _, rest = overview.introduction.strip().partition("\n")
    lines = opening_lines("riffle", 7, version, r"riffle \- " + summary.partition(": ")[2][:-1])
    lines += [".SH DESCRIPTION", *prose(rest.removeprefix(" *\n")), ".SH SEE ALSO"]
    for page in pages:
        lines += [f".TP\n.BR {escaped(page.name)} (3)", ", ".join(page.declared) or page.title]
    return lines


def write(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(("\n".join(lines) + "\n").encode(), mtime=0))


def main(include: Path, version: str, output: Path) -> None:
    main_header = include / "riffle.h"
    overview, *pages = pages_of(main_header, "riffle.h")
    for header in sorted(include.glob("riffle/*.h")):
        name = f"riffle/{header.name}"
        if not header.read_text().startswith("/* Private"):
            pages += pages_of(header, "riffle.h" if name in main_header.read_text() else name)
    pages = [page for page in pages if page.entries]
    for page in pages:
        write(output / "man3" / f"{page.name}.3.gz", page_text(page, version))
        for name in page.declared:
            link = output / "man3" / f"{name}.3.gz"
            if not link.exists():
                link.symlink_to(f"{page.name}.3.gz")
    write(output / "man7" / "riffle.7.gz", overview_text(overview, pages, version))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
