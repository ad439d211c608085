"""The shell prefix, a whole agent under `run --agent`, and a server on stdio."""
import json
import os
import shlex
import subprocess

import pytest
from world import CORDON


def tool_call(line, temp="/tmp"):
    """The script that Claude Code makes of a line."""
    return (f"source ~/snapshot 2>/dev/null || true && {{ 'eval' ':'; }} && "
            f"eval {shlex.quote(line)}{'' if '<' in line else ' < /dev/null'} && "
            f"pwd -P >| {temp}/claude-1a2b-cwd")


def prefix(w, line, **options):
    return w.execute([f"{CORDON}-shell", tool_call(line)], **options)


def test_prefix_confines_a_tool_call_and_saves_its_directory(w):
    w.write("~/snapshot", "greet() { echo hello; }")
    assert prefix(w, "touch ~/out").returncode == 1
    assert not w.exists("~/out") and not w.exists("/tmp/claude-1a2b-cwd")
    assert prefix(w, "mkdir sub; cd sub; greet").stdout == "hello\n"
    assert w.read("/tmp/claude-1a2b-cwd") == f"{w.project}/sub\n"


def test_prefix_applies_exclusions_and_denies_to_the_line(w):
    w.settings(user={"sandbox": {"excludedCommands": ["touch *"]},
                     "permissions": {"deny": ["Bash(wget *)"]}})
    assert prefix(w, "touch ~/out").returncode == 0 and w.exists("~/out")
    assert prefix(w, "wget x").returncode == 126
    hook = w.execute([f"{CORDON}-shell", "touch made ~/by-hook"])
    assert hook.returncode == 1 and w.exists("made") and not w.exists("~/by-hook")


def test_relative_paths_in_prefix_flags_do_not_follow_the_shell(w):
    w.write("policy.json", "{}")
    moved = w.write("sub/policy.json", '{"sandbox": {"filesystem": {"allowWrite": ["~"]}}}').parent
    w.execute([f"{CORDON}-shell", "--settings", "policy.json", tool_call("touch made ~/out")],
              cwd=moved, env={"CLAUDE_PROJECT_DIR": str(w.project)})
    assert w.exists("sub/made") and not w.exists("~/out")


def test_prefix_takes_the_project_from_the_agents_process(w):
    agent = w.spawn(["sleep", "60"])
    w.path("~/other").mkdir()
    prefix(w, "touch here ~/proj/made", cwd="/home/u/other", env={"CLAUDE_PID": str(agent.pid)})
    assert w.exists("made") and not w.exists("~/other/here")


def writable(w, agent, *names, **options):
    script = 'for f; do mkdir -p "${f%/*}" && echo x >> "$f" && echo "$f"; done 2>/dev/null'
    result = w.cordon("run", "--agent", agent, "--", "sh", "-c", script, "sh",
                      *map(w.path, names), **options)
    return [name for name in names if str(w.path(name)) in result.stdout.split()]


@pytest.mark.needs("absent-names")
@pytest.mark.parametrize("allowed", [[], ["~"]])
def test_claude_can_write_its_state_but_not_what_it_runs(w, allowed):
    w.sandbox(filesystem={"allowWrite": allowed})
    w.write("~/.claude/shell-snapshots/old.sh")
    w.write("~/.claude/statusline.sh")
    state = ["made", "~/.claude/projects/-home-u-proj/t.jsonl", "~/.claude/history.jsonl",
             "~/.claude/shell-snapshots/new.sh"]
    control = ["~/.claude/settings.json", "~/.claude/hooks/h", "~/.claude/plugins/p",
               "~/.claude/rm-guard/h/rm", "~/.claude/shell-snapshots/old.sh", "~/.claude.json",
               "~/.claude/statusline.sh", ".claude/settings.json", ".mcp.json"]
    assert writable(w, "claude", *state, *control) == state
    assert w.cordon("run", "touch", w.path(state[1])).returncode == 1


@pytest.mark.needs("absent-names")
@pytest.mark.parametrize("agent, state, control", [
    ("codex", "sessions/s", "config.toml"), ("gemini", "tmp/t", "settings.json"),
    ("cursor", "chats/c", "hooks.json")])
def test_other_profiles_open_only_their_own_state(w, agent, state, control):
    names = [f"~/.{agent}/{state}", f"~/.{agent}/{control}", f".{agent}/{control}",
             "~/.claude/plans/p"]
    assert writable(w, agent, *names) == names[:1]


@pytest.mark.skipif(os.getuid() == 0, reason="root can list any directory")
def test_agent_does_not_start_if_its_directory_cannot_be_listed(w):
    w.sandbox(filesystem={"allowWrite": ["~"]})
    script = w.write("~/.claude/statusline.sh")
    script.parent.chmod(0o300)
    result = w.cordon("run", "--agent", "claude", "sh", "-c", f"echo changed > {script}")
    script.parent.chmod(0o700)
    assert script.read_text() == "" and result.returncode == 125 and ".claude" in result.stderr


def test_profile_follows_the_config_directory_and_obeys_denies(w):
    w.write("~/cfg/settings.json", '{"sandbox": {"filesystem": {"denyWrite": ["~/cfg/plans"]}}}')
    names = ["~/cfg/projects/-home-u-proj/t", "~/cfg/plans/p", "~/cfg/.claude.json",
             "~/.claude/projects/p"]
    assert writable(w, "claude", *names, env={"CLAUDE_CONFIG_DIR": "/home/u/cfg"}) == names[:1]


