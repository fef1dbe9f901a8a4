"""Riffle in gdb: slots print as pointers, and `riffle` describes objects, threads and heaps.

It only reads memory, so it works on a core too. api/debugger.c tells it where everything is.
"""

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, Optional

import gdb

WORD = 8
ENTRY = struct.Struct("48sQQ")
MAX_SLOTS_SHOWN = 32
REGION_STATES = ["uncommitted", "empty", "regular", "being evacuated", "pinned"]
THREAD_STATES = ["running", "asked to answer", "blocked", "blocked"]


def read(address: int, size: int = WORD) -> int:
    """Memory that a core leaves out is taken for zeros, as the heap's closed parts are."""
    try:
        return int.from_bytes(gdb.selected_inferior().read_memory(address, size), "little")
    except gdb.MemoryError:
        return 0


def text_at(address: int) -> str:
    text = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
    return str(text.string(errors="replace")) if address else ""


@cache
def layout() -> dict[str, tuple[int, int]]:
    """Empty while the library is not loaded."""
    try:
        address = int(gdb.parse_and_eval("(unsigned long)&riffle_debugger_"))
    except gdb.error:
        return {}
    entries: dict[str, tuple[int, int]] = {}
    while True:
        memory = gdb.selected_inferior().read_memory(address, ENTRY.size)
        name, value, size = ENTRY.unpack(memory)
        if not name[0]:
            return entries
        entries[name.rstrip(b"\0").decode()] = (value, size)
        address += ENTRY.size


def known(name: str) -> int:
    return layout()[name][0]


def member(address: int, name: str) -> int:
    offset, size = layout()[name]
    return read(address + offset, size)


def linked(first: int, link: str) -> Iterator[int]:
    while first:
        yield first
        first = member(first, link)


def slot_is(trait: str, kind: int) -> bool:
    return bool(known(f"{trait} kinds") >> kind % known("SLOT_NUMBERS") & 1)


def slot_size(kind: int) -> int:
    return 4 if slot_is("narrow", kind) else WORD


