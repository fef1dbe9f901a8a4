"""Checks that each REFUSED row of mistakes.cpp gives an error with its words, in one compilation.

usage: refusals.py COMPILER FLAGS...
"""

import os
import re
import subprocess
import sys
from pathlib import Path

TABLE = Path(__file__).with_name("mistakes.cpp")


def errors_with_context(output: str, is_clang: bool) -> list[str]:
    """Clang says how it came to an error after the error, and GCC before it."""
    errors = [""]
    for line in output.splitlines(keepends=True):
        if is_clang and " error: " in line:
            errors.append("")
        errors[-1] += line
        if not is_clang and " error: " in line:
            errors.append("")
    return errors


def main() -> int:
    compiler = sys.argv[1]
    is_clang = b"clang" in subprocess.check_output([compiler, "--version"])
    flags = (["-ferror-limit=0", "-fno-caret-diagnostics"] if is_clang
             else ["-fno-diagnostics-show-caret"])
    output = subprocess.run(
        [*sys.argv[1:], *flags, "-w", "-fsyntax-only", "-ftemplate-backtrace-limit=0",
         "-DTRY_REFUSED", str(TABLE)],
        stderr=subprocess.PIPE, text=True, check=False, env={**os.environ, "LC_ALL": "C"}).stderr
    errors = errors_with_context(output, is_clang)
    rows = [(number, found[1]) for number, line in enumerate(TABLE.read_text().splitlines(), 1)
            if (found := re.match(r'REFUSED\("([^"]+)"', line))]
    missed = [(number, words) for number, words in rows
              if not any(f"{TABLE.name}:{number}:" in error and words in error for error in errors)]
    for number, words in missed:
        print(f'{TABLE}:{number}: {compiler} gives no error that says "{words}"')
    print(f"{compiler} refuses {len(rows) - len(missed)} of {len(rows)} mistakes")
    return 1 if missed or not rows else 0


if __name__ == "__main__":
    sys.exit(main())
