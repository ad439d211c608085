#!/usr/bin/python3
"""Start-up, file work and memory: cordon beside no sandbox and beside its peers.

    bench/files.py [--build DIR] [--scale N] [--chart FILE] [CASE...]

Runs the named cases, or all, as an ordinary user in a directory under
/var/tmp. The contenders take turns. A time is a median, with half the interquartile range. A ratio
is taken within each round: see ratios.py.
"""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import chart
import ratios
import workloads

ORDINARY_ID = 4242
BWRAP = "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all bash -c true".split()
Argv = list[str]


def rules(count: int = 1, globs: int = 0) -> dict[str, object]:
    """File, variable and domain rules: `count` times the usual number."""
    def times(*entries: str) -> list[str]:
        return [entry.replace("#", str(n or "")) for n in range(count) for entry in entries]
    return {
        "permissions": {"deny": [f"Read(**/*.secret{n})" for n in range(globs)]},
        "sandbox": {"filesystem": {"denyRead": times("~/private#", "~/.tool#"),
                                   "denyWrite": times("~/empty/lock#"),
                                   "allowWrite": times("~/.cache/tool#")},
                    "credentials": {"envVars": times("TOKEN#")},
                    "network": {"allowedDomains": times("a#.example.test", "*.b#.example.test")}}}


class Bench:
    def __init__(self, home: Path, peers: Path, scale: float) -> None:
        self.home, self.peers, self.scale, self.missed = home, peers, scale, False
        self.results: dict[str, dict[str, float]] = {}
        self.last_times: dict[str, list[float]] = {}

    def cordon(self, line: str, *flags: str, settings: object = None) -> Argv:
        return [str(self.home / "cordon/bin/cordon"), "--quiet", *flags, "--settings",
                json.dumps(settings or rules()), "-c", line]

    def floor(self, kind: str, line: str) -> Argv:
        return [str(self.home / "cordon/bench/floor"), kind, "bash", "-c", line]

    def rivals(self, line: str) -> dict[str, Argv]:
        """Those of the peers that are installed and can run here."""
        found = {"srt": [str(self.peers / "srt"), "-s", str(self.home / "srt.json"), "-c", line],
                 "codex": [str(self.peers / "codex"), "-c", 'sandbox_mode="workspace-write"',
                           "sandbox", "--", "bash", "-c", line]}
        return {name: argv for name, argv in found.items() if os.path.exists(argv[0])}

    def time(self, argv: Argv, place: str) -> float:
        os.chdir(self.home / place)
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
        program = shutil.which(argv[0]) or argv[0]
        start = time.perf_counter()
        status = os.waitpid(os.posix_spawn(program, argv, os.environ, file_actions=quiet), 0)[1]
        taken = (time.perf_counter() - start) * 1000
        if status != 0:
            subprocess.run(argv)  # again, to show why
            sys.exit(f"failed: {argv}")
        return taken

    def compare(self, name: str, rounds: int, runs: dict[str, tuple[Argv, str]],
                most: float | None, pause: float = 0,
                prepare: Callable[[str], object] = lambda each: None) -> None:
        """The first of `runs` is the yardstick, and the second is held to `most` times it.
        `prepare` comes before each run, and is not timed."""
        times: dict[str, list[float]] = {each: [] for each in runs}
        order = list(runs)
        for number in range(-1, max(3, round(rounds * self.scale))):
            order.append(order.pop(0))
            for each in order:
                prepare(each)
                time.sleep(pause)  # the kernel takes namespaces down in the background
                taken = self.time(*runs[each])
                times[each] += [taken] if number >= 0 else []
        print(name)
        self.last_times = times
        medians = self.results[name] = {each: statistics.median(times[each]) for each in runs}
        for index, (each, median) in enumerate(medians.items()):
            low, _, high = statistics.quantiles(times[each])
            ratio = ratios.paired(times[each], next(iter(times.values())))
            target = most if index == 1 else None
            missed = target is not None and ratio.median > target
            self.missed |= missed
            print(f"  {each:24}{median:9.2f} ms ±{(high - low) / 2:7.2f}  {ratio}",
                  f"target {target}" if target else "", "MISSED" * missed, flush=True)

    def work(self, name: str, line: str, place: str, rounds: int, most: float,
             *floors: str) -> None:
        """The slow contenders run apart, so that the close ones can have more rounds."""
        close = {"cordon": self.cordon(line), **{kind: self.floor(kind, line) for kind in floors}}
        slow = {"no-namespaces": self.cordon(line, "--isolation", "no-namespaces"),
                **self.rivals(line)}
        for title, count, argvs, target in ((name, rounds, close, most),
                                            (f"{name}, others", 7, slow, None)):
            argvs = {"bare": ["bash", "-c", line], **argvs}
            self.compare(title, count, {each: (argv, place) for each, argv in argvs.items()},
                         target)

    def limit(self, name: str, figure: float, most: float, unit: str = "MiB") -> None:
        self.missed |= figure > most
        print(f"{name:26}{figure:9.2f} {unit:20} target {most}", "MISSED" * (figure > most))


