"""The real Copilot CLI, opencode and pi."""
import pytest
from clients import PROGRAMS, Copilot, Opencode, Pi, update_json
from world import CORDON

ALL = ["--allow-all-tools", "--allow-all-paths"]


@pytest.mark.parametrize("agent, flags", [(Copilot, ALL), (Opencode, []), (Pi, [])])
def test_commands_are_confined(w, agent, flags):
    w.settings(user={"permissions": {"deny": ["Bash(mkdir *)"]}})
    assert w.query("hook", "install", agent.name)["active"]
    talk = agent(w, "echo \"it's\" > made", "sh -c 'touch ~/out'", "mkdir denied", flags=flags)
    assert w.read("made") == "it's\n" and not w.exists("~/out") and not w.exists("denied")
    assert "cordon allow write ~/out" in talk.results[1]


def test_opencodes_project_is_where_it_started(w):
    w.path("~/other").mkdir()
    update_json(w, "~/.config/opencode/opencode.json", permission={"external_directory": "allow"})
    w.query("hook", "install", "opencode")
    Opencode(w, ("bash", {"command": "touch here ~/proj/made", "workdir": "/home/u/other"}))
    assert w.exists("made") and not w.exists("~/other/here")


def test_copilot_keeps_its_deny_rules_and_its_file_tools_are_judged(w):
    w.write("keys/key", "swordfish")
    w.sandbox(filesystem={"denyRead": ["~/proj/keys"]})
    w.query("hook", "install", "copilot")
    talk = Copilot(w, "touch made", "true && mkdir denied",
                   ("view", {"path": str(w.path("keys/key"))}), ("grep", {"pattern": "sword"}),
                   ("create", {"path": str(w.path(".mcp.json")), "file_text": "x"}),
                   flags=["--allow-all-tools", "--add-dir", CORDON.parent, "--deny-tool",
                          "shell(mkdir)"])
    assert w.exists("made") and not w.exists("denied") and not w.exists(".mcp.json")
    assert all("cordon" in text for text in talk.results[2:]), talk.results


def test_status_knows_when_copilot_skips_hooks(w):
    w.query("hook", "install", "copilot")
    update_json(w, "~/.copilot/hooks/cordon.json", disableAllHooks=True)
    Copilot(w, "touch ~/out", flags=ALL)
    assert w.exists("~/out") and w.cordon("hook", "status", "copilot").returncode == 1


def test_opencodes_shared_setting_confines_or_stops_each_user(w):
    w.query("hook", "install", "opencode", "--scope", "project")
    Opencode(w, "touch made; sh -c 'touch ~/out'")
    assert w.exists("made") and not w.exists("~/out")
    w.path("~/.local/state/cordon/opencode-shell").unlink()
    result = w.execute([PROGRAMS / "opencode", "debug", "config"], env={"OPENCODE_PURE": "1"})
    assert result.returncode != 0 and "opencode-shell" in result.stderr
