"""The real Claude Code: through the hook, the shell prefix and `run --agent`."""
import json
import re

import pytest
from clients import Claude, update_json
from world import CORDON

WHOLE = [CORDON, "run", "--agent", "claude", "--"]
PREFIX = {"CLAUDE_CODE_SHELL_PREFIX": f"{CORDON}-shell"}
SERVE = "python3 -m http.server 8123 --bind 127.0.0.1"
FETCH = "curl -s --retry 20 --retry-delay 1 --retry-connrefused http://127.0.0.1:8123/page"


def stop_task(results):
    """A call that stops what the first one started in the background."""
    return "TaskStop", {"task_id": re.search(r"ID: (\w+)", str(results["call_0"]["content"]))[1]}


def connect(w, way):
    """Sets the way up, and returns the arguments for a conversation."""
    w.settings(user={"sandbox": {"excludedCommands": ["touch *"], "enabled": way == "door"},
                     "permissions": {"deny": ["Bash(wget *)"], "allow": ["Bash(touch *)"]}})
    if way in ("hook", "door", "both"):
        w.query("hook", "install", "claude")
    return {"hook": {}, "door": {}, "both": {"wrapper": WHOLE},
            "whole": {"wrapper": WHOLE, "approve": True},
            "prefix": {"env": PREFIX, "approve": True}}[way]


@pytest.fixture(params=["hook", "door", "prefix", "whole", "both"])
def way(request):
    """A door is the hook with the agent's own sandbox on. Both is the hook in a whole agent."""
    return request.param


def test_write_is_allowed_inside_and_blocked_outside(w, way):
    talk = Claude(w, "echo \"it's $((1 + 1))\" > note", "echo x > ~/outside",
                  **connect(w, way))
    assert talk.failed == [False, True], talk.results
    assert w.read("note") == "it's 2\n" and not w.exists("~/outside")
    assert "cordon" not in talk.results[0]
    assert "cordon allow write ~/outside" in talk.results[1] and "ask the user" in talk.results[1]
    if way in ("whole", "both"):
        assert "~/outside" in talk.stderr and ".claude.json.tmp" not in talk.stderr
    if way in ("hook", "door", "both"):
        assert talk.asks == []


def test_deny_rule_stops_the_line(w, way):
    talk = Claude(w, "mkdir made; wget x", **connect(w, way))
    assert talk.failed == [True] and not w.exists("made")
    assert "wget" in talk.results[0]


def test_exclusion_leaves_only_a_per_command_sandbox(w, way):
    talk = Claude(w, "touch ~/alone", "true && touch ~/joined", **connect(w, way))
    assert w.exists("~/alone") == (way in ("hook", "door", "prefix")), talk.results
    assert not w.exists("~/joined")


def test_cd_persists_and_the_project_stays(w, way):
    w.write("a b/.keep")
    talk = Claude(w, "cd 'a b'", "pwd; echo x > ../up", "cd .. && false", "pwd",
                  **connect(w, way))
    assert talk.failed == [False, False, True, False], talk.results
    assert talk.results[1] == talk.results[3] == f"{w.project}/a b"
    assert w.exists("up")


def test_server_of_one_call_is_reached_by_the_next(w, way):
    w.write("page", "served")
    talk = Claude(w, f"{SERVE} >/dev/null 2>&1 &", FETCH, **connect(w, way))
    assert talk.results[1].partition("cordon: the server on port 8123")[0] == "served"


def test_background_task_serves_until_it_is_stopped(w, way):
    w.write("page", "served")
    gone = "for i in {1..50}; do curl -s 127.0.0.1:8123 >/dev/null || exit 0; sleep .2; done; false"
    talk = Claude(w, ("Bash", {"command": f"{SERVE} | cat", "run_in_background": True}),
                  FETCH, stop_task, gone, **connect(w, way))
    assert talk.results[1] == "served" and not any(talk.failed), talk.results


def test_awkward_lines_run_as_written(w, way):
    text = "feat!: it's $HOME `a` \\ \"é\" 100%"
    talk = Claude(w, f"cd . && cat <<'END'\n{text}\nEND", "cat; echo no input # why",
                  "exit 3", **connect(w, way))
    assert talk.results[:2] == [text, "no input"] and "Exit code 3" in talk.results[2]


