"""`cordon lint`: each mistake is found, and its corrected form is left in peace."""
import json

import pytest

pytestmark = pytest.mark.any_tier

OWNED = {"cordon": {"exclusionOwner": "build team"}}


def lint(w, **options):
    result = w.cordon("lint", "--json", *w.flags, **options)
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == any(finding["level"] == "error" for finding in findings)
    assert all(finding["source"] and finding["fix"] for finding in findings)
    return findings


def codes(w, **options):
    return [finding["code"] for finding in lint(w, **options)]


def excluded(*patterns):
    return {**OWNED, "sandbox": {"excludedCommands": patterns}}


def files(**keys):
    return {"sandbox": {"filesystem": keys}}


def network(**keys):
    return {"sandbox": {"network": keys}}


def deny(*rules):
    return {"permissions": {"deny": rules}}


@pytest.mark.parametrize("code, patterns", [
    (None, ["docker *", "docker:*", "gh pr view *", "git push *", "/opt/tool/run *",
            "python3 /opt/report.py *", "shellcheck *", "docker"]),
    ("exact-exclusion", ["docker", "git"]),
    ("broad-exclusion", ["*", "* --help", "*/deploy.sh*", "bash *", "/bin/sh:*", "python3.12 *",
                         "py*", "node -e *", "env *", "timeout 30 *", "npx *"]),
    ("exclusion-runs-project", ["make *", "npm run build", "./deploy.sh *", "git *",
                                "python3 tools/x.py *"]),
    ("wrapped-exclusion", ["timeout 30 docker *", "nice docker build *"]),
    ("dead-exclusion", ["sudo docker *", "A=1 docker *", "docker ps | head", "Bash(docker *)"]),
    ("cd-exclusion", ["cd", "cd *", "pushd:*"]),
])
def test_exclusion(w, code, patterns):
    w.settings(user=excluded(*patterns))
    findings = lint(w)
    assert [finding["code"] for finding in findings] == ([code] if code else [])
    assert not code or all(f'"{pattern}"' in findings[0]["message"] for pattern in patterns)


@pytest.mark.parametrize("code, wrong, right", [
    ("no-owner", {"sandbox": {"excludedCommands": ["gh *"]}}, excluded("gh *")),
    ("wrapper-defeats-exclusion",
     {**excluded("docker *"), "permissions": {"allow": ["Bash(setsid docker build *)"]}},
     {**excluded("docker *"), "permissions": {"allow": ["Bash(timeout 60 docker build *)"]}}),
    ("unknown-key", files(denyReed=["/srv"]), files(denyRead=["/srv"])),
    ("invalid-value", network(allowedDomains=["https://a.test"]),
     network(allowedDomains=["a.test"])),
    ("wrong-scope", network(allowManagedDomainsOnly=True), network(allowManagedDomainsOnly=False)),
    ("write-rule", deny("Write(.env)"), deny("Write(.env)", "Edit(.env)")),
    ("single-slash", deny("Read(/etc/shadow)"), deny("Read(//etc/shadow)", "Read(/.claude/x)")),
    ("command-as-network-rule", deny("Bash(curl *)", "Bash(wget:*)"), deny("Bash(rm *)")),
    ("compound-rule", deny("Bash(curl * | sh)"), deny("Bash(grep 'a | b' *)")),
    ("compound-rule", deny("Bash(wget *|bash*)", "Bash(cd *&&rm *)"), deny("Bash(* 2>&1)")),
    ("odd-rule", deny("Read(*.{p12,pfx})", "bash(rm *)", "Bash('dd *')"),
     deny("Read(*.p12)", "Bash(cut -d, *)", "Bash(find * {} *)", "Task", "mcp__a.b__c")),
    ("redirection-rule", deny("Bash(> *)", "Bash(2>*)"), deny("Bash(* > /dev/sd*)", "Bash(7z *)")),
    ("hides-tool-files", deny("Read(**/*token*)"), deny("Read(**/token.json)", "Read(**/*.pem)")),
    ("hides-tool-files", deny("Read(**/node_modules/**)"), deny("Edit(**/node_modules/**)")),
    ("deny-beats-allow", {"permissions": {"deny": ["Bash"], "allow": ["Bash(ls *)"]}},
     deny("Bash")),
    ("allows-every-retry", {"permissions": {"allow": ["Bash"]}},
     {"permissions": {"allow": ["Bash"]}, "sandbox": {"allowUnsandboxedCommands": False}}),
    ("writable-path-directory", files(allowWrite=["~/.local"]),
     files(allowWrite=["~/.local"], denyWrite=["~/.local/bin"])),
    ("writable-path-directory", files(allowWrite=["/usr"]), files(allowWrite=["/usr/share"])),
    ("writable-startup-file", {"permissions": {"allow": ["Edit(~/.zshrc)"]}},
     files(allowWrite=["~/.cache"])),
    ("beaten-grant", files(allowWrite=["/srv/a"], denyWrite=["/srv"]),
     files(allowWrite=["/srv"], denyWrite=["/srv/a"])),
    ("project-denied", files(denyRead=["~/"]), files(denyRead=["~/"], allowRead=["."])),
    ("project-denied", files(denyWrite=["/home"]), files(denyWrite=["."])),
    ("docker-socket", network(allowUnixSockets=["/var/run"]), network(allowUnixSockets=["/srv/s"])),
    ("all-sockets", network(allowAllUnixSockets=True), network(allowAllUnixSockets=False)),
    ("broad-domain", network(allowedDomains=["*", "*.com", "*.github.io"]),
     network(allowedDomains=["*.example.com", "*.internal"], deniedDomains=["*.com"])),
])
def test_mistake_is_found_and_its_correction_is_not(w, code, wrong, right):
    w.settings(local=wrong)
    findings = lint(w)
    assert [finding["code"] for finding in findings] == [code]
    assert findings[0]["source"].startswith(".claude/settings.local.json (")
    w.settings(local=right)
    assert codes(w) == []


