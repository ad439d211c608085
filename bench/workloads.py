"""The trees that bench/files.py works in. Each is made under the benchmark's own home."""
import json
import subprocess
from pathlib import Path


def shell(place: Path, line: str) -> None:
    subprocess.run(["bash", "-ec", line], cwd=place, check=True)


def repository(place: Path) -> Path:
    place.mkdir()
    shell(place, "git init -q -b main; git commit -q --allow-empty -m first")
    return place


def home(top: Path) -> None:
    (top / ".gitconfig").write_text("[user]\nname = B\nemail = b@example.test\n")
    for name in "private", ".tool", ".cache/tool", ".codex", "tmp":
        (top / name).mkdir(parents=True)
    # A working machine's stores, for the preset to hide.
    for name in (".ssh/id_ed25519 .ssh/id_ed25519.pub .ssh/known_hosts .ssh/config .bash_history "
                 ".aws/credentials .config/gh/hosts.yml .claude/.credentials.json .claude.json "
                 ".mozilla/firefox/profiles.ini .local/share/keyrings/login.keyring").split():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("{}")
    (top / "srt.json").write_text(json.dumps({
        "network": {"allowedDomains": ["a.example.test", "*.b.example.test"], "deniedDomains": []},
        "filesystem": {"denyRead": ["~/.ssh", "~/.aws", "~/private", "~/.tool"],
                       "denyWrite": ["~/empty/lock"],
                       "allowWrite": [".", "~/.cache/tool", "~/tmp"]}}))
    repository(top / "empty")


def large_tree(top: Path) -> None:
    """200,000 files in 4,000 directories."""
    place = repository(top / "large")
    for number in range(4000):
        directory = place / f"{number % 20}/{number % 200}/{number}"
        directory.mkdir(parents=True)
        for file in range(50):
            (directory / f"{file}.c").touch()


def headers(top: Path) -> None:
    """Projects of C headers, with something in each for `**/*.secret0` to hide."""
    for name, copies, make in (("headers", 1, "touch"), ("headers-x4", 4, "touch"),
                               ("headers-directory", 1, "mkdir")):
        shell(repository(top / name), f"for n in {{1..{copies}}}; do cp -r /usr/include $n; done; "
              f"git add .; {make} a.secret0 1/linux/b.secret0")


def worktrees(top: Path) -> None:
    shell(repository(top / "worktrees"),
          "for n in {1..300}; do git worktree add -q --detach trees/$n; done")


def unpack(top: Path) -> str:
    shell(top, "tar cf include.tar -C /usr include")
    return "tar xf ~/include.tar && rm -r include"


def clone(top: Path) -> str:
    shell(repository(top / "origin"), "cp -r /usr/include .; git add .; "
          "git -c gc.auto=0 commit -qm all; git gc -q")
    return "git clone -q ~/origin clone && rm -rf clone"


def sources(top: Path) -> None:
    def module(name: str, functions: int) -> str:
        return "#include <stdio.h>\n#include <stdlib.h>\n" + "".join(
            f"int {name}_{n}(int *v, int len) {{ int sum = {n}; for (int i = 0; i < len; i++) "
            f'sum += v[i] % {n + 2} ? printf("%d", i) : abs(v[i]); return sum; }}\n'
            for n in range(functions))
    place = repository(top / "sources")
    (place / "large.c").write_text(module("large", 200))
    for number in range(60):
        (place / f"m{number}.c").write_text(module(f"m{number}", 5))
    objects = " ".join(f"m{number}.o" for number in range(60))
    (place / "Makefile").write_text(f"CFLAGS = -O2 -MD\nall.a: {objects}\n\tar rc $@ $^\n")


def npm_install(top: Path) -> str:
    """100 packages of 30 files, from tarballs and a warm cache."""
    place = repository(top / "npm")
    for number in range(100):
        package = place / f"p{number}/package"
        (package / "lib").mkdir(parents=True)
        (package / "package.json").write_text(
            json.dumps({"name": f"p{number}", "version": "1.0.0"}))
        for file in range(29):
            (package / f"lib/{file}.js").write_text(f"exports.n = {file};\n" * 100)
    shell(place, "for p in p*; do tar czf $p.tgz -C $p package; done")
    (place / "package.json").write_text(json.dumps(
        {"dependencies": {f"p{number}": f"file:p{number}.tgz" for number in range(100)}}))
    return "rm -rf node_modules; npm install --offline --no-audit --no-fund --cache .cache"