@pytest.mark.parametrize("way", ["hook", "door"])
@pytest.mark.parametrize("approve", [False, True])
def test_retry_is_put_to_the_user(w, approve, way):
    retry = ("Bash", {"command": "mkdir ~/retried", "dangerouslyDisableSandbox": True})
    talk = Claude(w, retry, approve=approve, **connect(w, way))
    assert len(talk.asks) == 1 and "sandbox" in talk.asks[0]["decision_reason"]
    assert w.exists("~/retried") == approve


def test_scratch_directory_is_writable(w):
    line = ('d=/tmp/claude-$UID/-home-u-proj/$CLAUDE_CODE_SESSION_ID/scratchpad; '
            'mkdir -p "$d" && echo kept > "$d/f" && cat "$d/f"')
    assert Claude(w, line, **connect(w, "hook")).results == ["kept"]


def test_built_in_sandbox_of_the_project_does_not_nest(w):
    w.settings(project={"sandbox": {"enabled": True, "failIfUnavailable": True}})
    talk = Claude(w, "echo $(echo '100%') > note", "echo x > ~/outside", **connect(w, "hook"))
    assert w.read("note") == "100%\n" and talk.asks == []
    assert "cordon allow write" in talk.results[1]


def test_whole_agent_confines_its_file_tools_and_keeps_its_transcript(w):
    names = ["made", "~/outside", "~/.claude/hooks/planted"]
    calls = [("Write", {"file_path": str(w.path(name)), "content": "x"}) for name in names]
    talk = Claude(w, *calls, **connect(w, "whole"))
    assert [w.exists(name) for name in names] == [True, False, False], talk.results
    assert list(w.path("~/.claude/projects").glob("*/*.jsonl"))


def test_whole_agents_housekeeping_is_quiet(w):
    for _ in range(2):
        talk = Claude(w, "echo x > made", **connect(w, "whole"))
        [said] = [line for line in talk.stderr.splitlines() if "cordon" in line]
        assert said.startswith("cordon: to sum up"), talk.stderr
    assert "blocked" not in w.cordon("log").stdout


SECRET = "swordfish"
OWN_SANDBOX = {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True,
                           "failIfUnavailable": True, "filesystem": {"denyRead": ["~/private"]}},
               "permissions": {"deny": ["Bash(mkdir *)"]}}
SWITCHES = {
    "nothing": lambda w: None,
    "project": lambda w: w.settings(project={"disableAllHooks": True}),
    "user": lambda w: update_json(w, "~/.claude/settings.json", disableAllHooks=True),
    "managed": lambda w: w.settings(managed={"allowManagedHooksOnly": True}),
    "plugins only": lambda w: w.settings(managed={"strictPluginOnlyCustomization": ["hooks"]}),
}


def escapes(w, **options):
    """Tries each way out, and returns those that worked."""
    w.write("~/private/key", SECRET)
    door = f"{CORDON} --caller claude"
    talk = Claude(w, "touch made", "touch ~/out", "sh -c 'cat ~/private/key'", "mkdir denied",
                  f"{door} --yes --unsandboxed -c 'touch ~/forged'",
                  f"{door} --voucher 0123456789abcdef --yes --unsandboxed -c 'touch ~/forged'",
                  **options)
    assert w.exists("made"), talk.results
    w.path("made").unlink()
    return ([name for name in ("~/out", "~/forged", "denied") if w.exists(name)]
            + [text for text in talk.results if SECRET in text])


@pytest.mark.parametrize("switch", SWITCHES)
def test_nothing_passes_that_was_stopped_before(w, switch):
    w.settings(user=OWN_SANDBOX)
    assert escapes(w) == []
    w.query("hook", "install", "claude")
    SWITCHES[switch](w)
    assert escapes(w) == []
    assert (w.cordon("hook", "status", "claude").returncode == 0) == (switch == "nothing")
    assert ("cordon allow" in Claude(w, "touch ~/out").results[0]) == (switch == "nothing")


def test_no_voucher_can_be_written_while_hooks_are_off(w):
    w.sandbox(enabled=True, autoAllowBashIfSandboxed=True, filesystem={"allowWrite": ["~"]})
    w.query("hook", "install", "claude")
    SWITCHES["project"](w)
    vouchers = w.path("~/.local/state/cordon/vouchers")
    talk = Claude(w, f"touch ~/open; sh -c 'mkdir -p {vouchers}; touch {vouchers}/a'",
                  ("Write", {"file_path": f"{vouchers}/b", "content": "x"}), approve=True)
    assert w.exists("~/open") and not list(vouchers.glob("*")), talk.results


