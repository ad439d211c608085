"""cordon hook install and uninstall change their own entry, and nothing else."""
import hashlib
import json

import pytest
from world import CORDON

pytestmark = pytest.mark.any_tier

FILES = {"claude": "~/.claude/settings.json", "codex": "~/.codex/hooks.json",
         "gemini": "~/.gemini/settings.json", "cursor": "~/.cursor/hooks.json",
         "copilot": "~/.copilot/hooks/cordon.json", "pi": "~/.pi/agent/settings.json",
         "opencode": "~/.config/opencode/opencode.json"}
USER = FILES["claude"]
OTHER = {"type": "command", "command": "audit-it"}


def hook(w, *arguments):
    return w.query("hook", *arguments)


def test_claude_gets_a_handler_that_blocks_on_failure(w):
    shown = w.cordon("hook", "install", "claude").stdout
    assert "installed: the hook for Claude Code, in ~/.claude/settings.json" in shown
    assert "added: hooks.PreToolUse" in shown
    assert "\nactive: " in shown
    [entry] = json.loads(w.read(USER))["hooks"]["PreToolUse"]
    assert {"Bash", "Monitor", "PowerShell", "Read", "WebFetch"} < set(entry["matcher"].split("|"))
    assert entry["hooks"] == [{"type": "command", "command": f"{CORDON} hook claude || exit 2",
                               "timeout": 10, "onFailure": "block"}]


@pytest.mark.parametrize("agent, event, tool", [
    ("codex", "PreToolUse", "Bash"), ("gemini", "BeforeTool", "run_shell_command"),
    ("cursor", "preToolUse", "Shell")])
def test_installed_command_answers_and_fails_closed(w, agent, event, tool):
    hook(w, "install", agent)
    [entry] = json.loads(w.read(FILES[agent]))["hooks"][event]
    assert tool in entry["matcher"].split("|")
    command = entry.get("hooks", [entry])[0]["command"]
    call = json.dumps({"cwd": str(w.project), "tool_name": tool, "tool_input": {"command": "ls"}})
    assert "/cordon" in w.host(command, input=call)
    assert w.execute(["sh", "-c", "/gone" + command], input=call).returncode == 2


@pytest.mark.parametrize("agent", FILES)
def test_both_are_idempotent(w, agent):
    changed = [hook(w, verb, agent)["changed"]
               for verb in ("uninstall", "install", "install", "uninstall", "uninstall")]
    assert changed == [False, True, False, True, False]
    assert {path.name for path in w.home.iterdir()} <= {".cache", ".gitconfig", ".local", "proj"}


@pytest.mark.parametrize("text", [
    '{\n    "model": "x" // mine\n}\n',
    "",
    '{"hooks": {"PreToolUse": [ ]}, "sandbox": {}, "advanced": {"ignoreLocalEnv": false}}',
    '{"a": 1.50, "hooks": {"Stop": []}}',
    '\ufeff{\r\n\t"sandbox": {"enabled": true}\r\n}\r\n',
    json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [OTHER]}]}, "z": 1},
               indent=2),
])
def test_uninstall_gives_back_the_same_bytes(w, text):
    for agent in ("gemini", "cursor", "pi", "claude")[:4 if text else 3]:
        file = w.write(FILES[agent], text, mode=0o600)
        assert [hook(w, "install", agent)["changed"] for _ in range(2)] == [True, False]
        assert b"bin/cordon" in file.read_bytes()
        hook(w, "uninstall", agent)
        assert file.read_bytes() == text.encode()
        assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("agent, before", [
    ("claude", {"sandbox": {"enabled": True}}), ("gemini", {}), ("pi", {"shellPath": "/bin/zsh"})])
@pytest.mark.parametrize("verbs", [["uninstall"], ["install", "uninstall"]])
def test_uninstall_keeps_what_was_edited_since(w, agent, before, verbs):
    w.write(FILES[agent], json.dumps(before))
    hook(w, "install", agent)
    w.write(FILES[agent], json.dumps({**json.loads(w.read(FILES[agent])), "mine": 1}))
    for verb in verbs:
        hook(w, verb, agent)
    assert json.loads(w.read(FILES[agent])) == {**before, "mine": 1}


