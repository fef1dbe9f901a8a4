"""Riffle's output in the programs that read it. usage: readers.py CHECK PROGRAM READERS_DIR"""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn
from xml.etree import ElementTree

CHECK, PROGRAM, READERS = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()
HERE = Path(__file__).resolve().parent

# As in subject.c, with U+FFFD for the byte that is not UTF-8.
HOSTILE_TYPE = 'a"b\\c\n</x>]caf\u00e9\U0001f642\ufffd'
HOSTILE_THREAD = 't"\\\n\u00e9\ufffd'
SESSION, PAYLOAD = 24, 1008

# In the order of riffle_stat_id.
STATS = """concurrent degenerated full evacuated used committed pauses pause_ns max_pause_ns
    stall_ns max_stall_ns stalls young safepoint_ns max_safepoint_ns allocated live outside
    max_heap""".split()


def skip(reader: str) -> NoReturn:
    print(f"Skipped: {reader} is missing; scripts/need-readers installs it")
    sys.exit(77)


def reader(name: str) -> str:
    return shutil.which(name, path=f"{READERS}/bin:{os.environ['PATH']}") or skip(name)


def same(got: object, wanted: object) -> None:
    assert got == wanted, f"wanted {wanted!r}, got {got!r}"


def environment(**flags: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RIFFLE_")}
    return kept | {f"RIFFLE_{name.upper()}": value for name, value in flags.items()}


def scene(name: str, status: int = 0, **flags: str) -> dict[str, int]:
    result = subprocess.run([PROGRAM, name], env=environment(**flags), capture_output=True)
    same((result.returncode, result.stderr.decode()), (status, ""))
    return dict(zip(STATS, map(int, result.stdout.split())))


def samples_of(promtool: str, text: str) -> dict[str, Decimal]:
    subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)
    lines = [line.split(" ") for line in text.splitlines() if not line.startswith("#")]
    return {name.removeprefix("riffle_"): Decimal(value) for name, value in lines}


def check_metrics() -> None:
    promtool = reader("promtool")
    stats = scene("busy")
    samples = samples_of(promtool, Path("metrics.txt").read_text())

    def collections(label: str) -> Decimal:
        return sum((value for name, value in samples.items() if label in name), Decimal())

    for kind in "young", "degenerated", "full":
        same(collections(f'kind="{kind}"'), stats[kind])
    same(collections('kind="whole"'), stats["concurrent"] - stats["young"])
    same(collections('kind="full",cause="trim"'), 1)
    assert collections('kind="full",cause="allocation_failure"') > 0
    for name, count, time in [("pause", "pauses", "pause_ns"), ("stall", "stalls", "stall_ns"),
                              ("time_to_safepoint", "pauses", "safepoint_ns")]:
        same(samples[f"{name}_seconds_count"], stats[count])
        same(samples[f"{name}_seconds_sum"] * 10**9, stats[time])
        buckets = [(Decimal(key.split('"')[1]) * 10**9, value) for key, value in samples.items()
                   if key.startswith(f"{name}_seconds_bucket")]
        same([value for _, value in buckets], sorted(value for _, value in buckets))
        for bound, value in buckets:
            same(value == stats[count], bound >= stats[f"max_{time}"])
    same(samples["allocated_bytes_total"], stats["allocated"])
    same(samples["live_bytes"], stats["live"])
    same(samples["max_heap_bytes"], 16 << 20)
    same(samples["pinned_bytes"], 4000)
    assert samples["live_bytes"] <= samples["used_bytes"] <= samples["max_heap_bytes"]


def fetch(port: int, method: str, path: str) -> tuple[int, str | None, str]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path)
    response = connection.getresponse()
    return response.status, response.getheader("Content-Type"), response.read().decode()


