"""Checks that the library's folders use only C and POSIX, so that all of Linux stays in os/.

usage: portable.py FOLDER...

Each file may include only the standard headers, and name no path of the kernel's. Each source must
also compile when libc declares nothing beyond POSIX.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

STANDARD = """assert ctype endian errno fcntl float inttypes limits locale math poll pthread sched
    search semaphore setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib
    string strings sys/stat sys/types time unistd""".split()
ONLY_MACROS = ["sys/queue", "xxhash"]
ALLOWED = {f"{name}.h" for name in STANDARD + ONLY_MACROS}

# POSIX has had these since 2024, which not every libc knows yet.
LATE_POSIX = ["-Dle64toh(word)=(word)", "-Dbe64toh(word)=(word)", "-Dvasprintf(...)=0"]
COMPILE = ["gcc", "-std=gnu11", "-D_XOPEN_SOURCE=700", *LATE_POSIX, "-I.", "-Iinclude",
           "-fsyntax-only", "-Werror=implicit-function-declaration"]

SYSTEM_INCLUDE = re.compile(r"\s*#\s*include\s*<(?!riffle)([^>]+)>")
KERNEL_PATH = re.compile(r'"[^"]*?(?<![\w.])(/(?:proc|sys|dev))\b')


def text_faults(source: Path) -> Iterator[str]:
    for number, line in enumerate((ROOT / source).read_text().splitlines(), 1):
        if (match := SYSTEM_INCLUDE.match(line)) and match[1] not in ALLOWED:
            yield f"{source}:{number}: includes <{match[1]}>, which only os/ may"
        if match := KERNEL_PATH.search(line):
            yield f"{source}:{number}: names {match[1]}, which only os/ may"


def compile_fault(source: Path) -> str:
    result = subprocess.run([*COMPILE, source], cwd=ROOT, capture_output=True, text=True,
                            check=False)
    if result.returncode == 0:
        return ""
    return f"{result.stderr}{source}: needs more than C and POSIX; move that part to os/"


def main() -> int:
    folders = [ROOT / name for name in sys.argv[1:]]
    if not folders or not all(folder.is_dir() for folder in folders):
        sys.exit(__doc__)
    files = sorted(path.relative_to(ROOT) for folder in folders for path in folder.rglob("*.[ch]"))
    faults = [fault for file in files for fault in text_faults(file)]
    with ThreadPoolExecutor(cpu_count()) as pool:
        faults += filter(None, pool.map(compile_fault, (f for f in files if f.suffix == ".c")))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
