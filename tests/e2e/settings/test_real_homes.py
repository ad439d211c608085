"""Secrets stay hidden in homes as people arrange them."""
import os

import pytest
from world import CORDON, wait_until


def exposed(w, names, **options):
    """Those that show the marker. `why` has to agree about the first."""
    line = "grep -ls marker " + " ".join(f"~/{name}" for name in names) + "; true"
    found = [name.removeprefix(f"{w.home}/") for name in w.ok(line, **options).split()]
    verdict = w.query("why", "read", f"~/{names[0]}", **options)["verdict"]
    assert (verdict == "allow") == (names[0] in found)
    return found


def test_files_linked_one_by_one_are_hidden_where_they_lie(w):
    secret = [".ssh/keys/id", ".config/sops/age/keys.txt", ".gnupg/private-keys-v1.d/a.key",
              ".config/github-copilot/apps.json", ".kube/prod.yaml"]
    names = [*secret, ".ssh/config.d/work"]
    for name in names:
        w.path(f"~/{name}").parent.mkdir(parents=True, exist_ok=True)
        w.path(f"~/{name}").symlink_to(w.write(f"~/dotfiles/{name}", "# marker"))
    assert exposed(w, [f"dotfiles/{name}" for name in names] + names) == [
        "dotfiles/.ssh/config.d/work", ".ssh/config.d/work"]


def test_packaged_browsers_and_other_usual_places_are_hidden(w):
    names = """snap/thunderbird/common/.thunderbird/p/logins.json snap/brave/1/.config/Cookies
        .var/app/com.microsoft.Edge/config/Cookies .var/app/org.mozilla.Thunderbird/p/key4.db
        .kube/prod.yaml .gitcookies .pg_service.conf .local/state/bash/history .codex/.env
        .config/zsh/.zsh_history .claude/history.jsonl .pki/nssdb/key4.db
        snap/code/1/.local/share/uv/python""".split()
    for name in names:
        w.write(f"~/{name}", "marker")
    assert exposed(w, names) == names[-1:]


def test_variables_move_stores(w):
    moved = {"GOOGLE_APPLICATION_CREDENTIALS": ("sa.json", ""), "AWS_CONFIG_FILE": ("aws.ini", ""),
             "XDG_RUNTIME_DIR": ("run", "/containers/auth.json"), "ZDOTDIR": ("z", "/.zsh_history"),
             "GEMINI_CLI_HOME": ("g", "/.gemini/oauth_creds.json"), "PIP_CONFIG_FILE": ("pip", ""),
             "XDG_CONFIG_HOME": ("a:b", "/gh/hosts.yml"), "npm_config_userconfig": ("npmrc", "")}
    names = ["".join(each) for each in moved.values()] + ["k1", "k2", "z/.zshrc", "proj/test-key"]
    for name in names:
        w.write(f"~/{name}", "token=marker")
    env = {variable: f"{w.home}/{value}" for variable, (value, _) in moved.items()}
    env.update(KUBECONFIG=f"{w.home}/k1:../k2", SOPS_AGE_KEY_FILE="test-key")
    assert exposed(w, names, env=env) == names[-2:]


def test_a_linked_key_is_found_among_many(w):
    for number in range(300):
        w.write(f"~/.ssh/{number % 2 * 'old/'}{number}.pub")
    os.link(w.write("~/.ssh/old/deep/key", "marker"), w.path("~/copy"))
    result = w.run("cat ~/copy")
    assert result.returncode and "marker" not in result.stdout


AGENTS = {"codex": (".codex/config.toml", '[mcp_servers.a]\nenv = { A_TOKEN = "%s" }\n'),
          "claude": (".claude/settings.json", '{"env": {"ANTHROPIC_AUTH_TOKEN": "%s"}}')}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_token_in_an_agents_settings_is_that_agents_alone(w, agent):
    for name, text in AGENTS.values():
        w.path(f"~/{name}").parent.mkdir()
        w.path(f"~/{name}").symlink_to(w.write(f"~/dotfiles/{name}", text % "marker"))
    name, text = AGENTS[agent]
    assert w.ok(f"cat ~/{name}") == text % ""
    if "absent-names" not in w.lost:
        files = [w.path(f"~/{each}") for each, _ in AGENTS.values()]
        result = w.cordon("run", "--agent", agent, "--", "grep", "-l", "marker", *files)
        assert result.stdout.split() == [str(w.path(f"~/{name}"))], result.stderr


@pytest.mark.needs("absent-names")
def test_a_snapshot_that_another_session_makes_meanwhile_is_protected(w):
    snapshots = w.write("~/.claude/shell-snapshots/old.sh").parent
    line = f"touch started; read go; cd {snapshots}; echo x > own.sh; echo x >> later.sh"
    agent = w.spawn([CORDON, "run", "--agent", "claude", "--", "sh", "-c", line], stdin=-1)
    wait_until(w.path("started").exists)
    later = w.write(snapshots / "later.sh")
    agent.communicate("go\n", timeout=20)
    assert later.read_text() == "" and w.read(snapshots / "own.sh") == "x\n"


@pytest.mark.parametrize("place", [".aws", "dotfiles"])
def test_a_mask_opens_no_other_file_of_its_store(w, place):
    w.write("~/.aws/sso/cache/login.json", "marker")
    real = w.write(f"~/{place}/credentials", "marker-and-more")
    if place != ".aws":
        w.path("~/.aws/credentials").symlink_to(real)
    w.sandbox(network={"tlsTerminate": {}},
              credentials={"files": [{"path": "~/.aws/credentials", "mode": "mask"}]})
    shown = w.refused("cat ~/.aws/credentials ~/.aws/sso/cache/login.json").stdout
    assert shown.startswith("fake_") and "marker" not in shown