class Object:
    def __init__(self, address: int) -> None:
        self.address = address
        self.header = read(address - WORD)
        index = self.header >> known("RIFFLE_TYPE_SHIFT_")
        self.type = known("types") + (index if index < known("MAX_TYPES") else 0) * known("type")
        self.detail = member(self.type, "type.detail")  # 0 if this is no object
        self.element_size = self.detail and member(self.detail, "type_detail.element_size")
        size, start = member(self.type, "type.fixed_size"), address - WORD
        if member(self.type, "type.element_size"):
            start -= WORD
            self.length = read(start) >> known("RIFFLE_LENGTH_SHIFT_")
            room = read(start) >> 2 & 0xFF
            size += ((4 | room % 4) << room // 4 >> 1 if room else self.length) * self.element_size
        else:  # meaningless unless it is a short array
            self.length = (index - known("RIFFLE_FIRST_SHORT_")) % known("RIFFLE_SHORT_BYTES_")
        self.extent = range(start, start + -(-size // WORD) * WORD)

    def __str__(self) -> str:
        name = text_at(member(self.detail, "type_detail.name"))
        return f"{name} of length {self.length}" if self.element_size else name

    def runs(self, which: str, origin: int) -> Iterator[tuple[str, int, int]]:
        first = member(self.detail, f"type_detail.{which}s")
        for i in range(member(self.detail, f"type_detail.{which}_count")):
            run = first + i * known("ref_run")
            offset, count = member(run, "ref_run.offset"), member(run, "ref_run.count")
            kind, name = member(run, "ref_run.kind"), text_at(member(run, "ref_run.name"))
            for n in range(count):
                at = offset + n * slot_size(kind)
                label = f".{name}[{n}]" if count > 1 else f".{name}"
                yield label if name else f"+{at}", origin + at, kind

    def slots(self) -> Iterator[tuple[str, int, int]]:
        """The name, address and kind of each."""
        yield from self.runs("run", self.address)
        tail = self.address + member(self.detail, "type_detail.tail_offset")
        for i in range(self.length if member(self.detail, "type_detail.element_run_count") else 0):
            for name, slot, kind in self.runs("element_run", tail + i * self.element_size):
                yield f"[{i}]{name.removeprefix('+0')}", slot, kind


class Heap:
    def __init__(self, address: int) -> None:
        self.address = address
        self.base = self["base"]

    def __getitem__(self, name: str) -> int:
        return member(self.address, "heap." + name)

    def __str__(self) -> str:
        label = text_at(self.address + known("heap.label"))
        return f"heap {self.address:#x}" + (f' "{label}"' if label else "")

    def region_state(self, index: int) -> str:
        return REGION_STATES[member(self["regions"] + index * known("region"), "region.state")]

    def has_bit(self, bitmap: str, header: int) -> bool:
        tile, byte = divmod(header - self.base, known("TILE_SIZE"))
        table = read(self.address + known("heap.bitmaps") + known(bitmap) * WORD)
        stride = 2 if bitmap == "BITMAP_LIVE" else 1
        return bool(read(table + tile * stride * WORD) >> byte // WORD & 1)

    def is_old(self, header: int) -> bool:
        return self.has_bit("BITMAP_LIVE", header) and not self.has_bit("BITMAP_AGED", header)

    def candidates(self, address: int) -> Iterator[int]:
        """Objects that may cover an address, from the records that regions/locate.c reads."""
        offset = address - self.base
        if offset >= self["movable_size"]:
            page = (offset - self["movable_size"]) // known("LARGE_PAGE_SIZE")
            back = member(self["large_pages"] + page * known("large_page"), "large_page.back")
            if back:
                start = (page - back + 1) * known("LARGE_PAGE_SIZE")
                yield self.base + self["movable_size"] + start + known("LARGE_LEAD")
            return
        region = offset - offset % self["region_size"]
        yield from self.buffer_objects(region, offset)
        lowest = max(region, offset - self["large_threshold"])
        for header in range(offset - offset % WORD, lowest - 1, -WORD):
            if self.has_bit("BITMAP_LIVE", self.base + header):
                yield self.base + header + WORD
                return

    def buffer_objects(self, region: int, offset: int) -> Iterator[int]:
        if not read(self["epochs"] + region // self["region_size"], 1):
            return
        unit = known("ANCHOR_SIZE")
        for cell in range(offset // unit, region // unit - 1, -1):
            anchor = read(self["anchors"] + cell, 1)
            top = self.base + cell * unit + (anchor - 1) * WORD
            if anchor and top <= self.base + offset:
                break
        else:
            return
        while top <= self.base + offset:
            top += WORD * (read(top) == known("PADDING_WORD"))
            top += WORD * (read(top) & 3 == known("TAG_LENGTH"))
            found = Object(top + WORD)
            if not found.detail:
                return
            yield found.address
            top = found.extent.stop

    def object_at(self, address: int) -> Optional[Object]:
        """The one that a pointer leads to or into. Its header lies before the pointer."""
        found = map(Object, self.candidates(address - 1))
        return next((each for each in found if each.detail and address - 1 in each.extent), None)

    def current(self, found: Object) -> int:
        if found.header & 3 != known("TAG_FORWARDED"):
            return found.address
        return self.base + ((found.header & known("HEADER_PAYLOAD_MASK")) >> 2) * WORD

    def widen(self, code: int) -> int:
        beyond = code - known("NARROW_LINEAR") // WORD
        if beyond <= 0:
            return code and self.base + code * WORD
        pages = (beyond - 1) * known("NARROW_PAGE")
        return self.base + read(self.base - WORD) + pages + known("LARGE_LEAD")


def heaps() -> list[Heap]:
    return [Heap(address) for address in linked(read(known("heaps")), "heap.next")][::-1]


def heap_at(address: int) -> Optional[Heap]:
    return next((heap for heap in heaps() if 0 < address - heap.base <= heap["size"]), None)


def forwarded(address: int) -> int:
    """What a load barrier would give, short of copying."""
    heap = heap_at(address)
    found = heap.object_at(address) if heap and heap["forwarding"] else None
    return address - found.address + heap.current(found) if heap and found else address


class Slot(NamedTuple):
    word: int
    kind: int
    place: int  # 0 if it is not in memory

    def is_tagged(self) -> bool:
        return slot_is("tagged", self.kind)

    def target(self) -> int:
        """0 for a tagged word that is no reference."""
        word = self.word
        if slot_is("narrow", self.kind):
            heap = heap_at(self.place) or heap_of_selected_thread()
            word = heap.widen(word) if heap else 0
        elif self.is_tagged():
            packed = (word >> 47 | (word & 7) << 17) & self.kind >> 8 & 0xFFFFF
            word = word & known("RIFFLE_ADDRESS_BITS_") if packed == self.kind >> 32 else 0
        return forwarded(word)

    def __str__(self) -> str:
        target = self.target()
        heap = heap_at(target)
        found = heap.object_at(target) if heap else None
        what = f" ({found})" if found else " (no object)" if heap else ""
        if self.is_tagged():
            return f"tagged {self.word:#x}" + (f" -> {target:#x}{what}" if heap else "")
        return f"{target:#x}{what}"


def heap_of_selected_thread() -> Optional[Heap]:
    selected = gdb.selected_thread().ptid[1]
    for heap in reversed(heaps()):
        for thread in linked(heap["threads"], "thread.link.le_next"):
            if member(thread, "thread.task.id") == selected:
                return heap
    return next(iter(heaps()), None)


def slot_shape(slot_type: Any) -> Optional[tuple[int, Any]]:
    """The kind of a slot type, and the pointer type that it stands for. None for other types."""
    plain = slot_type.strip_typedefs().unqualified()
    if plain.code == gdb.TYPE_CODE_UNION and "riffle_opaque_" in plain.keys():
        if "riffle_kind_" not in plain.keys():  # C++
            return int(plain.template_argument(1)), plain.template_argument(0).pointer()
        low, high = plain["riffle_kind_"].type.target().target().range()
        return high - low + 1, plain["riffle_pointer_"].type.strip_typedefs().target()
    return None


def slot_of(value: Any, kind: int) -> Slot:
    place = int(value.address) if value.address is not None else 0
    real, whole = ("f", "I") if value.type.sizeof == 4 else ("d", "Q")
    bits = struct.unpack(whole, struct.pack(real, float(value["riffle_opaque_"])))[0]
    return Slot(read(place, value.type.sizeof) if place else bits, kind, place)


def handle_target(handle: int) -> int:
    """A handle is the address of a slot, with its kind in the low bits."""
    return handle and forwarded(read(handle - handle % WORD))


def is_handle(value: Any) -> bool:
    plain = value.type.strip_typedefs()
    is_pointer = plain.code == gdb.TYPE_CODE_PTR
    return bool(is_pointer and plain.target().strip_typedefs().tag == "riffle_handle")


def class_of(value: Any) -> Optional[str]:
    """Which of the pointer classes of riffle.hpp a value is of."""
    tag = value.type.strip_typedefs().tag or ""
    found = re.fullmatch(r"riffle::(local|member|weak|root|weak_root)<.*>", tag)
    return found[1] if found else None


def class_target(value: Any) -> int:
    if class_of(value) == "local":
        return int(value["object_"])
    if class_of(value) in ("root", "weak_root"):
        target, offset = handle_target(int(value["rooted_"]["handle"])), value["rooted_"]["offset"]
    else:
        target = forwarded(int(value["word_"]))
        offset = value["offset_"] if class_of(value) == "weak" else 0
    return target and target + int(offset)


def pointer_in(value: Any) -> Any:
    """A slot or a handle as the pointer that it stands for; any other value as it is."""
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    if class_of(value):
        pointer = value.type.strip_typedefs().template_argument(0).pointer()
        return gdb.Value(class_target(value)).cast(pointer)
    if is_handle(value):
        return gdb.Value(handle_target(int(value))).cast(gdb.lookup_type("void").pointer())
    shape = slot_shape(value.type)
    return gdb.Value(slot_of(value, shape[0]).target()).cast(shape[1]) if shape else value


class SlotPrinter:
    def __init__(self, value: Any) -> None:
        self.value = value

    def to_string(self) -> str:
        shape = slot_shape(self.value.type)
        slot = slot_of(self.value, shape[0]) if shape else None
        return str(slot if slot and slot.is_tagged() else pointer_in(self.value))


def printer_for(value: Any) -> Optional[SlotPrinter]:
    ours = slot_shape(value.type) or class_of(value)
    return SlotPrinter(value) if ours and layout() and not value.is_optimized_out else None


def stale_advice(heap: Heap) -> str:
    poison = " The option poison has made its old place unusable." if heap["poisoner"] else ""
    return (
        f"The pointer is stale: its object has moved or been freed.{poison} A plain pointer is "
        "safe only in a thread's locals. Elsewhere use a slot, a root or a handle, or pin."
    )


def describe_object(argument: str) -> Iterator[str]:
    """Describe the object that a pointer or a slot leads to or into: riffle object EXPRESSION"""
    address = int(pointer_in(gdb.parse_and_eval(argument)).cast(gdb.lookup_type("unsigned long")))
    heap = heap_at(address)
    found = heap.object_at(address) if heap else None
    if not heap or not found:
        yield f"{address:#x} is in {heap or 'no heap'}" + (", but in no object." if heap else ".")
        yield from [stale_advice(heap)] if heap else []
        return
    if address != found.address:
        yield f"{address:#x} is {address - found.address} bytes into:"
    if heap.current(found) != found.address:
        yield f"{found.address:#x} has moved to:"
        found = Object(heap.current(found))
    index = (found.address - WORD - heap.base) // heap["region_size"]
    facts = [f"{len(found.extent)} bytes"]
    if found.address - WORD - heap.base >= heap["movable_size"]:
        facts += ["large"]
    else:
        facts += ["old" if heap.is_old(found.address - WORD) else "young"]
        facts += [f"region {index} ({heap.region_state(index)})"]
    facts += [bit for bit in ("pinned", "fixed") if found.header & known("HEADER_" + bit.upper())]
    yield f"{found.address:#x}: {found}; {', '.join(facts)}; {heap}"
    for count, (name, place, kind) in enumerate(found.slots()):
        if count == MAX_SLOTS_SHOWN:
            yield "  ..."
            return
        word = read(place, slot_size(kind))
        yield f"  {name} = {Slot(word, kind, place)}"


def describe_threads(_: str) -> Iterator[str]:
    """List the threads that are attached to each heap, and what they are doing."""
    code_pointer = gdb.lookup_type("void").pointer()
    numbers = {thread.ptid[1]: thread.num for thread in gdb.selected_inferior().threads()}
    for heap in heaps():
        yield f"{heap}:"
        for thread in linked(heap["threads"], "thread.link.le_next"):
            task = member(thread, "thread.task.id")
            facts = [THREAD_STATES[member(thread, "thread.state")]]
            facts += ["in a blocking scope"] if member(thread, "thread.blocking_depth") else []
            facts += ["precise"] if member(thread, "thread.precise") else []
            if call := member(thread, "thread.last_call"):
                place = gdb.Value(call).cast(code_pointer).format_string(format="a")
                facts += [f"last called Riffle from {place}"]
            yield f"  thread {numbers.get(task, '?')} (LWP {task}): {', '.join(facts)}"


def describe_heaps(_: str) -> Iterator[str]:
    """Show each heap's sizes, its regions, and what its collector is doing."""
    for heap in heaps():
        phases = [("stopped", "in a pause"), ("forwarding", "moving"), ("marking", "marking")]
        phase = next((words for flag, words in phases if heap[flag]), "neither marking nor moving")
        sizes = [f"{key} {heap[key] >> 10}K" for key in ("used", "live", "committed", "max_heap")]
        counts = [f"{heap[kind]} {kind}" for kind in ("concurrent", "degenerated", "full")]
        states = Counter(map(heap.region_state, range(heap["regions_touched"])))
        yield f"{heap}, at {heap.base:#x}-{heap.base + heap['size']:#x}: {phase}"
        yield f"  memory: {', '.join(sizes)}"
        yield f"  collections: {', '.join(counts)}"
        regions = ", ".join(f"{count} {state}" for state, count in states.items())
        yield f"  regions of {heap['region_size'] >> 10}K: {regions or 'none yet'}"


def register_words() -> Iterator[int]:
    frame = gdb.newest_frame()
    for register in frame.architecture().registers("general"):
        value = frame.read_register(register)
        if value.type.sizeof == WORD:
            yield int(value) % 2**64


def fault_causes() -> Iterator[str]:
    """A word of poison is no valid address, and the kernel may not report it as the fault's."""
    address = int(gdb.parse_and_eval("(unsigned long)$_siginfo._sifields._sigfault.si_addr"))
    pattern = int.from_bytes(bytes([known("POISON_PATTERN")] * 4), "little")
    poisoning = [heap for heap in heaps() if heap["poisoner"]]
    if heap := heap_at(address):
        yield f"Riffle: the fault is at {address:#x}, in {heap}. {stale_advice(heap)}"
    elif poisoning and any(word >> 32 == pattern for word in register_words()):
        yield f"Riffle: the program has read poison through a pointer. {stale_advice(poisoning[0])}"


def describe_fault(_: str) -> Iterator[str]:
    """Say whether the selected thread's SIGSEGV or SIGBUS came from a stale pointer."""
    yield from list(fault_causes()) or ["The fault does not look like the use of a stale pointer."]


def on_stop(event: Any) -> None:
    if getattr(event, "stop_signal", "") in ("SIGSEGV", "SIGBUS") and layout():
        gdb.write("".join(f"{line}\n" for line in fault_causes()))


class Commands(gdb.Command):
    """Examine Riffle's heaps."""

    def __init__(self) -> None:
        super().__init__("riffle", gdb.COMMAND_DATA, prefix=True)


class Command(gdb.Command):
    def __init__(self, name: str, describe: Callable[[str], Iterator[str]]) -> None:
        self.__doc__, self.describe = describe.__doc__, describe
        super().__init__(f"riffle {name}", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, _from_terminal: bool) -> None:
        if not layout():
            raise gdb.GdbError("Riffle is not loaded in this program.")
        try:
            gdb.write("".join(f"{line}\n" for line in self.describe(argument)))
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from error


class Load(gdb.Function):
    """$riffle_load(SLOT): the pointer in a slot, as in: print *$riffle_load(node->next)"""

    def __init__(self) -> None:
        super().__init__("riffle_load")

    def invoke(self, *arguments: Any) -> Any:
        (slot,) = arguments
        is_address = slot.type.strip_typedefs().code == gdb.TYPE_CODE_PTR and not is_handle(slot)
        return pointer_in(slot.dereference() if is_address else slot)


def install() -> None:
    Commands()
    Command("object", describe_object)
    Command("threads", describe_threads)
    Command("heap", describe_heaps)
    Command("fault", describe_fault)
    Load()
    gdb.pretty_printers.append(printer_for)
    gdb.events.stop.connect(on_stop)
    gdb.events.new_objfile.connect(lambda _: layout.cache_clear())


# gdb runs this file again each time that it loads the library.
if not any(getattr(each, "__name__", "") == "printer_for" for each in gdb.pretty_printers):
    install()
