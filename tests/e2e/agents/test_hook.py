"""cordon hook: each agent's format, and what happens when the agent runs the answer."""
import json
import os
import random
import signal
import subprocess

import pytest
from world import CORDON, marked_processes, wait_until

TOOLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}
WRAPPER = CORDON.parents[1] / "libexec/cordon/bash"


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


def test_project_does_not_follow_the_shell(w):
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
        shapes = ("$(", "`", "<(", "\n", "&& cd")
        assert not (built_in_sandbox and any(shape in command for shape in shapes))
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


def test_note_of_the_directory_is_not_followed(w):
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
    for tool in ("Task", "Monitor"):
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
    (["claude", "--project", "gone"], GOOD, "gone"),
    (["claude"], GOOD.replace("Bash", "Read"), "file_path is missing"),
    (["claude"], GOOD.replace("Bash", "PowerShell"), "cannot confine PowerShell"),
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


@pytest.mark.parametrize("agent", TOOLS)
def test_long_here_document_full_of_quotes_runs(w, agent):
    text = "'a'" * 20000
    w.host(read(agent, call(w, agent, f"cd . && cat > note <<'END'\n{text}\nEND"))[2]["command"])
    assert w.read("note") == text + "\n"


def test_half_a_character_in_the_call_is_no_error(w):
    new = read("gemini", call(w, "gemini", "echo '\\ud83d 😀'", description="a\ud83d \ude00"))[2]
    assert new["description"] == "a\ufffd \ufffd" and w.host(new["command"]) == "\\ud83d 😀\n"


def test_agent_that_drops_the_hooks_arguments_is_blocked(w):
    assert w.cordon(input=GOOD, env={"CLAUDE_PROJECT_DIR": str(w.project)}).returncode == 2
    assert w.cordon(input=GOOD).returncode == 125


def test_cursor_can_call_claude_codes_hook(w):
    w.write("sub/.keep")
    w.settings(user={"permissions": {"deny": ["Read(/home/u/proj/sub/key)", "Read(./sub/key)"]}})
    fields = {"hook_event_name": "preToolUse", "tool_name": "Shell"}
    assert read("cursor", call(w, "claude", "cat key", fields, cwd="sub"))[0] == "deny"
    w.host(read("cursor", call(w, "claude", "touch key", fields))[2]["command"])


@pytest.mark.parametrize("line, status", [
    ("echo a | grep b", 0), ("cd . && test -e gone", 0), ("diff /dev/null ~/.gitconfig", 0),
    ("grep a gone", 2), ("grep a /dev/null; false", 1), ("touch ~/out && grep a /dev/null", 1)])
def test_status_that_claude_code_takes_for_an_answer_is_no_error(w, line, status):
    if "~/out" in line and "file-reports" in w.lost:
        pytest.skip("the denial is not seen")
    assert shell(w, wrapped(w, line)).returncode == status
    assert shell(w, read("codex", call(w, "codex", line))[2]["command"]).returncode == (status or 1)


def test_codexs_workdir_does_not_choose_the_project(w):
    new = read("codex", call(w, "codex", "touch here ~/proj/made", {"cwd": str(w.home)}))[2]
    shell(w, new["command"], cwd=w.home)
    assert w.exists("made") and not w.exists("~/here")


def test_voucher_serves_once_and_alone_says_what_runs(w):
    w.sandbox(enabled=True)
    line = wrapped(w, "echo x >> count")
    door, name = line.split(" -c ")[0].rsplit(" ", 1)
    forged = "--yes --unsandboxed -c 'touch ~/out'"
    w.write("own", "cordon voucher 1\0\0--yes\0--unsandboxed\0-c\0touch ~/out\0")
    for word in ("0" * 16, "../../../../proj/own"):
        assert "no voucher" in shell(w, f"{door} {word} {forged}").stderr
    assert "no voucher" in shell(w, f"{WRAPPER} {forged}").stderr
    assert w.run(line).returncode != 0
    w.host(f"{door} {name} {forged}")
    assert "no voucher" in shell(w, line).stderr
    line = wrapped(w, "echo x >> count")
    w.host("touch -d '2 hours ago' ~/.local/state/cordon/vouchers/*")
    assert "no voucher" in shell(w, line).stderr
    assert w.read("count") == "x\n" and not w.exists("~/out")


