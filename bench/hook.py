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


def median_ms(argv: list[str], call: Path, env: dict[str, str]) -> float:
    streams = [(os.POSIX_SPAWN_OPEN, 0, str(call), os.O_RDONLY, 0),
               (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        status = os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=streams), 0)[1]
        times.append(time.perf_counter() - start)
        if status != 0:
            sys.exit(f"{argv[0]} failed")
    return statistics.median(times) * 1000


def main() -> int:
    build = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "build"
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        project, call = home / "project", home / "call.json"
        project.mkdir()
        (home / ".claude").mkdir()
        call.write_text(json.dumps({
            "session_id": "bench", "cwd": str(project), "tool_name": "Bash",
            "tool_input": {"command": "cd src && make -j8 2>&1 | tail -n 20"}}))
        env = {"HOME": directory, "CLAUDE_PROJECT_DIR": str(project)}

        floor = median_ms(["/bin/true"], call, env)
        print(f"{'/bin/true':24}{floor:6.2f} ms")
        for count in (0, 50, 500):
            rules = [f"Bash(make task{i} *)" for i in range(count)]
            (home / ".claude/settings.json").write_text(json.dumps(
                {"permissions": {"allow": rules[::2], "deny": rules[1::2]}}))
            taken = median_ms([str(build / "bin/cordon"), "hook", "claude"], call, env)
            print(f"{f'hook, {count} rules':24}{taken:6.2f} ms {taken / floor:5.1f}x")
    return taken > BUDGET_MS


if __name__ == "__main__":
    sys.exit(main())