def test_profile_opens_the_api_server_unless_a_lock_forbids(w):
    w.write("/etc/hosts", "192.0.2.8 api.example.test other.example.test\n")
    server = w.spawn(["python3", "-um", "http.server", "-b", "192.0.2.8", "8125"])
    server.stdout.readline()

    def reaches(host):
        env = {"ANTHROPIC_BASE_URL": "http://api.example.test:8125/v1"}
        return w.cordon("run", "--agent", "claude", "curl", "-sf", f"http://{host}:8125/",
                        env=env).returncode == 0

    assert reaches("api.example.test") and not reaches("other.example.test")
    w.settings(managed={"sandbox": {"network": {"allowManagedDomainsOnly": True}}})
    assert not reaches("api.example.test")


def test_hook_inside_the_agents_sandbox_decides_without_wrapping(w):
    call = json.dumps({"cwd": str(w.project), "tool_name": "Bash", "tool_input": {"command": "ls"}})
    inside = w.cordon("run", "--agent", "claude", CORDON, "hook", "claude", input=call)
    assert '"allow"' in inside.stdout and "updatedInput" not in inside.stdout


def test_server_on_stdio_gets_every_byte_at_once(w):
    server = w.spawn([CORDON, "run", "--", "cat"], stdin=subprocess.PIPE, text=False, bufsize=0)
    for message in (b'{"id": 1}\n', bytes(range(256)), b"no newline"):
        server.stdin.write(message)
        assert os.read(server.stdout.fileno(), 4096) == message
    assert server.communicate() == (b"", b"") and server.returncode == 0


@pytest.mark.needs("file-reports")
def test_tool_call_inside_the_agents_sandbox_is_told_of_its_own_denials(w):
    calls = (f'"$CLAUDE_CODE_SHELL_PREFIX" {shlex.quote(tool_call(line, w.project))} 2>&1; echo =$?'
             for line in ("touch ~/first", "touch made", "touch ~/second ~/second; exit 3"))
    result = w.cordon("run", "--agent", "claude", "sh", "-c", "; ".join(calls))
    first, harmless, second, last = result.stdout.split("=")
    assert "cordon allow write ~/first" in first and "ask the user" in first
    assert harmless == "1\n" and last == "3\n"
    assert "cordon allow write ~/second" in second and "first" not in second
    assert "blocked 2 things" in result.stderr
    assert not list(w.path("/tmp").glob("claude-*/*/.report-*"))


def test_line_reaches_bash_byte_for_byte(w):
    for line in ("printf '%s\\n' 'a!b' \"it's!\"", "python3 -c 'print(1!=2)'",
                 "cat <<'END'\nfeat!: x $HOME \\\\\nEND"):
        assert w.ok(line) == prefix(w, line).stdout == w.host(line) != ""


def test_arguments_stay_apart(w):
    result = w.cordon("run", "--", "printf", "[%s]", "two words", "", "$HOME", "a;b")
    assert result.stdout == "[two words][][$HOME][a;b]"


def test_whole_agent_has_only_this_projects_transcripts(w):
    own, other = "~/.claude/projects/-home-u-proj", "~/.claude/projects/-home-u-proj-2"
    w.write(f"{own}/old.jsonl", "ours")
    w.write(f"{other}/old.jsonl", "theirs")
    result = w.cordon("run", "--agent", "claude", "bash", "-c",
                      f"cat {own}/old.jsonl {other}/old.jsonl; rm {other}/old.jsonl")
    assert result.stdout == "ours" and w.exists(f"{other}/old.jsonl")
    names = [f"{directory}/memory/MEMORY.md" for directory in (own, other, f"{own}-3")]
    assert writable(w, "claude", *names) == names[:1]


@pytest.mark.parametrize("marker", ["OPENCODE_PID", "PI_CODING_AGENT", "GOOSE_SHELL"])
def test_shell_of_an_agent_without_hooks_confines_its_line(w, marker):
    w.settings(user={"permissions": {"deny": ["Bash(wget *)"]}})
    w.path("~/other").mkdir()
    env = {marker: str(w.spawn(["sleep", "60"]).pid)}
    directory = w.path("~/other" if marker == "OPENCODE_PID" else ".")
    result = w.execute([f"{CORDON}-shell", "-c", "touch ~/proj/made ~/other/out"], cwd=directory,
                       env=env)
    assert result.returncode == 1 and w.exists("made") and not w.exists("~/other/out")
    assert w.execute([f"{CORDON}-shell", "-c", "wget x"], env=env).returncode == 126


def test_claudes_own_sandbox_is_turned_off_unless_it_is_managed(w):
    program = w.write("~/bin/claude", '#!/bin/sh\necho "$@"\n', 0o755)

    def run():
        return w.cordon("run", "--agent", "claude", "--", program, "-p")

    assert run().stdout == "-p\n"
    w.sandbox(enabled=True)
    assert run().stdout == '--settings={"sandbox":{"enabled":false}} -p\n'
    w.settings(managed={"sandbox": {"enabled": True}})
    result = run()
    assert result.returncode == 125 and result.stdout == ""
    assert "managed-settings.json: sandbox.enabled" in result.stderr
    assert "cordon hook install claude" in result.stderr
