"""cordon explain: the recorded vectors, and its three forms of output."""
import json

import pytest
from world import vectors

pytestmark = pytest.mark.any_tier

LINES = [case for name in ("exclusion", "permissions")
         for case in vectors(name) + vectors(f"{name}-typical")]


@pytest.mark.parametrize("case", LINES, ids=lambda case: case["id"])
def test_line_gets_the_answer_that_claude_code_gave(w, case):
    for name in (".git/objects/.keep", ".git/refs/.keep", "lib/a.c"):
        w.write(name)
    w.write(".git/HEAD", "ref: refs/heads/main\n")
    w.trust()
    w.settings(**case["settings"])
    flags = ["--permission-mode", case["mode"]] if "mode" in case else []
    flags += ["--unsandboxed"] if case.get("unsandboxed") else []
    field = "placement" if "placement" in case else "permission"
    answer = w.query("explain", *flags, case["line"])[field]
    assert answer in (case[field], case.get("also")), f"{case['line']}: {case['why']}"


@pytest.mark.parametrize("line, verdict", [
    ("docker ps | docker load", "EVERY_PART_MATCHED_PATTERN"),
    ("npm ci && docker build .", "COMPOUND_NOT_FULLY_COVERED"),
    ("make", "NOT_COVERED"),
    ("docker build . > build.log", "SHAPE_STAYS_SANDBOXED"),
    ("docker ps &&", "UNPARSEABLE"),
    (" # nothing", "NO_PARTS"),
])
def test_verdict_speaks_of_exclusions(w, line, verdict):
    w.sandbox(excludedCommands=["docker *"])
    assert w.query("explain", line)["verdict"] == verdict


def test_each_part_names_its_pattern_and_file(w):
    w.sandbox(excludedCommands=["docker *"])
    assert w.query("explain", "npm  ci && docker build .")["parts"] == [
        {"text": "npm ci", "covered": False, "pattern": None, "source": None},
        {"text": "docker build .", "covered": True, "pattern": "docker *",
         "source": "~/.claude/settings.json (sandbox.excludedCommands)"}]


@pytest.mark.parametrize("entry, line, hint", [
    ("docker", "docker ps", 'write "docker *"'),
    ("docker *", "npm ci && docker build .", "no exclusion covers `npm ci`"),
    ("docker *", "docker build . > build.log", "the redirection `> build.log`"),
    ("gh *", "rtk gh api user", "does not see past `rtk`"),
    ("gh *", "/usr/bin/gh api user", "leave out the directory"),
])
def test_near_miss_says_what_to_change(w, entry, line, hint):
    w.sandbox(excludedCommands=[entry])
    assert hint in w.cordon("explain", line).stdout
    assert w.query("explain", "make")["hint"] is None


def test_control_characters_stay_text(w):
    shown = w.cordon("explain", "echo '\x1b[2J\u202e\nPermission allow'").stdout
    assert "\\x1b[2J\\xe2\\x80\\xae\\nPermission" in shown
    assert "\x1b" not in shown


def test_link_out_of_the_project_is_outside_it(w):
    w.sandbox(autoAllowBashIfSandboxed=False)
    w.path("away").symlink_to("/etc")
    w.path("here").symlink_to(".")
    assert w.query("explain", "cat away/hosts")["permission"] == "ask"
    assert w.query("explain", "cat here/notes")["permission"] == "allow"


@pytest.mark.parametrize("body", ["cat passwd", "wc <passwd"])
def test_read_deny_follows_a_function_to_its_call(w, body):
    w.settings(user={"permissions": {"deny": ["Read(//etc/passwd)"]}})
    assert w.query("explain", f"f() {{ {body}; }}; cd /etc; f")["permission"] == "deny"
    assert w.query("explain", f"f() {{ {body}; }}; f")["permission"] == "allow"


def test_ticket_has_a_line_for_each_field(w):
    file = w.write("~/extra.json", json.dumps({"sandbox": {"excludedCommands": ["docker *"]}}))
    env = {"SANDBOX_EXCLUSION_OWNER": "ops", "CLAUDE_SETTINGS": str(file),
           "AGENT_BASH_LINE": "make\ndocker ps"}
    result = w.cordon("explain", "--ticket", env=env)
    assert result.returncode == 2
    fields = result.stdout.splitlines()
    assert fields[:3] == ["OWNER=ops", f"SETTINGS={file}", "LINE=make\\ndocker ps"]
    assert json.loads(fields[3].removeprefix("PATTERNS=")) == ["docker *"]
    assert json.loads(fields[4].removeprefix("PARTS=")) == ["make", "docker ps"]
    assert fields[5:] == ["PART_COVERED=False make", "PART_COVERED=True docker ps",
                          "STRICT=False", "VERDICT=COMPOUND_NOT_FULLY_COVERED"]
    assert w.cordon("explain", "--ticket", "docker ps", env=env).returncode == 0


def test_ticket_owner_may_come_from_the_settings(w):
    w.settings(user={"cordon": {"exclusionOwner": "platform"}})
    assert w.cordon("explain", "--ticket", "make").stdout.startswith("OWNER=platform\n")


@pytest.mark.parametrize("env", [
    {"AGENT_BASH_LINE": "make"},
    {"SANDBOX_EXCLUSION_OWNER": "ops"},
    {"SANDBOX_EXCLUSION_OWNER": "ops", "AGENT_BASH_LINE": "make", "CLAUDE_SETTINGS": "/srv/no"},
])
def test_incomplete_ticket_fails(w, env):
    result = w.cordon("explain", "--ticket", env=env)
    assert (result.returncode, result.stdout[:5]) == (1, "FAIL=")


@pytest.mark.parametrize("words, advice", [
    ("explain git push origin", "cordon explain 'git push origin'"),
    ("explain git push --force", "in quotes"), ("-c ls -la", "in quotes"),
    ("deny command rm -rf", "in quotes")])
def test_a_line_without_its_quotes_is_told_so(w, words, advice):
    result = w.cordon(*words.split())
    assert result.returncode == 125 and advice in result.stderr