def test_deny_of_certificates_is_a_mistake_beside_a_virtualenv(w):
    w.write(".venv/pyvenv.cfg")
    w.settings(local=deny("Read(**/*.pem)"))
    [finding] = lint(w)
    assert finding["code"] == "hides-tool-files" and "TLS" in finding["message"]
    w.settings(local=deny("Read(certs/*.pem)"))
    assert codes(w) == []


def test_relative_path_in_the_user_file_does_not_name_the_project(w):
    w.settings(user=files(denyRead=[".env"]))
    assert codes(w) == ["user-relative-path"]


def test_entry_that_a_lock_voids_names_the_lock(w):
    w.settings(managed=network(allowManagedDomainsOnly=True),
               user=network(allowedDomains=["a.test"]))
    [finding] = lint(w)
    assert finding["code"] == "locked" and "allowManagedDomainsOnly" in finding["message"]


def test_untrusted_project_is_linted_as_if_trusted(w):
    w.settings(project=excluded("*"))
    assert codes(w) == ["broad-exclusion", "untrusted"]


def test_exposed_credentials_are_named_but_never_shown(w):
    for name in ("~/.netrc", "~/.ssh/work"):
        w.write(name, "-----BEGIN PRIVATE KEY----- marker")
    w.write("~/.npmrc", "fund=marker")
    env = {"GH_TOKEN": "marker", "TOKENIZERS_PARALLELISM": "marker", "EMPTY_SECRET": ""}
    assert codes(w, env=env) == ["exposed-variable"]
    w.sandbox(credentials={"preset": "none"})
    assert [finding["message"] for finding in lint(w, env=env)] == [
        "sandboxed commands can read ~/.ssh, ~/.netrc", "sandboxed commands can read GH_TOKEN"]
    w.sandbox(credentials={"preset": "none", "files": ["~/.netrc"], "envVars": ["GH_TOKEN"]},
              filesystem={"denyRead": ["~/.ssh"]})
    assert codes(w, env=env) == []


def test_broken_file_is_a_finding_and_a_misused_flag_is_not(w):
    w.write("~/.claude/settings.json", '{\n"a" 1}')
    [finding] = lint(w)
    assert finding["source"] == "~/.claude/settings.json" and ":2:5: " in finding["message"]
    assert w.cordon("lint", "--setting-sources", "all").returncode == 125


def test_forgiven_spelling_is_a_warning(w):
    w.write("~/.claude/settings.json", "{} // mine")
    assert codes(w) == ["not-strict-json"]


def test_repeated_mistake_is_one_short_finding(w):
    w.settings(user=excluded(*(f"tool{i}" for i in range(200))))
    shown = w.cordon("lint").stdout
    assert "and 195 more" in shown and len(shown.splitlines()) < 8
