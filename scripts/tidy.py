"""Runs clang-tidy once on each source file, on every core.

usage: tidy.py BUILD_DIR NODES FILE... [NODES FILE...]...

The analyzer gives up on a function after NODES steps along its paths. A build compiles some files
many times over, and clang-tidy would follow each of those commands, so it is given only the first.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def is_tidy(database: str, built: set[Path], job: tuple[str, str]) -> bool:
    nodes, file = job
    options = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={nodes}"]
    if Path(file).resolve() not in built:
        options.append("-w")  # it borrows some other file's command, whose warnings are not for it
    command = ["clang-tidy", "--quiet", "-p", database, file]
    result = subprocess.run(command + [f"--extra-arg={word}" for word in options], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    print(re.sub(r"(?m)^.* generated\.\n", "", result.stdout), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    if len(sys.argv) < 4 or not sys.argv[2].isdecimal():
        sys.exit(__doc__)
    jobs = []
    for word in sys.argv[2:]:
        if word.isdecimal():
            nodes = word
        else:
            jobs.append((nodes, word))
    jobs.sort(key=lambda job: job[1].endswith(".c"))  # C++ takes longest, so it starts first
    commands = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
    firsts = {command["file"]: command for command in reversed(commands)}
    built = {Path(file).resolve() for file in firsts}
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(cores) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(firsts.values())))
        results = list(pool.map(partial(is_tidy, database, built), jobs))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
