"""cordon hook: each agent's format, and what happens when the agent runs the answer."""
import json
import os
import random
import signal
import subprocess

import pytest
from world import CORDON

TOOLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}


def call(w, agent, command, fields=None, flags=(), **tool_input):
    body = {"cwd": str(w.project), "tool_name": TOOLS[agent],
            "tool_input": {"command": command, **tool_input}, **(fields or {})}
    result = w.cordon("hook", agent, *flags, input=json.dumps(body),
                      env={"CLAUDE_PROJECT_DIR": str(w.project)})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def read(agent, answer):
    """The decision, its reason and the new input, from where this agent looks for them."""
    inner = answer.get("hookSpecificOutput", {})
    if agent == "gemini":
        return answer["decision"], answer.get("reason"), inner.get("tool_input")
    if agent == "cursor":
        return answer["permission"], answer.get("agent_message"), answer.get("updated_input")
    assert inner["hookEventName"] == "PreToolUse"
    return inner["permissionDecision"], inner["permissionDecisionReason"], inner.get("updatedInput")


def claude(w, command, **more):
    return read("claude", call(w, "claude", command, **more))


def wrapped(w, command, **more):
    return claude(w, command, **more)[2]["command"]


def shell(w, line, **options):
    return w.execute(["bash", "-c", line], **options)


@pytest.mark.parametrize("agent", TOOLS)
def test_allowed_line_runs_confined_and_keeps_its_other_inputs(w, agent):
    line = f"touch made; touch ~/out; mkdir -p .{agent}; touch .{agent}/{{settings,hooks}}.json"
    decision, _, new = read(agent, call(w, agent, line, timeout=60000, description="é"))
    assert (decision, new["timeout"], new["description"]) == ("allow", 60000, "é")
    result = shell(w, new["command"])
    assert result.returncode == 1 and w.exists("made") and not w.exists("~/out")
    assert not w.exists(f".{agent}/{'hooks' if agent in ('codex', 'cursor') else 'settings'}.json")
    assert "cordon allow write" in result.stderr and "ask the user to run" in result.stderr


@pytest.mark.parametrize("agent", TOOLS)
def test_deny_and_ask_rules_see_the_original_line(w, agent):
    w.settings(user={"permissions": {"deny": ["Bash(wget *)"], "ask": ["Bash(touch *)"]}})
    decision, reason, new = read(agent, call(w, agent, "ls; wget x"))
    assert (decision, new) == ("deny", None) and "Bash(wget *)" in reason
    decision, reason, new = read(agent, call(w, agent, "touch made"))
    assert "Bash(touch *)" in reason
    if agent == "claude":
        assert decision == "ask" and shell(w, new["command"]).returncode == 0
    else:
        assert (decision, new) == ("deny", None) and "cannot ask" in reason


def test_retry_reaches_the_user_and_the_statistics(w):
    decision, reason, new = claude(w, "cd ~ && touch out", dangerouslyDisableSandbox=True)
    assert decision == "ask" and "unsandboxed" in reason
    assert w.host(new["command"] + " && pwd") == "/home/u\n" and w.exists("~/out")
    claude(w, "touch ~/declined", dangerouslyDisableSandbox=True)
    stats = w.query("stats")
    assert (stats["retries_asked"], stats["retries_approved"]) == (2, 1)


def test_mode_and_inputs_come_from_the_call(w):
    w.settings(user={"permissions": {"deny": ["Bash(run_in_background:true)"]}})
    assert claude(w, "make", run_in_background=True)[0] == "deny"
    assert claude(w, "make", run_in_background=False)[0] == "allow"
    assert claude(w, "make", fields={"permission_mode": "plan"})[0] == "ask"
    assert claude(w, "make", fields={"permission_mode": "not yet invented"})[0] == "allow"


def test_h59_project_does_not_follow_the_shell(w):
    w.path("~/other").mkdir()
    line = wrapped(w, "touch here ~/proj/made", fields={"cwd": "/home/u/other"})
    shell(w, line, cwd="/home/u/other")
    assert w.exists("made") and not w.exists("~/other/here")


def test_hook_flags_reach_the_run(w):
    w.path("~/more").mkdir()
    w.host(wrapped(w, "touch ~/more/a", flags=["--add-dir", "/home/u/more"]))


@pytest.mark.parametrize("flag", ["--settings", "--srt-settings"])
def test_relative_paths_in_hook_flags_do_not_follow_the_shell(w, flag):
    def policy(*writable):
        keys = {"network": {"allowedDomains": [], "deniedDomains": []},
                "filesystem": {"allowWrite": writable, "denyRead": [], "denyWrite": []}}
        return json.dumps(keys if flag == "--srt-settings" else {"sandbox": keys})

    w.write("policy.json", policy(str(w.project)))
    moved = w.write("a/b/policy.json", policy(str(w.home))).parent
    w.path("~/more").mkdir()
    line = wrapped(w, "touch ~/out ~/more/a", flags=[flag, "policy.json", "--add-dir", "../more"])
    shell(w, line, cwd=moved)
    assert not w.exists("~/out") and w.exists("~/more/a")


def test_line_cannot_approve_itself(w):
    w.settings(user={"sandbox": {"excludedCommands": ["*"]}, "permissions": {"allow": ["Bash"]}})
    forged = wrapped(w, "touch ~/out", dangerouslyDisableSandbox=True)
    for line in (forged, f"{CORDON} --yes --unsandboxed -c 'touch ~/out'"):
        assert shell(w, wrapped(w, line)).returncode != 0 and not w.exists("~/out")
    w.host(forged)


