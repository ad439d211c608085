"""`cordon status` and `cordon init`, and how the policy tools look on a terminal."""
import json
import os
import pty
import re
import termios

import pytest
from world import CORDON

pytestmark = pytest.mark.any_tier

LOCAL = ".claude/settings.local.json"


def on_terminal(w, *arguments, typed=None, **options):
    """What an 80-column terminal is sent. `typed` answers a question."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    w.spawn(["setsid", "--wait", "--ctty", CORDON, *arguments], stdin=terminal, stdout=terminal,
            start_new_session=False, **options)
    os.close(terminal)
    shown = b""
    try:
        while True:
            shown += os.read(screen, 4096)
            if typed and b"[yes/no]" in shown:
                os.write(screen, typed.encode())
                typed = None
    except OSError:
        os.close(screen)
    return shown.decode()


def test_every_entry_has_its_scope_and_what_holds_it(w):
    w.settings(
        managed={"sandbox": {"allowUnsandboxedCommands": False,
                             "network": {"deniedDomains": ["b.test"]}}},
        local={"sandbox": {"filesystem": {"allowWrite": ["/srv"]}}},
        project={"permissions": {"deny": ["Read(.env)", "Bash(curl *)", "Write(x)"]}},
        user={"sandbox": {"excludedCommands": ["docker *"], "credentials": {"envVars": ["TOK"]}}})
    status = w.query("status")
    assert (status["mode"], status["strict"]) == ("auto-allow", True)
    assert {(entry["kind"], entry["value"], entry["scope"], entry["held"])
            for entry in status["entries"] if entry["scope"] != "built-in"} == {
        ("on the host", "docker *", "user", "text"),
        ("deny read", "Read(.env)", "project", "kernel"),
        ("deny env", "TOK", "user", "kernel"),
        ("deny host", "b.test", "managed", "kernel"),
        ("deny line", "Bash(curl *)", "project", "text")}
    dropped = {entry["value"]: entry["reason"] for entry in status["dropped"]}
    assert list(dropped) == ["/srv", "Write(x)"] and "allowUnsandboxedCommands" in dropped["/srv"]
    shown = w.cordon("status").stdout
    assert re.search(r"(?s)^Mode\n.*\nOverrides\n.*docker.*\nConfig\n.*\nNot in force\n", shown)
    assert re.search(r"deny line +text +project +Bash\(curl \*\)\n", shown)


def test_disabled_file_rules_are_not_shown_as_held(w):
    w.sandbox(filesystem={"disabled": True, "denyRead": ["/srv"]})
    status = w.query("status")
    assert [entry["value"] for entry in status["entries"]] == ["disabled=true"]
    assert [entry["value"] for entry in status["dropped"]] == ["/srv"]


@pytest.mark.parametrize("command", ["status", "lint", "init"])
def test_screen_fits_and_has_colour_only_on_a_terminal(w, command):
    w.write("~/.netrc")
    w.sandbox(excludedCommands=["a\x1b[2J"], filesystem={"denyReed": []},
              network={"allowedDomains": [f"host{i}.example.test" for i in range(30)]})
    assert "\x1b[0m" in on_terminal(w, command, typed="no\n")
    plain = on_terminal(w, command, typed="no\n", env={"NO_COLOR": "1"}).split("\x1b[0mAdd")[0]
    assert "\x1b" not in plain + w.cordon(command).stdout
    assert max(map(len, plain.splitlines())) <= 80


def make_node_project(w):
    w.write("~/.aws/credentials", "marker")
    w.env["GH_TOKEN"] = "marker"
    w.write("package.json", "{}")
    w.write("package-lock.json", json.dumps({"packages": {"a": {
        "resolved": "https://u:marker@packages.example.test/a.tgz",
        "funding": {"url": "https://donate.example.test/"}}}}, indent=2))


def test_init_proposes_and_saves_only_when_told_to(w):
    make_node_project(w)
    shown = w.cordon("init").stdout
    assert "marker" not in shown and "--yes" in shown and not w.exists(".claude")
    w.write(LOCAL, '{"model": "x"}')
    w.query("init", "--yes")
    assert json.loads(w.read(LOCAL)) == {"model": "x", "sandbox": {
        "credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "deny"}]},
        "network": {"allowedDomains": ["packages.example.test"]}}}
    assert w.query("init")["proposals"] == w.query("lint")["findings"] == []


def test_the_line_that_init_offers_saves_what_was_shown_and_where(w):
    w.write("other one/.env", "API_TOKEN=a1b2c3d4e5f6g7h8\n")
    options = ["--project", "other one", "--scope", "project", "--since", "1h"]
    line = w.cordon("init", *options).stdout.partition("To save these: ")[2]
    assert line == "cordon init --project 'other one' --scope project --since 1h --yes\n"
    w.host(line.replace("cordon", str(CORDON), 1))
    assert "Read(./.env)" in w.read("other one/.claude/settings.json") and not w.exists(".claude")


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_init_asks_on_a_terminal(w, answer):
    make_node_project(w)
    on_terminal(w, "init", typed=f"{answer}\n")
    assert w.exists(LOCAL) == (answer == "yes")


def test_init_proposes_to_hide_an_env_file_that_holds_a_secret(w):
    for name in ".env", ".env.local", ".env.example":
        w.write(name, "API_KEY=marker\n")
    w.write(".env.test", "PORT=80\n")
    assert [each["value"] for each in w.query("init", "--yes")["proposals"]] == [
        "Read(./.env)", "Read(./.env.local)"]
    w.refused("cat .env")
    assert w.ok("cat .env.test") and w.query("init")["proposals"] == []


def test_init_respects_locks(w):
    make_node_project(w)
    w.settings(managed={"sandbox": {"network": {"allowManagedDomainsOnly": True}}})
    w.query("init", "--yes")
    assert w.query("why", "env", "GH_TOKEN")["verdict"] == "deny"
    assert w.query("why", "connect", "packages.example.test")["verdict"] == "deny"


@pytest.mark.parametrize("tree, host", [
    ({"go.mod": "", "~/.config/go/env": "GOPROXY=https://go.test,direct"}, "go.test"),
    ({"requirements.txt": "# url https://no.test\n--index-url http://py.test:81/a"}, "py.test:81"),
    ({"Gemfile": "source 'https://gems.test'"}, "gems.test"),
    ({"Cargo.toml": "", ".cargo/config.toml": 'index = "sparse+https://rs.test/"'}, "rs.test"),
])
def test_init_finds_each_toolchains_host(w, tree, host):
    for name, content in tree.items():
        w.write(name, content)
    assert [proposal["value"] for proposal in w.query("init")["proposals"]] == [host]


def test_init_says_when_it_cannot_tell_the_host(w):
    w.write("go.mod")
    assert "go.mod" in w.query("init")["notes"][0]


def test_a_grant_of_a_protected_path_is_not_in_force(w):
    w.git_init()
    w.settings(user={"sandbox": {"filesystem": {"allowWrite": ["~/.claude/x", "~/out"]}}},
               cli={"permissions": {"allow": ["Edit(.git/config)"]}})
    rows = w.cordon("status", *w.flags).stdout
    assert rows.count("the path is protected") == 2, rows
