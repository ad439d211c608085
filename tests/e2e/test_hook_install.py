"""cordon hook install and uninstall change their own entry, and nothing else."""
import json

import pytest
from world import CORDON

FILES = {"claude": "~/.claude/settings.json", "codex": "~/.codex/hooks.json",
         "gemini": "~/.gemini/settings.json", "cursor": "~/.cursor/hooks.json"}
USER = FILES["claude"]
OTHER = {"type": "command", "command": "audit-it"}


def hook(w, *arguments):
    return w.query("hook", *arguments)


def test_claude_gets_a_handler_that_blocks_on_failure(w):
    shown = w.cordon("hook", "install", "claude").stdout
    assert "installed: the hook for Claude Code, in ~/.claude/settings.json" in shown
    assert "added: hooks.PreToolUse" in shown
    assert json.loads(w.read(USER)) == {"hooks": {"PreToolUse": [{
        "matcher": "Bash|Monitor",
        "hooks": [{"type": "command", "command": str(CORDON), "args": ["hook", "claude"],
                   "timeout": 10, "onFailure": "block"}]}]}}


@pytest.mark.parametrize("agent, event, tool", [
    ("codex", "PreToolUse", "Bash"), ("gemini", "BeforeTool", "run_shell_command"),
    ("cursor", "preToolUse", "Shell")])
def test_installed_command_answers_and_fails_closed(w, agent, event, tool):
    assert "own sandbox" in hook(w, "install", agent)["notes"][0]
    [entry] = json.loads(w.read(FILES[agent]))["hooks"][event]
    assert entry["matcher"] == tool
    command = entry.get("hooks", [entry])[0]["command"]
    call = json.dumps({"cwd": str(w.project), "tool_name": tool, "tool_input": {"command": "ls"}})
    assert "-c ls" in w.host(command, input=call)
    assert w.execute(["sh", "-c", "/gone" + command], input=call).returncode == 2


@pytest.mark.parametrize("agent", FILES)
def test_both_are_idempotent(w, agent):
    changed = [hook(w, verb, agent)["changed"]
               for verb in ("uninstall", "install", "install", "uninstall", "uninstall")]
    assert changed == [False, True, False, True, False]
    assert json.loads(w.read(FILES[agent])) == ({"version": 1} if agent == "cursor" else {})


@pytest.mark.parametrize("text", [
    '{\n    "model": "x" // mine\n}\n',
    '{"a": 1.50, "hooks": {"Stop": []}}',
    '\ufeff{\r\n\t"sandbox": {"enabled": true}\r\n}\r\n',
    json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [OTHER]}]}, "z": 1},
               indent=2),
])
def test_uninstall_gives_back_the_same_bytes(w, text):
    file = w.write(USER, text, mode=0o600)
    assert hook(w, "install", "claude")["changed"]
    assert b"onFailure" in file.read_bytes()
    hook(w, "uninstall", "claude")
    assert file.read_bytes() == text.encode()
    assert file.stat().st_mode & 0o777 == 0o600


def test_old_entry_is_replaced_and_keeps_its_flags_and_neighbours(w):
    old = {"type": "command", "command": "/opt/cordon hook claude --trust-project"}
    w.settings(user={"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [old, OTHER]}]}})
    assert "other hooks" in hook(w, "install", "claude")["notes"][0]
    first, second = json.loads(w.read(USER))["hooks"]["PreToolUse"]
    assert first["hooks"] == [OTHER]
    assert second["hooks"][0]["args"] == ["hook", "claude", "--trust-project"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("path", ["~/policy.json", '"$HOME"/policy.json'])
def test_kept_flags_are_still_expanded(w, agent, path):
    w.write("~/policy.json", '{"permissions": {"deny": ["Bash(ls)"]}}')
    old = {"type": "command", "command": f"/opt/cordon hook {agent} --settings {path}"}
    w.write(FILES[agent], json.dumps({"hooks": {"PreToolUse": [{"hooks": [old]}]}}))
    assert [hook(w, "install", agent)["changed"] for _ in range(2)] == [True, False]
    [new] = json.loads(w.read(FILES[agent]))["hooks"]["PreToolUse"][0]["hooks"]
    call = json.dumps({"cwd": str(w.project), "tool_name": "Bash", "tool_input": {"command": "ls"}})
    argv = [new["command"], *new["args"]] if "args" in new else ["sh", "-c", new["command"]]
    assert "Bash(ls)" in w.execute(argv, input=call).stdout


def test_built_in_sandbox_is_turned_off_and_back_on(w):
    w.sandbox(enabled=True)
    hook(w, "install", "claude")
    assert json.loads(w.read(USER))["sandbox"] == {"enabled": False}
    assert not hook(w, "install", "claude")["changed"]
    hook(w, "uninstall", "claude")
    assert json.loads(w.read(USER)) == {"sandbox": {"enabled": True}}


def test_built_in_sandbox_that_stays_on_gets_an_exclusion(w):
    w.settings(project={"sandbox": {"enabled": True}}, user={})
    assert ".claude/settings.json (sandbox.enabled)" in hook(w, "install", "claude")["notes"][0]
    assert json.loads(w.read(USER))["sandbox"] == {
        "excludedCommands": [f"{CORDON} --caller claude *"]}
    hook(w, "uninstall", "claude")
    assert json.loads(w.read(USER)) == {}


@pytest.mark.parametrize("text, message", [
    ('{"hooks": ', "hooks.json:1:"), ('{"hooks": {"PreToolUse": 3}}', "has the wrong type")])
def test_broken_file_is_left_alone(w, text, message):
    w.write(FILES["codex"], text)
    result = w.cordon("hook", "install", "codex")
    assert (result.returncode, w.read(FILES["codex"])) == (125, text)
    assert message in result.stderr


def test_linked_file_stays_a_link(w):
    target = w.write("~/dotfiles/claude.json", "{}")
    w.path("~/.claude").mkdir()
    w.path(USER).symlink_to(target)
    hook(w, "install", "claude")
    assert w.path(USER).is_symlink() and "PreToolUse" in target.read_text()
