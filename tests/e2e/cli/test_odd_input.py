"""The commands that change and show the rules, on files and places that are not the usual ones."""
import json

import pytest
from world import CORDON

pytestmark = pytest.mark.any_tier

LOCAL = ".claude/settings.local.json"


def verdict(w, *question, **options):
    return w.query("why", *question, **options)["verdict"]


@pytest.mark.parametrize("before, after", [
    ('[\n  // "old.test", for later\n  "a.test" // why\n]',
     '[\n  // "old.test", for later\n  // why\n]'),
    ('[\n  "b.test", // b\n  "a.test" // a\n]', '[\n  "b.test" // b\n  // a\n]'),
    ('["a.test" /* a, */ , "b.test"]', '[/* a, */  "b.test"]'),
    ('["a.test" /* a */,]', '[/* a */]'),
    ('["b.test", // b\r\n"a.test"]', '["b.test" // b\r\n]'),
    ('["b.test", "a.test"]', '["b.test"]')])
def test_remove_keeps_every_comment(w, before, after):
    frame = '{"sandbox": {"network": {"allowedDomains": %s}}}'
    path = w.write(LOCAL, frame % before)
    w.query("allow", "--remove", "domain", "a.test")
    assert path.read_bytes().decode() == frame % after
    assert verdict(w, "connect", "a.test:443") == "ask"


def test_a_deny_in_the_shared_file_holds_in_another_clone(w):
    w.write(".env", "marker")
    assert w.query("deny", "--scope", "project", "read", ".env")["value"] == "./.env"
    assert not w.query("deny", "--scope", "project", "read", ".env")["changed"]
    clone = w.write("~/clone/.env", "marker").parent
    w.write("~/clone/open", "marker")
    w.write("~/clone/.claude/settings.json", w.read(".claude/settings.json"))
    w.refused("cat .e*", cwd=clone, by="Permission denied")
    w.ok("cat open", cwd=clone)
    w.query("deny", "--remove", "read", ".env")
    assert verdict(w, "read", ".env") == "allow"


def test_a_local_deny_holds_in_a_worktree_and_after_a_move(w):
    w.write(".env", "marker")
    w.write("open", "marker")
    w.host("git init -q; git add open; git -c user.name=a -c user.email=a@b.test commit -qm a; "
           "git worktree add -q ~/tree; cp .env ~/tree")
    assert w.query("deny", "read", ".env")["value"] == "./.env"
    for name in ".e*", f"{w.path('.')}/.e*":
        w.refused(f"cat {name}", cwd=w.path("~/tree"), by="Permission denied")
    w.host("cp -r . ~/moved")
    w.refused("cat .e*", cwd=w.path("~/moved"), by="Permission denied")
    w.ok("cat open", cwd=w.path("~/moved"))


@pytest.mark.parametrize("scope", ["local", "project"])
def test_a_pattern_holds_in_a_project_with_wildcards_in_its_name(w, scope):
    here = {"cwd": w.write("~/app [old]/a.pem", "marker").parent}
    w.query("deny", "--scope", scope, "--glob", "read", "*.pem", **here)
    assert [verdict(w, "read", name, **here) for name in ("a.pem", "a.txt")] == ["deny", "allow"]
    w.query("deny", "--remove", "--glob", "read", "*.pem", **here)
    assert verdict(w, "read", "a.pem", **here) == "allow"


@pytest.mark.parametrize("words, warning", [
    (("deny", "command", "Bash(rm *)"), "names the tool twice"),
    (("deny", "command", "curl * | sh"), "one command of a line"),
    (("deny", "command", "git push"), "no further arguments"),
    (("allow", "command", "docker"), '"docker *"'),
    (("deny", "read", "*.pem"), "give --glob"),
    (("allow", "command", "Bash(docker *)"), "without Bash( )"),
    (("allow", "command", "bash *"), "any code"),
    (("deny", "command", "rm *"), ""),
    (("allow", "command", "docker *"), "")])
def test_an_entry_that_misses_its_aim_is_pointed_out_as_it_is_saved(w, words, warning):
    result = w.cordon(*words)
    assert result.returncode == 0 and warning in result.stderr
    assert bool(result.stderr) == bool(warning)


def test_a_refused_entry_gets_its_cause(w):
    assert "expected a variable's name" in w.cordon("deny", "env", "$TOKEN").stderr
    assert "cordon trust" in w.cordon("allow", "--scope", "project", "write", "/srv/a").stderr


def test_a_removed_directory_stops_only_what_needs_a_project(w):
    w.ok("echo marker")
    said = w.host(f"mkdir gone; cd gone; rmdir ../gone; {CORDON} log && {CORDON} session stop --all"
                  f" && ! {CORDON} status 2>&1")
    assert "echo marker" in said and "has been removed" in said


def test_the_hooks_answer_is_inert_on_a_terminal(w):
    line = "echo '\x9b2J\u202e'"
    call = {"hook_event_name": "PreToolUse", "cwd": str(w.path(".")), "tool_name": "Bash",
            "tool_input": {"command": "true", "description": line}}
    answer = w.cordon("hook", "claude", input=json.dumps(call)).stdout
    assert answer.isascii()
    assert json.loads(answer)["hookSpecificOutput"]["updatedInput"]["description"] == line


def test_the_advice_for_goose_can_be_pasted(w):
    on, off = (w.cordon("hook", verb, "goose").stderr.split(", so ")[1]
               for verb in ("install", "uninstall"))
    assert w.host(f'{on}echo "${{GOOSE_SHELL##*/}}"; {off}echo "${{GOOSE_SHELL-gone}}"').split() \
        == ["cordon-shell", "gone"]
