"""The real Claude Code: through the hook, the shell prefix and `run --agent`."""
import os

import pytest
from claude_client import Conversation, stop_task
from world import CORDON

WHOLE = [CORDON, "run", "--agent", "claude", "--"]
PREFIX = {"CLAUDE_CODE_SHELL_PREFIX": f"{CORDON}-shell"}
SERVE = "python3 -m http.server 8123 --bind 127.0.0.1"
FETCH = "curl -s --retry 20 --retry-delay 1 --retry-connrefused http://127.0.0.1:8123/page"


def connect(w, way):
    """Sets the way up, and returns the arguments for a Conversation."""
    w.settings(user={"sandbox": {"excludedCommands": ["touch *"]},
                     "permissions": {"deny": ["Bash(wget *)"], "allow": ["Bash(touch *)"]}})
    if way in ("hook", "both"):
        w.query("hook", "install", "claude")
    return {"hook": {}, "both": {"wrapper": WHOLE}, "whole": {"wrapper": WHOLE, "approve": True},
            "prefix": {"env": PREFIX, "approve": True}}[way]


@pytest.fixture(params=["hook", "prefix", "whole", "both"])
def way(request):
    return request.param


def test_write_is_allowed_inside_and_blocked_outside(w, way):
    talk = Conversation(w, "echo \"it's $((1 + 1))\" > note", "echo x > ~/outside",
                        **connect(w, way))
    assert talk.failed == [False, True], talk.results
    assert w.read("note") == "it's 2\n" and not w.exists("~/outside")
    assert "cordon" not in talk.results[0]
    assert "cordon allow write ~/outside" in talk.results[1] and "ask the user" in talk.results[1]
    if way in ("whole", "both"):
        assert "~/outside" in talk.stderr and ".claude.json.tmp" not in talk.stderr
    if way in ("hook", "both"):
        assert talk.asks == []


def test_deny_rule_stops_the_line(w, way):
    talk = Conversation(w, "mkdir made; wget x", **connect(w, way))
    assert talk.failed == [True] and not w.exists("made")
    assert "wget" in talk.results[0]


def test_exclusion_leaves_only_a_per_command_sandbox(w, way):
    talk = Conversation(w, "touch ~/alone", "true && touch ~/joined", **connect(w, way))
    assert w.exists("~/alone") == (way in ("hook", "prefix")), talk.results
    assert not w.exists("~/joined")


def test_cd_persists_and_the_project_stays(w, way):
    w.write("a b/.keep")
    talk = Conversation(w, "cd 'a b'", "pwd; echo x > ../up", "cd .. && false", "pwd",
                        **connect(w, way))
    assert talk.failed == [False, False, True, False], talk.results
    assert talk.results[1] == talk.results[3] == f"{w.project}/a b"
    assert w.exists("up")


def test_server_of_one_call_is_reached_by_the_next(w, way):
    w.write("page", "served")
    talk = Conversation(w, f"{SERVE} >/dev/null 2>&1 &", FETCH, **connect(w, way))
    assert talk.results[1] == "served"


def test_background_task_serves_until_it_is_stopped(w, way):
    w.write("page", "served")
    gone = "for i in {1..50}; do curl -s 127.0.0.1:8123 >/dev/null || exit 0; sleep .2; done; false"
    talk = Conversation(w, ("Bash", {"command": f"{SERVE} | cat", "run_in_background": True}),
                        FETCH, stop_task, gone, **connect(w, way))
    assert talk.results[1] == "served" and not any(talk.failed), talk.results


def test_awkward_lines_run_as_written(w, way):
    text = "feat!: it's $HOME `a` \\ \"é\" 100%"
    talk = Conversation(w, f"cd . && cat <<'END'\n{text}\nEND", "cat; echo no input # why",
                        "exit 3", **connect(w, way))
    assert talk.results[:2] == [text, "no input"] and "Exit code 3" in talk.results[2]


@pytest.mark.parametrize("approve", [False, True])
def test_retry_is_put_to_the_user(w, approve):
    retry = ("Bash", {"command": "mkdir ~/retried", "dangerouslyDisableSandbox": True})
    talk = Conversation(w, retry, approve=approve, **connect(w, "hook"))
    assert len(talk.asks) == 1 and "unsandboxed" in talk.asks[0]["decision_reason"]
    assert w.exists("~/retried") == approve


def test_scratch_directory_is_writable(w):
    line = ('d=/tmp/claude-$UID/-home-u-proj/$CLAUDE_CODE_SESSION_ID/scratchpad; '
            'mkdir -p "$d" && echo kept > "$d/f" && cat "$d/f"')
    assert Conversation(w, line, **connect(w, "hook")).results == ["kept"]


def test_built_in_sandbox_of_the_project_does_not_nest(w):
    w.settings(project={"sandbox": {"enabled": True, "failIfUnavailable": True}})
    talk = Conversation(w, "echo $(echo '100%') > note", "echo x > ~/outside", **connect(w, "hook"),
                        env={"PATH": os.environ["CORDON_TEST_TOOLS"] + ":/usr/bin:/bin"})
    assert w.read("note") == "100%\n" and talk.asks == []
    assert "cordon allow write" in talk.results[1]


def test_whole_agent_confines_its_file_tools_and_keeps_its_transcript(w):
    names = ["made", "~/outside", "~/.claude/hooks/planted"]
    calls = [("Write", {"file_path": str(w.path(name)), "content": "x"}) for name in names]
    talk = Conversation(w, *calls, **connect(w, "whole"))
    assert [w.exists(name) for name in names] == [True, False, False], talk.results
    assert list(w.path("~/.claude/projects").glob("*/*.jsonl"))