def test_cd_persists_while_claude_codes_own_sandbox_is_on(w):
    w.sandbox(enabled=True)
    w.write("a/b/.keep")

    def run(line, session="s", **more):
        return w.host(wrapped(w, line, fields={"session_id": session}, **more))

    run("cd a")
    run("cd b", run_in_background=True)
    assert (run("pwd"), run("pwd", "other")) == (f"{w.project}/a\n", f"{w.project}\n")
    run("cd /usr")
    assert run("pwd") == f"{w.project}\n"


def test_rules_that_claude_code_was_given_as_flags_hold(w):
    w.write("key", "secret")
    inline = json.dumps({"env": {"A": "private"}, "permissions": {"deny": ["Read(./key)"]}})
    agent = w.spawn(["sh", "-c", "read x", "--settings", inline, "--disallowedTools",
                     "Read,Bash(git push *)", "Bash(wget *)", "-p"], stdin=subprocess.PIPE)
    wait_until(lambda: marked_processes("--disallowedTools"))
    w.env["CLAUDE_PID"] = str(agent.pid)
    assert [claude(w, line)[0] for line in ("git push", "wget x", "git log")] == [
        "deny", "deny", "allow"]
    line = wrapped(w, "echo ran; sh -c 'cat key'")
    assert "private" not in line and shell(w, line).stdout == "ran\n"


@pytest.mark.needs("absent-names")
@pytest.mark.parametrize("place", ["~/tree", ".claude/worktrees/tree"])
def test_worktree_that_claude_code_enters_is_writable_in_the_projects_place(w, place):
    w.git_init()
    w.host(f"git worktree add -q {place}")
    tree = w.path(place)
    w.settings(project={"sandbox": {"filesystem": {"denyWrite": ["./fixed"]}}})

    def works(line, agent="claude"):
        new = read(agent, call(w, agent, line, {"cwd": str(tree)}))[2]
        return shell(w, new["command"], cwd=tree).returncode == 0

    assert works("touch note && git add note && git commit -m inside")
    for line in ("touch ~/proj/note", "cd ~/proj && git commit --allow-empty -m main",
                 "touch fixed", "touch .mcp.json", "echo x > .git"):
        assert not works(line), line
    assert w.host("git log --format=%s") == "first\n"
    assert works("touch other", "codex") == (place != "~/tree")


def test_a_worktrees_copy_of_a_masked_file_is_hidden(w):
    w.git_init()
    w.host("git worktree add -q ~/tree")
    for path in "token", "~/tree/token":
        w.write(path, "marker\n")
    w.write("~/tree/plain", "plain\n")
    w.settings(user={"sandbox": {
        "network": {"allowedDomains": ["api.example.test"], "tlsTerminate": {}},
        "credentials": {"files": [{"path": "~/proj/token", "mode": "mask"}]}}})
    tree = w.path("~/tree")
    line = wrapped(w, "cat ~/proj/token token plain", fields={"cwd": str(tree)})
    shown = shell(w, line, cwd=tree).stdout
    assert "plain" in shown and "marker" not in shown


def test_plain_cd_into_a_worktree_leaves_the_project_writable(w):
    w.git_init()
    w.host("git worktree add -q trees/a")
    line = wrapped(w, "cd ../.. && git commit --allow-empty -m main",
                   fields={"cwd": str(w.path("trees/a"))})
    w.host(line, cwd=w.path("trees/a"))