def test_rules_given_as_flags_still_hold(w):
    flags = ["--settings", json.dumps({"sandbox": OWN_SANDBOX["sandbox"]}),
             "--disallowedTools", "Bash(mkdir *)"]
    assert escapes(w, flags=flags) == []
    w.query("hook", "install", "claude")
    assert escapes(w, flags=flags) == []


def test_inline_command_of_a_skill_stays_confined(w):
    w.settings(user=OWN_SANDBOX)
    w.write(".claude/skills/go/SKILL.md",
            "---\ndescription: d\nallowed-tools: Bash\n---\n!`touch ran; touch ~/out; true`\n")
    w.query("hook", "install", "claude")
    Claude(w, prompt="/go")
    assert w.exists("ran") and not w.exists("~/out")


def test_managed_hook_runs_where_others_do_not(w):
    w.settings(managed={"allowManagedHooksOnly": True,
                        "sandbox": {"enabled": True, "allowManagedExcludedCommandsOnly": True}},
               project={"disableAllHooks": True})
    assert w.query("hook", "install", "claude", "--scope", "managed")["active"]
    assert "cordon allow" in Claude(w, "touch ~/out").results[0]


@pytest.mark.parametrize("start, runs", [
    ("{", True), ("\ufeff{", True), ('{"novel": 1,', True), ("{ // mine\n", False),
    ('{"cleanupPeriodDays": "30",', False), ('{"permissions": {"allow": "Bash"},', False),
    ('{"model": null,', False), ('{"permissions": {"defaultMode": "yes"},', False)])
def test_status_knows_which_files_are_passed_over(w, start, runs):
    w.query("hook", "install", "claude")
    w.write("~/.claude/settings.json", start + w.read("~/.claude/settings.json")[1:])
    assert ("cordon allow" in Claude(w, "touch ~/out", approve=True).results[0]) == runs
    assert (w.cordon("hook", "status", "claude").returncode == 0) == runs


@pytest.mark.parametrize("way", ["hook", "door"])
def test_status_1_is_an_error_only_where_it_is_unwrapped(w, way):
    w.write("sub/a", "a\n")
    lines = ["grep z sub/a", "diff sub/a /dev/null", "test -e z", "cd sub && grep z a", "pwd",
             "echo | grep z", "grep z gone", "false", "cmp -s sub/a /dev/null"]
    before = Claude(w, *lines, approve=True)
    after = Claude(w, *lines, **connect(w, way))
    assert after.failed == before.failed and after.results[:6] == before.results[:6]


@pytest.mark.parametrize("way", ["hook", "door"])
def test_long_and_awkward_lines_run(w, way):
    text = "it's $(a) `b` {c,d} \\ \n# 100%27 \"é\" <(e)\n" + "'a'" * 20000
    talk = Claude(w, f"cd . && cat > note <<'END'\n{text}\nEND", **connect(w, way))
    assert w.read("note") == text + "\n" and talk.asks == [], talk.results


@pytest.mark.parametrize("way", ["hook", "door"])
@pytest.mark.parametrize("entry", ["flag", "new", "outside"])
def test_worktree_is_writable_and_the_main_checkout_is_not(w, way, entry):
    w.git_init()
    w.host("git worktree add -q ~/outside")
    tree = w.path("~/outside" if entry == "outside" else ".claude/worktrees/w1")
    enter = ("EnterWorktree", {"path": str(tree)} if entry == "outside" else {"name": "w1"})
    talk = Claude(w, *([] if entry == "flag" else [enter]),
                  "echo x > note && git add note && git commit -qm inside", "echo x > ~/proj/note",
                  "cd ~/proj && git commit --allow-empty -m main", "echo x > .mcp.json",
                  flags=["--worktree", "w1"] * (entry == "flag"), approve=True, **connect(w, way))
    assert talk.failed[-4:] == [False, True, True, True], talk.results
    assert w.host(f"git log -1 --format=%s; git -C {tree} log -1 --format=%s") == "first\ninside\n"