def check_served_metrics() -> None:
    promtool = reader("promtool")
    with subprocess.Popen([PROGRAM, "--port", "0", "--metrics-port", "0"], text=True,
                          stdout=subprocess.PIPE, env=environment(max_heap="64m")) as server:
        try:
            assert server.stdout
            lines = server.stdout.readline() + server.stdout.readline()
            data_port, port = map(int, re.findall(r"127\.0\.0\.1:(\d+)", lines))
            before = samples_of(promtool, fetch(port, "GET", "/metrics")[2])
            with socket.create_connection(("127.0.0.1", data_port), 60) as client:
                client.sendall(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$999999\r\n%999999d\r\n" % 0)
                same(client.makefile().readline(), "+OK\n")
            with socket.create_connection(("127.0.0.1", port)):  # and says nothing
                status, kind, text = fetch(port, "GET", "/metrics?any=query")
            same((status, kind), (200, "text/plain; version=0.0.4"))
            allocated = samples_of(promtool, text)["allocated_bytes_total"]
            assert allocated >= before["allocated_bytes_total"] + 999999
            same(fetch(port, "GET", "/metricsx")[0], 404)
            same(fetch(port, "DELETE", "/metrics")[0], 405)
            server.terminate()
            same(server.wait(60), 0)
        finally:
            server.kill()


def slices_by_track(events: list[Any]) -> dict[int, list[Any]]:
    """Also checks that they nest, without which Perfetto drops them."""
    tracks = defaultdict(list)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        tracks[event["tid"]].append(event)
    for track in tracks.values():
        ends: list[Decimal] = []
        for event in track:
            ends = [end for end in ends if end > event["ts"]]
            assert all(event["ts"] + event["dur"] <= end for end in ends), f"{event} overlaps"
            ends.append(event["ts"] + event["dur"])
    return tracks


def check_trace() -> None:
    stats = scene("busy", trace="trace.json", log="gc.log", log_level="trace")
    events = json.loads(Path("trace.json").read_text("ascii"), parse_float=Decimal)
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = slices_by_track(events)
    slices = [(names[track], event) for track in tracks for event in tracks[track]]
    same(Counter(names.values())[HOSTILE_THREAD], 2)

    pauses = [(track, e) for track, e in slices if e["name"].startswith("Pause ")]
    same({track for track, _ in pauses}, {"Pauses"})
    same(len(pauses), stats["pauses"])
    same(sum(e["dur"] for _, e in pauses) * 1000, stats["pause_ns"])
    stalls = [(track, e) for track, e in slices if e["name"] == "Stall"]
    same({track for track, _ in stalls}, {HOSTILE_THREAD, "readers-subject"})
    same(len(stalls), stats["stalls"])
    same(sum(e["dur"] for _, e in stalls) * 1000, stats["stall_ns"])
    same(sum(e["name"] == "Trigger" for e in events),
         stats["concurrent"] + stats["degenerated"] + stats["full"])
    same([e for e in events if e["ph"] == "C"][-1]["args"]["live"], stats["live"])

    log = Path("gc.log").read_text("utf-8")
    logged = re.findall(r"\[gc(?:,phases)?\] GC\((\d+)\) (.*?) (?:\S+M\) )?\S+ms", log)
    same(Counter((str(e["args"]["collection"]), e["name"]) for _, e in slices
                 if "args" in e and not e["name"].startswith("Cycle")), Counter(logged))
    stalled = re.findall(r'^\S+\[trace\]\[gc,stall\] Stall of thread \d+ (".*") \S+ms$', log, re.M)
    same(Counter(map(json.loads, stalled)), Counter(track for track, _ in stalls))


def check_killed_trace() -> None:
    scene("killed", -signal.SIGKILL, trace="trace.json")
    events = json.loads(Path("trace.json").read_text() + "]", parse_float=Decimal)
    slices_by_track(events)
    assert {"Concurrent init mark", "Concurrent marking", "Heap"} <= {e["name"] for e in events}


def memlab_or_skip() -> None:
    reader("node")
    if not (READERS / "node_modules/@memlab/heap-analysis").is_dir():
        skip("@memlab/heap-analysis")


def memlab_groups(snapshot: str) -> dict[tuple[str, int], Any]:
    json.loads(Path(snapshot).read_text("ascii"))
    subprocess.run([reader("node"), HERE / "retainers.js", snapshot, "groups.json"], check=True,
                   env=os.environ | {"NODE_PATH": f"{READERS}/node_modules", "TMPDIR": os.getcwd()})
    groups = json.loads(Path("groups.json").read_text("utf-8"))
    return {(group["name"], group["size"]): group for group in groups}


def check_snapshot() -> None:
    memlab_or_skip()
    for heuristics in "adaptive", "aggressive":
        scene("leak", heuristics=heuristics)
        groups = memlab_groups("heap.heapsnapshot")
        registry = ["(Roots)", "the_registry", "struct registry"]
        leak = groups["struct session", SESSION]
        same((leak["count"], leak["retained"]), (1000, 1000 * (SESSION + PAYLOAD)))
        same(leak["path"][-5:], [*registry, "forgotten", "struct session"])
        same(groups["bytes", 112]["path"][-9:],
             [*registry, "shelves[2]", HOSTILE_TYPE, "+8", "refs", 12345, "bytes"])
        same(groups["bytes", 512]["path"][-6:],
             ["the_shelf", "the_shelf", 3, "struct table", "[].key", "bytes"])
        same(groups["bytes", 608]["path"][-3:], ["ephemeron", "value", "bytes"])
        same(groups["bytes", 712]["path"][-3:], ["struct mixture", "value", "bytes"])
        same(groups["bytes", 816]["path"][-3:], ["struct mixture", "inner", "bytes"])
        same(groups["bytes", 216]["path"][-3], "(Handles)")
        same(groups["bytes", 312]["path"][-3], "(Pins)")
        assert groups["bytes", (1 << 20) + 16]["path"][-3].endswith(f" {HOSTILE_THREAD})")
        assert groups.get(("bytes", 32), {"count": 0})["count"] < 10, "garbage is listed"


def check_oom_snapshot() -> None:
    memlab_or_skip()
    scene("overflow", oom_snapshot="oom-%p.heapsnapshot")
    [snapshot] = Path().glob("oom-*.heapsnapshot")
    groups = memlab_groups(snapshot.name)
    assert groups["struct session", SESSION]["count"] * (SESSION + PAYLOAD) > 14 << 20
    same(groups["struct registry", 48]["count"], 1)


def check_profile() -> None:
    pprof = reader("google-pprof")
    scene("sites", profile="heap.prof", profile_interval="8k")

    def bytes_under(view: str) -> dict[str, int]:
        text = subprocess.run([pprof, "--text", "--show_bytes", view, PROGRAM, "heap.prof"],
                              check=True, stdout=subprocess.PIPE, text=True).stdout
        print(text)
        rows = [line.split() for line in text.splitlines()[1:]]
        return defaultdict(int, {row[5].split(".")[0]: int(row[3]) for row in rows})

    allocated, live = bytes_under("--alloc_space"), bytes_under("--inuse_space")
    leaked = 8000 * (SESSION + PAYLOAD)
    # The smallest rests on a thousand samples, so this is over six standard deviations.
    for got, real in [(allocated["hot_site"], 8000 * 24 * 288), (live["leaking_site"], leaked),
                      (allocated["cool_site"], 8000 * 24 * 96),
                      (allocated["leaking_site"], leaked)]:
        assert 0.8 < got / real < 1.2, f"estimated {got} bytes, of {real}"
    assert live["hot_site"] + live["cool_site"] < leaked / 100
    assert not [name for name in allocated if "slow" in name or name == "heap_allocate"]


def check_region_map() -> None:
    convert = reader("rsvg-convert")
    stats = scene("busy", region_map="map.svg")
    subprocess.run([convert, "map.svg", "-o", "map.png"], check=True)
    picture = ElementTree.parse("map.svg")
    collections = stats["concurrent"] + stats["degenerated"] + stats["full"]
    assert f"over {collections} collections" in "".join(picture.getroot().itertext())
    cells = picture.find("{*}svg")
    assert cells is not None
    columns, rows = map(int, cells.attrib["viewBox"].split()[2:])
    colours = {}
    for path in cells:
        for run in re.findall(r"M(\d+) (\d+)h(\d+)", path.attrib["d"]):
            start, row, length = map(int, run)
            for column in range(start, start + length):
                assert column < columns and row < rows and (column, row) not in colours
                colours[column, row] = path.attrib["stroke"]
    pinned, dense = {"#f7b3bd", "#ee7f90", "#db4560", "#ad1636"}, {"#1f68b0", "#4d3a8c"}
    same(sum(colours.get((columns - 1, row)) in pinned for row in range(rows)), 1)
    assert dense & set(colours.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        globals()[f"check_{CHECK}"]()
