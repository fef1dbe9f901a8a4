"""Checks the Markdown pages. usage: check.py SOURCE_DIR CC FLAGS...

Each block of C or C++ is either an excerpt, under <!-- from PATH -->, of a file that is built and
tested, or a whole program, under <!-- prints: TEXT -->, which is compiled and run.
Links must lead to files.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(r"(?:<!-- (from|prints:) (.*) -->\n)?```(c|cpp)\n((?s:.*?))```")
LINK = re.compile(r"\]\(([^)#:]+)(?:#[^)]*)?\)")


def output_of(code: str, language: str, compiler: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, f"main.{language}"), Path(folder, "main")
        source.write_text(code)
        strict = ["-O2", "-Wall", "-Wextra", "-Werror"]
        driver = ["c++", "-std=c++20"] if language == "cpp" else compiler[:1]
        subprocess.run([*driver, *strict, source, *compiler[1:], "-o", program], check=True)
        return subprocess.check_output([program], text=True, cwd=folder).strip()


def problems_of(page: Path, root: Path, compiler: list[str]) -> Iterator[str]:
    text = page.read_text()
    for kind, argument, language, code in BLOCK.findall(text):
        if kind == "from":
            if code not in (root / argument).read_text():
                yield f"this is not in {argument}:\n{code}"
        elif not kind:
            yield f"this is neither an excerpt nor a program:\n{code}"
        elif (output := output_of(code, language, compiler)) != argument:
            yield f"a program printed '{output}', not '{argument}'"
    for target in LINK.findall(text):
        if not (page.parent / target).exists():
            yield f"the link to {target} is broken"


def main() -> int:
    root = Path(sys.argv[1])
    problems = [
        f"{page.relative_to(root)}: {problem}"
        for page in sorted([*root.glob("*.md"), *root.glob("*/*.md")])
        for problem in problems_of(page, root, sys.argv[2:])
    ]
    print("\n".join(problems))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