def start(bench: Bench) -> None:
    argvs = {"bubblewrap": BWRAP, "cordon": bench.cordon("true"),
             "no settings": [bench.cordon("")[0], "--quiet", "-c", "true"],
             **{tier: bench.cordon("true", "--isolation", tier)
                for tier in ("no-namespaces", "no-broker")},
             "bare": ["bash", "-c", "true"], "empty program": ["true"],
             **{kind: bench.floor(kind, "true") for kind in ("empty-namespaces", "guards")},
             "settings alone": [bench.cordon("")[0], "why", "--settings", json.dumps(rules()),
                                "env", "NAME"]}
    bench.compare("start", 300, {name: (argv, "empty") for name, argv in argvs.items()}, 0.8, 0.02)
    argvs = {"bubblewrap": BWRAP, "cordon": argvs["cordon"], **bench.rivals("true")}
    bench.compare("start, peers", 30, {name: (argv, "empty") for name, argv in argvs.items()}, 0.8,
                  0.1)


def hyperfine(bench: Bench) -> None:
    (bench.home / "settings.json").write_text(json.dumps(rules()))
    cordon = f"{bench.cordon('')[0]} --settings {bench.home}/settings.json -c true"
    subprocess.run(["hyperfine", "-N", "--style=basic", "--warmup=20", "--runs=500",
                    "-n", "cordon", cordon, "-n", "bubblewrap", " ".join(BWRAP)],
                   cwd=bench.home / "empty", check=True)


def large(bench: Bench) -> None:
    workloads.large_tree(bench.home)
    workloads.worktrees(bench.home)
    true = bench.cordon("true")
    for place in "large", "worktrees":
        bench.compare(f"start, {place}", 200, {"empty": (true, "empty"), place: (true, place)},
                      1.1, 0.02)
    bench.compare("start, large with 15 read globs", 20, {
        "rg --files -uu": (["rg", "--files", "-uu"], "large"),
        "cordon": (bench.cordon("true", settings=rules(globs=15)), "large"),
        "no-broker, no globs": (bench.cordon("true", "--isolation", "no-broker"), "large")}, 1)


def unpack(bench: Bench) -> None:
    bench.work("unpack and delete /usr/include", workloads.unpack(bench.home), "empty", 15, 2.2,
               "empty-broker", "least-broker")


def clone(bench: Bench) -> None:
    bench.work("clone and delete it", workloads.clone(bench.home), "empty", 11, 1.5,
               "empty-broker", "least-broker")


def temp(bench: Bench) -> None:
    line = 'cd "$TMPDIR" && cp -r /usr/include . && rm -r include'
    os.environ["TMPDIR"] = os.environ["CLAUDE_CODE_TMPDIR"]
    bench.work("copy it to $TMPDIR and delete it", line, "empty", 11, 1.5,
               "empty-broker", "passing-broker")
    del os.environ["TMPDIR"]


def build(bench: Bench) -> None:
    workloads.sources(bench.home)
    bench.work("compile", "cc -O2 -c large.c", "sources", 41, 1.05)
    bench.work("make -j", "make -sB -j8", "sources", 41, 1.05, "empty-broker")


def search(bench: Bench) -> None:
    bench.work("search", "! grep -r no-such-word /usr/include /usr/share", "empty", 41, 1.1,
               "guards")