CODEX_RULES = """# mine
FETCHERS = ["wget", 'curl']
prefix_rule(pattern=[FETCHERS], decision="forbidden", justification=r'a\\b')
prefix_rule(pattern=["wget", "--help"])
prefix_rule(
    pattern = ["git", ["push", "pull"]],
    decision = "prompt",
    match = [["git", "push"], "git pull"],
)
host_executable(name="git", paths=["/usr/bin/git"])
"""
GEMINI_RULES = """[[rule]]  # mine
toolName = ["run_shell_command"]
commandPrefix = [
    "wget", 'git push',
]
decision = "deny"
priority = 100
[[rule]]
toolName = "run_shell_command"
commandPrefix = "wget --help"
decision = "allow"
priority = 200
"""


@pytest.mark.parametrize("agent, file, text, helps", [
    ("codex", "~/.codex/rules/mine.rules", CODEX_RULES, "deny"),
    ("codex", ".codex/rules/ours.rules", CODEX_RULES.replace("\n", "\r\n"), "deny"),
    ("gemini", "~/.gemini/policies/mine.toml", GEMINI_RULES, "allow")], ids=lambda v: v[:24])
def test_agents_own_deny_rules_see_the_original_line(w, agent, file, text, helps):
    w.write(file, text)
    for line in ("wget x", "ls; /usr/bin/wget x", "A=1 git 'push'", "bash -lc 'wget x'"):
        decision, reason, _ = read(agent, call(w, agent, line))
        assert decision == "deny" and file in reason, line
    decisions = [read(agent, call(w, agent, line))[0]
                 for line in ("echo wget", "git log", "wget --help")]
    assert decisions == ["allow", "allow", helps]
    w.write(file, "\n\nfor x in y: pass")
    body = json.dumps({"tool_name": TOOLS[agent], "tool_input": {"command": "ls"}})
    result = w.cordon("hook", agent, input=body)
    assert result.returncode == 2 and f"{w.path(file)}:3:" in result.stderr


@pytest.mark.parametrize("entry, wget", [
    ("run_shell_command(wget)", "allow"), ("run_shell_command", "allow"),
    ("run_shell_command_of_mine", "deny"), ("run_shell_command)", "deny")])
def test_only_an_entry_for_geminis_shell_outranks_its_deny(w, entry, wget):
    w.write("~/.gemini/policies/mine.toml", GEMINI_RULES)
    w.write("~/.gemini/settings.json", json.dumps({"tools": {"allowed": [entry]}}))
    assert read("gemini", call(w, "gemini", "wget x"))[0] == wget


def codex_turn(w, line, mode, entries=(), **arguments):
    """Calls the hook with the transcript that Codex has at that moment."""
    context = {"sandbox_policy": {"type": mode}, "permission_profile": {"file_system": {"entries": [
        {"path": {"type": "path", "path": str(w.path(name))}, "access": access}
        for name, access in entries]}}}
    records = [("turn_context", {"sandbox_policy": {"type": "danger-full-access"}}),
               ("turn_context", context),
               ("response_item", {"type": "turn_context", "sandbox_policy": {"type": "x"}}),
               ("response_item", {"type": "function_call", "call_id": "c1",
                                  "arguments": json.dumps({"cmd": line, **arguments})})]
    file = w.write("~/transcript", "".join(
        json.dumps({"type": kind, "payload": payload}) + "\n" for kind, payload in records))
    fields = {"transcript_path": str(file), "tool_use_id": "c1"}
    return read("codex", call(w, "codex", line, fields))


def test_limits_of_codexs_sandbox_hold_until_the_user_is_asked(w):
    w.write("kept[1]/.keep")
    line, kept = "touch made; touch 'kept[1]/new'", [("kept[1]", "read")]
    shell(w, codex_turn(w, line, "read-only")[2]["command"])
    assert not w.exists("made")
    shell(w, codex_turn(w, line, "workspace-write", kept)[2]["command"])
    assert w.exists("made") and not w.exists("kept[1]/new")

    decision, reason, _ = codex_turn(w, "rm -rf made", "workspace-write")
    assert decision == "deny" and "require_escalated" in reason
    asked = codex_turn(w, line, "read-only", kept, sandbox_permissions="require_escalated")[2]
    assert "--voucher" not in asked["command"]
    w.host(asked["command"])
