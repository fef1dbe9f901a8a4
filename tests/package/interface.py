"""Compares the binary interface with its record, interface.txt.

usage: interface.py check LIBRARY     fails if they differ, or if the version does not follow
       interface.py record LIBRARY    writes the record, unless that would break a released number

The record has a line for each exported name, prototype, field of a struct and integer constant. A
released number may gain lines, and may lose none. What the inline code does with a field is not in
the record: whoever changes that must raise the number by themselves.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECORD = ROOT / "tests/package/interface.txt"
COMMAND = "cmake --build --preset default --target record-interface"

# Of macros that take arguments.
SAMPLES = ["RIFFLE_JIT_SCHEME(0xffff800000000007,0x8001000000000005)"]

# Runs inside gdb, which reads the debug information.
PRINT_FIELDS = """
def show(name, kind, start):
    for field in kind.fields():
        at, inner = start + field.bitpos // 8, field.type.strip_typedefs()
        if inner.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and not inner.tag:
            show(f"{name}.{field.name}", inner, at)
        else:
            print(f"field {name}.{field.name} at {at}: {field.type}")
for symbol in gdb.lookup_global_symbol("main").symtab.static_block():
    kind = symbol.type.strip_typedefs()
    if symbol.addr_class == gdb.SYMBOL_LOC_TYPEDEF and symbol.name.startswith("riffle_"):
        if kind.code == gdb.TYPE_CODE_STRUCT and kind.sizeof:
            print(f"struct {symbol.name}: {kind.sizeof} bytes, aligned to {kind.alignof}")
            show(symbol.name, kind, 0)
        elif kind.code == gdb.TYPE_CODE_FUNC:
            print(f"callback {symbol.name}: {kind}")
"""


def run(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def gcc(code: str, *options: str | Path) -> str:
    headers = sorted(ROOT.glob("include/riffle/*.h"))
    includes = "".join(f'#include "{path}"\n' for path in [ROOT / "include/riffle.h", *headers])
    return run("gcc", "-xc", "-", *options, given=includes + code)


def constant_names() -> list[str]:
    """The enumerators, and the macros that stand for integers."""
    macros = re.findall(r"(?m)^#define (RIFFLE_\w+) \S", gcc("", "-E", "-dM"))
    text = gcc("".join(f'"{name}" {name}\n' for name in macros), "-E", "-P")
    integers = re.findall(r'(?m)^"(\w+)" (?:\d\w*|u?int\d+_t|size_t|[-+*~<>|&() ])+$', text)
    enumerators = re.findall(r"\bRIFFLE_\w+", " ".join(re.findall(r"enum\b[^{;]*\{[^}]*", text)))
    return [name for name in integers + enumerators + SAMPLES
            if not name.startswith(("RIFFLE_VERSION_", "RIFFLE_INTERFACE_"))]


def interface_of(library: Path) -> set[str]:
    prints = "".join(f'printf("constant {name} = %#llx\\n", (unsigned long long)({name}));\n'
                     for name in constant_names())
    with tempfile.TemporaryDirectory() as folder:
        probe, prototypes, script = (Path(folder, name) for name in ("probe", "aux", "fields.py"))
        gcc(f"#include <stdio.h>\nint main(void) {{\n{prints}}}", "-g", "-o", probe,
            "-fno-eliminate-unused-debug-types", "-aux-info", prototypes)
        script.write_text(PRINT_FIELDS)
        lines = run(probe).splitlines()
        lines += run("gdb", "-nx", "-batch", "-x", script, probe).splitlines()
        declared = prototypes.read_text().replace("__va_list_tag *", "va_list")  # as off x86-64
    found = re.findall(r"extern ([^(\n]*\b(riffle_\w+) \(.*\));", declared)
    lines += [f"function {name}: {prototype}" for prototype, name in found]
    symbols = run("nm", "-D", "--defined-only", "--without-symbol-versions", library)
    return {*lines, *(f"exported {line.split()[-1]}" for line in symbols.splitlines())}


def version_faults(number: int, library: Path, changelog: str) -> list[str]:
    version = gcc("RIFFLE_VERSION", "-E", "-P").split()[-1].strip('"')
    faults = []
    if not version.startswith(f"0.{number}."):
        faults.append(f"With the interface {number}, the version is 0.{number}.x, not {version}.")
    if re.findall(r"(?m)^## (\S+)", changelog)[0] != version:
        faults.append(f"The first section of CHANGELOG.md is not that of {version}.")
    if f"soname: [libriffle.so.{number}]" not in run("readelf", "-d", library):
        faults.append(f"The library's SONAME is not libriffle.so.{number}.")
    return faults


def main() -> int:
    if len(sys.argv) != 3 or sys.argv[1] not in ("check", "record"):
        sys.exit(__doc__)
    library, changelog = Path(sys.argv[2]), (ROOT / "CHANGELOG.md").read_text()
    number = int(gcc("RIFFLE_INTERFACE_", "-E", "-P").split()[-1])
    heading, *recorded = RECORD.read_text().splitlines()
    recorded_number = int(heading.split()[-1])
    actual = interface_of(library)
    lost, gained = sorted(set(recorded) - actual), sorted(actual - set(recorded))

    faults = version_faults(number, library, changelog)
    released = re.search(rf"(?m)^## 0\.{number}\.\d+\b(?! \(not yet released\))", changelog)
    if number < recorded_number or (number == recorded_number and released and lost):
        faults.append(f"The interface {number} is released, and programs that were built for it "
                      "would break. Undo that, or raise RIFFLE_INTERFACE_ and the version.")
    elif sys.argv[1] == "check" and (lost or gained or number != recorded_number):
        faults.append(f"The record is out of date. If the change is meant, run: {COMMAND}")

    for line in [f"- {line}" for line in lost] + [f"+ {line}" for line in gained] + faults:
        print(line)
    if sys.argv[1] == "record" and not faults:
        RECORD.write_text("\n".join([f"interface {number}", *sorted(actual)]) + "\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