def search_without_namespaces(bench: Bench) -> None:
    npmrc = bench.home / ".npmrc"

    def prepare(each: str) -> None:
        npmrc.write_text("//npm.example.test/:_authToken=x\n" * ("token" in each))

    def compare(title: str, line: str, place: str, cases: dict[str, tuple[str, int]]) -> None:
        runs = {"bare": ["bash", "-c", line]}
        for name, (text, globs) in cases.items():
            runs[name] = bench.cordon(text, "--isolation", "no-namespaces",
                                      settings=rules(globs=globs))
        runs["empty-reader"] = bench.floor("empty-reader", line)
        bench.compare(title, 21, {name: (argv, place) for name, argv in runs.items()}, 1.5,
                      prepare=prepare)
    workloads.headers(bench.home)
    for tool in "grep -r", "rg":
        line = f"! {tool} no-such-word /usr/include"
        compare(f"{tool} without namespaces", line, "empty", {
            "a token in ~/.npmrc": (line, 0), "denies outside": (line, 0), "a pattern": (line, 1),
            "a pattern, in a script": (f"eval '{line}'", 1)})
        line = f"! {tool} -q no-such-word . 2>/dev/null"
        for place, what in ("headers", "files"), ("headers-x4", "files, four times the size"), (
                "headers-directory", "a directory"):
            compare(f"{tool} of a project where a pattern hides {what}", line, place,
                    {"no-namespaces": (line, 1)})
    npmrc.unlink()


