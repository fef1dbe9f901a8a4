"""Lets the tests use the private names of libriffle.so, which does not export them.

usage: private_names.py NM OUTPUT LIBRARY OBJECT...

The library's symbol table still says how far each private name lies from an exported function.
OUTPUT.c adds that distance to the function's address, when a test is loaded. A private function
becomes an indirect function (GNU ifunc) of the same name. A private variable becomes a pointer,
and OUTPUT.h, which every test includes, turns each use of its name into a use of that pointer.
Thread-local variables are left out: a test reaches those through a function.
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ANCHOR = "riffle_heap_create"
# The start of the file is mapped as it is, and holds the segments' sizes and the build's ID.
FINGERPRINT_BYTES = 1024

PROLOGUE = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char {anchor}[];

__attribute__((constructor)) static void library_check(void) {{
    static const unsigned char expected[] = {{{fingerprint}}};
    char *volatile anchor = {anchor};
    if (memcmp(anchor - {offset}, expected, sizeof expected) != 0) {{
        fputs("This program was built for another build of libriffle.so. Rebuild it.\\n", stderr);
        _Exit(1);
    }}
}}
"""
FUNCTION = """
__attribute__((used)) static void *find_{name}(void) {{ return {address}; }}
__attribute__((ifunc("find_{name}"))) void {name}(void);
"""
VARIABLE = "\nvoid *private_{name} = {address};\n"
MACRO = "#define {name} (*private_{name})\n"


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: str
    size: int


def symbols_of(nm: str, *arguments: str) -> list[tuple[Symbol, int]]:
    """The functions and variables that have a name in C, each with its address."""
    command = [nm, "--format=sysv", "--defined-only", *arguments]
    listing = subprocess.check_output(command, text=True)
    unversioned = re.sub(r"@\S*?(?=[ |])", "", listing)
    rows = ([cell.strip() for cell in line.split("|")] for line in unversioned.splitlines())
    return [
        (Symbol(row[0], row[3], int(row[4] or "0", 16)), int(row[1], 16))
        for row in rows
        if len(row) > 4 and row[3] in ("FUNC", "OBJECT") and re.fullmatch(r"[a-z]\w*", row[0])
    ]


def main(nm: str, output: str, library: str, *objects: str) -> None:
    exported = {symbol.name: address for symbol, address in symbols_of(nm, "--dynamic", library)}
    linked = symbols_of(nm, library)
    fingerprint = ",".join(map(str, Path(library).read_bytes()[:FINGERPRINT_BYTES]))
    source = PROLOGUE.format(anchor=ANCHOR, offset=exported[ANCHOR], fingerprint=fingerprint)
    header = ""
    # Only the objects tell a private name from a static one, which may be spelt the same.
    for symbol, _ in symbols_of(nm, "--extern-only", *objects):
        if symbol.name in exported:
            continue
        addresses = [address for other, address in linked if other == symbol]
        if len(addresses) != 1:
            sys.exit(f"{library} has {len(addresses)} symbols that could be {symbol.name}")
        address = f"{ANCHOR} + {addresses[0] - exported[ANCHOR]}"
        template = FUNCTION if symbol.kind == "FUNC" else VARIABLE
        source += template.format(name=symbol.name, address=address)
        header += MACRO.format(name=symbol.name) if symbol.kind == "OBJECT" else ""

    # Writing the header makes every test compile again.
    header_path = Path(f"{output}.h")
    if not header_path.exists() or header_path.read_text() != header:
        header_path.write_text(header)
    Path(f"{output}.c").write_text(source)


if __name__ == "__main__":
    main(*sys.argv[1:])