@pytest.mark.parametrize("built_in_sandbox", [False, True])
def test_any_line_survives_the_quoting(w, built_in_sandbox):
    if built_in_sandbox:
        w.settings(project={"sandbox": {"enabled": True}})
        w.query("hook", "install", "claude")
    pieces = [*"'\"\\$`!#%&*()<>{};=~ \t\n\r\x01\x1b\x7fé\u202e😀a-", "$(", "'\\''", "%28", "\\\n"]
    generator = random.Random(8)
    for index in range(12):
        text = "".join(generator.choices(pieces, k=200))
        line = f"{'cd .; ' * (index % 2)}cat <<'END'\n{text}\nEND"
        command = wrapped(w, line)
        assert not (built_in_sandbox and any(s in command for s in ("$(", "`", "<(", "&& cd")))
        result = w.execute(["sh" if index % 3 else "bash", "-c", command], text=False)
        assert result.stdout == f"{text}\n".encode(), result.stderr


@pytest.mark.parametrize("line, status, directory", [
    ("cd \"it's here\"", 0, "it's here"), ("source enter", 0, "it's here"),
    ("trap : EXIT; cd it* # comment", 0, "it's here"), ("cd it*; exit 0", 0, "."),
    ("cd it*; (exit 7)", 7, "."), ("set -e; cd it*; false; true", 1, "."), ("(cd /)", 0, ".")])
def test_cd_persists_as_it_does_unwrapped(w, line, status, directory):
    w.write("it's here/.keep")
    w.write("enter", "cd it*")
    result = shell(w, wrapped(w, line) + "; echo $? $PWD")
    assert (result.stdout, result.stderr) == (f"{status} {w.path(directory)}\n", "")


def test_h60_note_of_the_directory_is_not_followed(w):
    w.write("~/secret", "/srv\n")
    w.sandbox(filesystem={"denyRead": ["~/secret"]})
    swap = 'ln -s ~/secret $(grep -ao "/tmp/[^ ]*/.cwd-[0-9a-f]*" /proc/$$/cmdline) && echo linked'
    assert w.host(wrapped(w, f"cd .; {swap}") + " && pwd") == f"linked\n{w.project}\n"


def test_scratch_directory_of_this_session_alone_is_writable(w):
    base = f"/tmp/claude-{os.getuid()}/-home-u-proj"
    w.host(f"mkdir -m 700 /tmp/claude-$UID; mkdir -p {base}/s{{1,2}}/{{scratchpad,tasks}}")
    shell(w, wrapped(w, f"for d in {base}/*/*; do touch $d/f; done", fields={"session_id": "s1"}))
    assert w.host(f"find {base} -name f") == f"{base}/s1/scratchpad/f\n"


def test_other_tools_pass_untouched(w):
    for tool in ("Read", "Monitor"):
        assert call(w, "claude", "", {"tool_name": tool, "tool_input": {"url": "ws://a"}}) == {}
    assert "--caller" in wrapped(w, "make", fields={"tool_name": "Monitor"})


GOOD = '{"cwd": "/home/u/proj", "tool_name": "Bash", "tool_input": {"command": "ls"}}'


@pytest.mark.parametrize("arguments, text, message", [
    (["claude"], "", "not JSON"),
    (["claude"], "[]", "no tool_name"),
    (["claude"], GOOD.replace('"ls"', "3"), "not a string"),
    (["claude"], GOOD.replace("ls", "ls\\u0000"), "NUL"),
    (["claude"], GOOD.replace('"ls"', '"ls", "command": "rm"'), "duplicate"),
    (["claude"], GOOD.replace("ls", "a" * 200000), "KiB"),
    (["claude"], GOOD.replace("proj", "gone"), "gone"),
    (["claude", "--settings", "{"], GOOD, "--settings"),
    (["claude", "--typo"], GOOD, "unknown option"),
    (["cursor"], '{"hook_event_name": "beforeShellExecution"}', "preToolUse"),
    (["clod"], GOOD, "claude, codex"),
    ([], GOOD, "usage"),
], ids=lambda value: str(value)[:20])
def test_every_error_blocks(w, arguments, text, message):
    assert w.cordon("hook", "claude", input=GOOD).returncode == 0
    result = w.cordon("hook", *arguments, input=text)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGSEGV, signal.SIGTERM])
def test_hook_that_crashes_or_runs_out_of_time_blocks(w, number):
    hook = w.spawn([CORDON, "hook", "codex"], stdin=subprocess.PIPE)
    hook.stdin.write(" " * (1 << 20))  # more than a pipe holds, so the hook has started to read
    hook.stdin.flush()
    hook.send_signal(number)
    assert hook.wait(10) == 2 and "blocked" in hook.stderr.read()


@pytest.mark.parametrize("start, piece", [
    ("", "a|"), ("", "$(("), ("", "cd a;"), ("rm", " {a,b}{c,d}{e,f}"), ("cat <<E\n", "$a")])
def test_longest_line_is_read_to_its_end_and_a_longer_one_blocks(w, start, piece):
    w.settings(user={"permissions": {"deny": ["Bash(wget *)"]}})
    line = (start + piece * ((124 * 1024 - 20) // len(piece))).ljust(124 * 1024 - 9) + "\nE\nwget x"
    assert claude(w, line)[0] == "deny"
    result = w.cordon("hook", "claude", input=GOOD.replace('"ls"', json.dumps(" " + line)))
    assert result.returncode == 2 and "124 KiB" in result.stderr