def window(bench: Bench) -> None:
    """How long a file that the host has just replaced can be read, by a command that spins."""
    spin = ("import os, sys, time\n"
            "while True:\n"
            "    print(flush=True); sys.stdin.readline(); first = last = None\n"
            "    end = time.monotonic() + 0.05\n"
            "    while time.monotonic() < end:\n"
            "        try: os.close(os.open(sys.argv[1], 0)); last = time.monotonic()\n"
            "        except OSError: continue\n"
            "        first = first or last\n"
            "    print((last - first) * 1000 if last else 0, end='')\n")
    secret = bench.home / ".netrc"
    secret.touch()
    argv = [bench.cordon("")[0], "run", "--quiet", "--", "python3", "-c", spin, str(secret)]
    with subprocess.Popen(argv, cwd=bench.home / "empty", text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as run:
        assert run.stdin and run.stdout and run.stdout.readline()
        windows = []
        for _ in range(100):
            print(file=run.stdin, flush=True)
            time.sleep(0.005)
            secret.with_suffix(".new").touch()
            secret.with_suffix(".new").replace(secret)
            windows.append(float(run.stdout.readline()))
        run.terminate()
    secret.unlink()
    print(f"a replaced file is open for {statistics.median(windows):.2f} ms,",
          f"at most {max(windows):.2f}, in {len(windows)} tries")


def npm(bench: Bench) -> None:
    bench.work("npm install", workloads.npm_install(bench.home), "npm", 31, 1.1, "empty-broker")


def scale(bench: Bench) -> None:
    def files(times: int) -> str:
        return f"touch f{{1..{2000 * times}}}; rm f*"

    def nested(times: int) -> str:
        return f"mkdir -p {'d/' * 90 * times}; rm -r d"
    pairs: dict[str, Callable[[int], Argv]] = {
        "rules": lambda n: bench.cordon("true", settings=rules(5 * n)),
        "denials": lambda n: bench.cordon(f"touch ~/{{1..{500 * n}}}; true"),
        "files": lambda n: bench.cordon(files(n)),
        "depth": lambda n: bench.cordon(nested(n)),
        "depth, floor": lambda n: bench.floor("confined-broker", nested(n)),
        "depth, bare": lambda n: ["bash", "-c", nested(n)],
        "files, bare": lambda n: ["bash", "-c", files(n)]}
    for name, make in pairs.items():
        bench.compare(f"ten times the {name}", 9,
                      {"once": (make(1), "empty"), "ten times": (make(10), "empty")},
                      None if "," in name else 11)


def with_and_without_journal(bench: Bench, line: str, place: str) -> dict[str, tuple[Argv, str]]:
    """Each has a state directory of its own: beside a store, a run without a journal is noted."""
    runs = {}
    for name in "off", "on":
        settings = rules()
        settings["cordon"] = {"undo": {"enabled": name == "on"}}
        runs[name] = (["env", f"XDG_STATE_HOME={bench.home}/state-{name}",
                       *bench.cordon(line, settings=settings)], place)
    return runs


def journal(bench: Bench) -> None:
    runs = with_and_without_journal(bench, "true", "empty")
    bench.compare("journal, start", 400, runs, None, 0.02)
    added = statistics.median(on - off for off, on in zip(*bench.last_times.values()))
    bench.limit("journal, added to a start", added, 0.2, "ms")


def journal_unpack(bench: Bench) -> None:
    bench.compare("journal, unpack and delete", 21,
                  with_and_without_journal(bench, workloads.unpack(bench.home), "empty"), 1.05)


def fill(top: Path, count: int) -> None:
    for number in range(count):
        if number % 100 == 0:
            (top / str(number // 100)).mkdir(parents=True)
        (top / str(number // 100) / str(number)).write_text("old\n")


def removal(bench: Bench) -> None:
    def prepare(each: str) -> None:
        shutil.rmtree(bench.home / "state-on", ignore_errors=True)
        fill(bench.home / "doomed/tree", 100000)
        os.sync()
    bench.compare("journal, remove 100,000 files", 3,
                  with_and_without_journal(bench, "rm -r tree", "doomed"), 1.3, prepare=prepare)


def undo(bench: Bench) -> None:
    """A change of a tree: a third of its files are removed, a third changed and a third added."""
    sizes = {"once": (1000, 0), "ten times": (10000, 0), "once, in 50,000 files": (1000, 50000)}
    for name, (changed, idle) in sizes.items():
        for folder, count in ("removed", changed), ("changed", changed), ("idle", idle):
            fill(bench.home / name / folder, count)
    line = 'rm -r removed; cp -r changed added; for f in changed/*/*; do echo new >> "$f"; done'
    cordon = bench.cordon("")[0]

    def change(each: str) -> None:
        if not (bench.home / each / "added").exists():
            bench.time(bench.cordon(line), each)
    for command in ["diff", "--stat"], ["undo"]:
        for other, most in ("ten times", 11), ("once, in 50,000 files", 1.2):
            runs = {each: ([cordon, *command], each) for each in ("once", other)}
            bench.compare(f"{' '.join(command)}, {other}", 5, runs, most, prepare=change)


def kibibytes(pid: int, file: str, *fields: str) -> int:
    rows = dict(row.split(":", 1) for row in Path(f"/proc/{pid}/{file}").read_text().splitlines())
    return sum(int(rows[field].split()[0]) for field in fields)


def memory(bench: Bench) -> None:
    runs = [subprocess.Popen(bench.cordon("touch a; echo; read"), cwd=bench.home / "empty",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(100)]
    assert all(run.stdout and run.stdout.readline() for run in runs)
    children = [int(child) for run in runs
                for child in Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()]
    private = [kibibytes(pid, "status", "RssAnon", "VmPTE")
               for pid in children + [run.pid for run in runs]]
    bench.limit("supervisor, resident", kibibytes(runs[0].pid, "status", "VmHWM") / 1024, 5)
    bench.limit("100 at once, private each", sum(private) / 100 / 1024, 2)
    for run in runs:
        run.communicate(b"\n")
        assert run.returncode == 0


CASES: list[Callable[[Bench], None]] = [
    start, hyperfine, large, unpack, clone, temp, build,
    search, search_without_namespaces, window, npm, scale,
    journal, journal_unpack, removal, undo, memory]


def measure(home: Path, options: argparse.Namespace) -> bool:
    peers = Path(os.environ.get("CORDON_BENCH_PEERS", "/nonexistent"), "node_modules/.bin")
    drawing = options.chart and open(options.chart, "w")
    for folder in "bin", "libexec", "bench":
        shutil.copytree(options.build / folder, home / "cordon" / folder, symlinks=True)
    if os.getuid() == 0:
        subprocess.run(["chown", "-R", str(ORDINARY_ID), home], check=True)
        os.setgroups([])
        os.setgid(ORDINARY_ID)
        os.setuid(ORDINARY_ID)
    path = os.pathsep.join(each for each in os.get_exec_path() if os.access(each, os.X_OK))
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=path, CLAUDE_CODE_TMPDIR=str(home / "tmp"), TOKEN="x",
                      SHELL="/bin/bash")
    workloads.home(home)
    bench = Bench(home, peers, options.scale)
    for case in CASES:
        if not options.words or case.__name__ in options.words:
            case(bench)
    if drawing:
        with drawing:
            drawing.write(chart.bars("cordon -c true and its peers", bench.results["start, peers"]))
    return bench.missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--scale", type=float, default=1, help="times the usual rounds")
    parser.add_argument("--chart", type=Path, help="draw the start-up figures as SVG")
    parser.add_argument("words", nargs="*", help=", ".join(case.__name__ for case in CASES))
    options = parser.parse_args()
    if unknown := set(options.words) - {case.__name__ for case in CASES}:
        parser.error(f"no such case: {' '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="cordon-bench-", dir="/var/tmp") as home:
        return measure(Path(home), options)


if __name__ == "__main__":
    sys.exit(main())