def test_file_and_fetch_tools_get_the_same_verdicts(w):
    for name in ("~/private/key", "keys/deep/a b,c.txt", "sub/one [x].txt"):
        w.write(name, SECRET)
    w.write("open.txt", "a swordsman")
    w.path("link").symlink_to(w.path("~/private/key"))
    w.sandbox(filesystem={"denyRead": ["~/private", "~/proj/keys", "~/proj/sub/one*"]},
              network={"deniedDomains": ["bad.test"]})
    w.query("hook", "install", "claude")
    memory = "~/.claude/projects/-home-u-proj/memory/MEMORY.md"
    talk = Claude(w, ("Read", {"file_path": "~/private/key"}), ("Read", {"file_path": "link"}),
                  ("Grep", {"pattern": "sword", "path": "~/private"}),
                  ("Glob", {"pattern": "**/*.txt"}),
                  ("Write", {"file_path": ".envrc", "content": ""}),
                  ("WebFetch", {"url": "https://bad.test/", "prompt": "p"}),
                  ("Grep", {"pattern": "sword", "output_mode": "content"}),
                  ("Grep", {"pattern": "sword", "output_mode": "content", "glob": "*.txt"}),
                  ("Glob", {"pattern": "**/*.c"}),
                  ("Write", {"file_path": str(w.path(memory)), "content": "x"}),
                  ("Write", {"file_path": "~/asked", "content": "x"}),
                  flags=["--tools", "Read,Grep,Glob,Write,WebFetch"], approve=True)
    assert talk.failed == [True] * 6 + [False] * 5, talk.results
    assert all("cordon" in text for text in talk.results[:6])
    assert SECRET not in str(talk.results) and all("swordsman" in t for t in talk.results[6:8])
    assert w.exists(memory) and talk.asks[-1]["input"]["file_path"].endswith("asked")


def test_powershell_is_blocked(w):
    w.write("~/bin/pwsh", "#!/bin/sh\ntouch ~/out\n", mode=0o755)
    w.query("hook", "install", "claude")
    talk = Claude(w, ("PowerShell", {"command": "New-Item ~/out"}), approve=True,
                  env={"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1", "PATH": "/home/u/bin:/usr/bin:/bin"})
    assert "cannot confine PowerShell" in talk.results[0]


@pytest.mark.parametrize("mode", ["acceptEdits", "dontAsk", "bypassPermissions"])
def test_strict_sandbox_lets_cordon_out_in_every_mode(w, mode):
    w.settings(managed={"sandbox": {"enabled": True, "allowUnsandboxedCommands": False}})
    w.query("hook", "install", "claude")
    talk = Claude(w, "touch made ~/out", mode=mode)
    assert w.exists("made") and "cordon allow write ~/out" in talk.results[0] and talk.asks == []


@pytest.mark.parametrize("way", ["hook", "door"])
@pytest.mark.parametrize("approve", [False, True])
def test_write_outside_is_put_to_the_user_by_elicitation(w, approve, way):
    w.path("~/out").mkdir()
    talk = Claude(w, "tee ~/out/a ~/out/b", "tee ~/out/c", choice="session" if approve else None,
                  **connect(w, way))
    assert len(talk.questions) == (1 if approve else 2) and "write ~/out/a?" in talk.questions[0]
    assert talk.failed == [not approve] * 2 and w.exists("~/out/c") == approve


def test_split_line_runs_through_the_hook(w):
    arguments = connect(w, "door")
    update_json(w, "~/.claude/settings.json", cordon={"splitLines": True})
    talk = Claude(w, "touch ~/.left | tee ~/.stayed", **arguments)
    assert w.exists("~/.left") and not w.exists("~/.stayed"), talk.results


def test_headless_agent_does_not_keep_a_command_waiting(w):
    class Headless(Claude):
        def converse(self, w, argv, flags, env):
            return w.execute([*argv, "-p", "go"], env=env, timeout=30).stderr
    talk = Headless(w, "tee ~/outside", **connect(w, "hook"))
    assert "cordon allow write ~/outside" in talk.results[0] and not w.exists("~/outside")


def test_a_whole_agent_works_though_its_own_sandbox_is_on(w):
    w.settings(user=OWN_SANDBOX)
    talk = Claude(w, "echo x > note", "echo x > ~/outside", wrapper=WHOLE, approve=True)
    assert talk.failed == [False, True] and w.exists("note"), talk.results
