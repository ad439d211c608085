#!/usr/bin/python3
"""How long one call of `cordon hook claude` takes, beside a program that does nothing.

    bench/hook.py [BUILD]
"""
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 500
BUDGET_MS = 3.0


def time_ms(argv: list[str], call: Path, env: dict[str, str]) -> float:
    streams = [(os.POSIX_SPAWN_OPEN, 0, str(call), os.O_RDONLY, 0),
               (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    if os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=streams), 0)[1] != 0:
        sys.exit(f"{argv[0]} failed")
    return (time.perf_counter() - start) * 1000


def make_home(home: Path, count: int) -> str:
    rules = [f"Bash(make task{i} *)" for i in range(count)]
    (home / ".claude").mkdir(parents=True)
    (home / ".claude/settings.json").write_text(json.dumps(
        {"permissions": {"allow": rules[::2], "deny": rules[1::2]}}))
    return str(home)


def main() -> int:
    build = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "build"
    hook = [str(build / "bin/cordon"), "hook", "claude"]
    with tempfile.TemporaryDirectory() as directory:
        project, call = Path(directory, "project"), Path(directory, "call.json")
        project.mkdir()
        call.write_text(json.dumps({
            "session_id": "bench", "cwd": str(project), "tool_name": "Bash",
            "tool_input": {"command": "cd src && make -j8 2>&1 | tail -n 20"}}))
        cases = {"/bin/true": (["/bin/true"], directory)}
        for count in (0, 50, 500):
            cases[f"hook, {count} rules"] = hook, make_home(Path(directory, str(count)), count)

        times: dict[str, list[float]] = {name: [] for name in cases}
        for _ in range(ROUNDS):
            for name, (argv, home) in cases.items():
                env = {"HOME": home, "CLAUDE_PROJECT_DIR": str(project)}
                times[name].append(time_ms(argv, call, env))

    medians = {name: statistics.median(taken) for name, taken in times.items()}
    for name, median in medians.items():
        print(f"{name:24}{median:6.2f} ms {median / medians['/bin/true']:5.1f}x")
    return max(medians.values()) > BUDGET_MS


if __name__ == "__main__":
    sys.exit(main())
