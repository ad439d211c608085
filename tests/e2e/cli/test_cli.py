"""Usage: help, version and mistakes on the command line."""
import json
import re
import shlex

import pytest
from terminal import Terminal
from world import CORDON, SOURCE

pytestmark = pytest.mark.any_tier


def test_version_is_printed(w):
    assert re.fullmatch(r"cordon \d+\.\d+\.\d+\n", w.cordon("--version").stdout)


def test_unknown_command_is_a_usage_error(w):
    result = w.cordon("frobnicate\x1b[2J")
    assert result.returncode == 125
    assert 'unknown command "frobnicate\\x1b[2J"' in result.stderr


def test_an_option_before_its_command_is_explained(w):
    result = w.cordon("--project", ".", "status")
    assert result.returncode == 125 and "options follow the command: cordon status" in result.stderr


def commands(w):
    return re.findall(r"^cordon (\S+): ", w.cordon("help", "all").stdout, re.M)


def test_the_overview_fits_a_screen_and_has_every_command(w):
    overview = w.cordon("--help").stdout
    assert len(overview.splitlines()) < 24 and max(map(len, overview.splitlines())) <= 80
    assert {"-c", "undo", "--version"} < set(commands(w)) <= set(overview.split())
    assert overview == w.cordon("-h").stdout == w.cordon("help").stdout


def test_help_is_wrapped_for_a_terminal(w):
    terminal = Terminal(w)
    terminal.start(["sh", "-c", f"NO_COLOR=1 {CORDON} help all; echo END"])
    terminal.expect("END\r\n")
    terminal.close()
    assert "--fail-on-denial" in terminal.shown
    assert [line for line in terminal.shown.splitlines() if len(line) > 80] == []


def test_a_commands_help_has_two_spellings(w):
    for name in "undo", "-c":  # through a shell, so that no --isolation is put before the -c
        assert w.cordon("help", name).stdout == w.host(f"{CORDON} {name} --help") != ""
    assert w.cordon("help", "frobnicate").returncode == 125


def test_every_command_has_examples_that_work(w):
    for program in "make", "npm", "claude":
        w.write(f"~/bin/{program}", "#!/bin/sh\ndate +%N >>built\n", 0o755)
    w.write("policy.json", "{}")
    w.env["PATH"] = f"{w.home}/bin:{CORDON.parent}:/usr/bin:/bin"
    helps = {f"cordon {name}": w.cordon("help", name).stdout for name in commands(w)}
    helps["cordon-shell"] = w.host("cordon-shell --help")
    for name, text in helps.items():
        examples = re.search(r"^Examples:\n((?:  .*\n)+)", text, re.M)[1].splitlines()
        assert any(example.strip().startswith(name) for example in examples), name
        for example in examples:
            result = w.execute(["bash", "-c", example])
            # Whether it passes depends on the host.
            assert result.returncode in ((0, 1) if name == "cordon verify" else (0,)), result


def completed(w, typed):
    words = ["cordon", *typed.split(" ")]
    return w.host(f"PATH+=:{CORDON.parent}; . {SOURCE}/packaging/completion/cordon.bash\n"
                  f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
                  "_cordon; echo ${COMPREPLY[*]}").split()


@pytest.mark.parametrize("typed, offered", [
    ("un", "undo"), ("m", "mcp mode"), ("--ver", "--version"), ("--fail", "--fail-on-denial"),
    ("help re", "review"), ("undo --d", "--dry-run"), ("--limit m", "memory="),
    ("allow domain g", "github gitlab go gradle"), ("allow --scope ", "local project user"),
    ("hook install claude --scope ", "managed project user"), ("why --expect d", "deny"),
])
def test_bash_completes(w, typed, offered):
    assert completed(w, typed) == offered.split()


def test_bash_completes_a_live_session(w):
    w.ok("sleep 60 >/dev/null 2>&1 &", "--session", "night")
    assert completed(w, "session stop ") == ["night"]


def test_sessions_can_be_listed_while_the_settings_are_broken(w):
    for scope in "user", "managed":
        w.write(w.settings_files[scope], "{")
    assert w.query("session", "list") == {"sessions": []}


@pytest.mark.parametrize("scope", ["project", "user", "managed"])
def test_the_ways_out_work_while_the_settings_are_broken(w, scope):
    w.query("hook", "install", "codex")
    w.query("trust")
    w.write(w.settings_files[scope], "{")
    doctor = w.cordon("doctor", "--json")
    assert doctor.returncode == 1 and ".json:1:" in json.loads(doctor.stdout)["problems"][0]
    assert w.query("hook", "uninstall", "codex")["changed"]
    assert w.query("trust", "--revoke")["trusted"] is False
    assert w.run("touch ran").returncode == 125 and not w.exists("ran")


def test_a_report_can_go_to_a_descriptor(w):
    result = w.cordon("--report", "/dev/stdout", "-c", "exit 3")
    assert json.loads(result.stdout)["status"] == 3


def test_a_report_follows_no_planted_link_however_deep_the_directory(w):
    w.write("~/kept", "mine")
    descend = f"for _ in $(seq 20); do mkdir -p {'d' * 250}; cd {'d' * 250}; done"
    result = w.execute(["bash", "-c", f"{descend}; ln -s ~/kept r; "
                        f"{CORDON} --project ~/proj --report r -c :"])
    assert w.read("~/kept") == "mine" and result.returncode == 125