def test_old_entry_is_replaced_and_keeps_its_flags_and_neighbours(w):
    old = {"type": "command", "command": "/opt/cordon hook claude --trust-project"}
    w.settings(user={"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [old, OTHER]}]}})
    assert "other hooks" in str(hook(w, "install", "claude")["notes"])
    first, second = json.loads(w.read(USER))["hooks"]["PreToolUse"]
    assert first["hooks"] == [OTHER]
    assert second["hooks"][0]["command"] == f"{CORDON} hook claude --trust-project || exit 2"


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("path", ["~/policy.json", '"$HOME"/policy.json'])
def test_kept_flags_are_still_expanded(w, agent, path):
    w.write("~/policy.json", '{"permissions": {"deny": ["Bash(ls)"]}}')
    old = {"type": "command", "command": f"/opt/cordon hook {agent} --settings {path}"}
    w.write(FILES[agent], json.dumps({"hooks": {"PreToolUse": [{"hooks": [old]}]}}))
    assert [hook(w, "install", agent)["changed"] for _ in range(2)] == [True, False]
    [new] = json.loads(w.read(FILES[agent]))["hooks"]["PreToolUse"][0]["hooks"]
    call = json.dumps({"cwd": str(w.project), "tool_name": "Bash", "tool_input": {"command": "ls"}})
    assert "Bash(ls)" in w.host(new["command"], input=call)


def test_built_in_sandbox_stays_on_and_lets_out_only_lines_with_a_voucher(w):
    w.sandbox(enabled=True)
    hook(w, "install", "claude")
    assert json.loads(w.read(USER))["sandbox"] == {
        "enabled": True, "excludedCommands": [f"{CORDON} --caller claude --voucher *"]}


@pytest.mark.parametrize("verbs", [["uninstall"], ["install", "uninstall"]])
def test_hook_of_the_first_release_works_and_uninstalls(w, verbs):
    handler = {"type": "command", "command": str(CORDON), "timeout": 10, "onFailure": "block",
               "args": ["hook", "claude", "--replaces-sandbox"]}
    exclusion = f"{CORDON} --caller claude *"
    w.settings(project={"sandbox": {"enabled": True}},
               user={"sandbox": {"enabled": False, "excludedCommands": [exclusion]},
                     "hooks": {"PreToolUse": [{"matcher": "Bash|Monitor", "hooks": [handler]}]}})
    call = json.dumps({"tool_name": "Bash", "tool_input": {"command": "echo $(echo ran)"}})
    answer = json.loads(w.cordon(*handler["args"], input=call).stdout)["hookSpecificOutput"]
    line = answer["updatedInput"]["command"]
    assert line.startswith(exclusion[:-1]) and w.host(line) == "ran\n"
    [standing] = hook(w, "status", "claude")["agents"]
    assert standing["active"] and len(standing["notes"]) == 3
    for verb in verbs:
        assert hook(w, verb, "claude")["changed"]
        assert json.loads(w.read(USER))["sandbox"]["enabled"] and exclusion not in w.read(USER)
    assert json.loads(w.read(USER)) == {"sandbox": {"enabled": True}}


@pytest.mark.parametrize("scope, file", [("project", ".claude/settings.json"),
                                         ("managed", "/etc/claude-code/managed-settings.json")])
def test_scopes_for_teams(w, scope, file):
    w.env["PATH"] += f":{CORDON.parent}"
    assert hook(w, "install", "claude", "--scope", scope)["active"]
    assert "hook claude" in w.read(file) and not w.exists(USER)
    w.settings(local={"disableAllHooks": True})
    assert w.cordon("hook", "status").returncode == (scope == "project")
    hook(w, "uninstall", "claude", "--scope", scope)
    assert not w.exists(file)


def prepend(w, file, text):
    w.write(file, "{" + text + w.read(file)[1:])


def trust(w, agent):
    if agent == "gemini":
        w.write("~/.gemini/trustedFolders.json", json.dumps({str(w.path("a")): "TRUST_PARENT"}))
    if agent == "codex":
        [entry] = json.loads(w.read(FILES[agent]))["hooks"]["PreToolUse"]
        entry["hooks"][0]["async"] = False
        text = json.dumps({"event_name": "pre_tool_use", **entry}, sort_keys=True,
                          separators=(",", ":"))
        w.write("~/.codex/config.toml", f"""when = 2026-01-02 03:04:05Z  # any TOML
            projects = {{ "{w.project}" = {{ trust_level = 'trusted' }} }}
            [hooks.state."{w.path(FILES[agent])}:pre_tool_use:0:0"]
            trusted_hash = "sha256:{hashlib.sha256(text.encode()).hexdigest()}"
            """)


@pytest.mark.parametrize("agent, change, place", [
    ("claude", lambda w: prepend(w, USER, "\n// mine\n"), "settings.json:2:"),
    ("claude", lambda w: prepend(w, USER, '"cleanupPeriodDays": "30",'), "cleanupPeriodDays"),
    ("claude", lambda w: w.settings(project={"disableAllHooks": True}), "disableAllHooks"),
    ("claude", lambda w: w.settings(managed={"allowManagedHooksOnly": True}), "managed-settings"),
    ("claude", lambda w: w.write(".claude/settings.json", "{"), "blocked"),
    ("claude", lambda w: w.write(USER, w.read(USER).replace("/bin/", "/old/")), "gone"),
    ("claude", lambda w: w.write(USER, w.read(USER).replace("Bash|", "")), "misses Bash"),
    ("claude", lambda w: w.settings(managed={"sandbox": {
        "enabled": True, "allowManagedExcludedCommandsOnly": True}}), "no exclusion"),
    ("codex", lambda w: prepend(w, FILES["codex"], "/* mine */"), "hooks.json:1:"),
    ("codex", lambda w: w.write("~/.codex/config.toml"), "trusted_hash"),
    ("codex", lambda w: w.write(FILES["codex"], w.read(FILES["codex"]).replace("10", "9")),
     "earlier form"),
    ("codex", lambda w: w.write(".codex/config.toml", "[features]\nhooks = false"), "features"),
    ("gemini", lambda w: prepend(w, FILES["gemini"], '"hooksConfig": {"enabled": false},'),
     "hooksConfig.enabled"),
    ("gemini", lambda w: w.write(".gemini/settings.json",
                                 '{"hooksConfig": {"disabled": ["cordon"]}}'), "disabled"),
    ("gemini", lambda w: w.write("~/.gemini/trustedFolders.json", "{}"), "untrusted"),
    ("opencode", lambda w: w.write("opencode.json", '{"shell": "bash"}'), "opencode.json"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_status_names_what_keeps_the_hook_from_running(w, agent, change, place):
    assert [w.cordon("hook", "status", *name).returncode for name in ([], [agent])] == [0, 1]
    hook(w, "install", agent)
    trust(w, agent)
    assert hook(w, "status", agent)["agents"][0]["active"]
    change(w)
    result = w.cordon("hook", "status", "--json")
    [standing] = [each for each in json.loads(result.stdout)["agents"] if each["installed"]]
    assert (result.returncode, standing["agent"], standing["active"]) == (1, agent, False)
    assert place in standing["cause"] and standing["fix"]


def test_hook_that_would_not_run_is_not_reported_as_installed(w):
    w.write(USER, '{"cleanupPeriodDays": "30"}')
    shown = w.cordon("hook", "install", "claude").stdout
    assert "installed" not in shown and "cleanupPeriodDays" in shown
    for command in ("doctor", "verify"):
        result = w.cordon(command)
        assert result.returncode == 1 and "cleanupPeriodDays" in result.stdout
    w.write(USER, w.read(USER).replace('"30"', "30"))
    assert w.query("doctor")["agents"][0]["active"]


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


def test_install_works_from_the_home_directory(w):
    for verb in ("install", "status", "uninstall"):
        assert w.cordon("hook", verb, "claude", cwd=w.home).returncode == 0
    w.cordon("hook", "install", "codex", cwd=w.home)
    assert "trusted_hash" in w.cordon("hook", "status", "codex", cwd=w.home).stdout


@pytest.mark.parametrize("scope", ["user", "project", "managed"])
def test_install_gives_lint_nothing_to_say(w, scope):
    hook(w, "install", "claude", "--scope", scope)
    assert w.query("lint")["findings"] == [] and w.run("true").stderr == ""


def test_opencodes_project_file_names_no_path_of_this_machine(w):
    file = w.write(".opencode/opencode.json", "{}")
    assert w.query("hook", "install", "opencode", "--scope", "project")["active"]
    assert str(CORDON.parent) not in file.read_text()
    w.path("~/.local/state/cordon/opencode-shell").unlink()
    assert "opencode-shell, which is gone" in w.cordon("hook", "status", "opencode").stdout
    assert w.query("hook", "install", "opencode")["active"]
    file.write_text(file.read_text() + " ")
    w.cordon("hook", "uninstall", "opencode", "--scope", "project")
    assert json.loads(file.read_text()) == {}


def test_uninstall_shows_numbers_as_they_were_written(w):
    hook(w, "install", "claude")
    said = w.cordon("hook", "uninstall", "claude").stdout
    assert '"timeout": 10' in said and '"timeout": 10.0' not in said
