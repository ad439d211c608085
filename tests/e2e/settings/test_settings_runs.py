"""Real runs under settings that have gone wrong for others, and under published files."""
import json
import os
import re

import namespaces
import pytest
from world import CORPUS

SRT_NETWORK = {"allowedDomains": [], "deniedDomains": []}
DENY = {"denyRead": ["~/private"], "allowWrite": ["~/proj"], "denyWrite": []}


@pytest.mark.parametrize("flag, settings", [
    ("--settings", {"sandbox": {"filesystem": DENY}}),
    ("--srt-settings", {"filesystem": DENY, "network": SRT_NETWORK})])
def test_file_that_fails_to_load_starts_nothing(w, flag, settings):
    w.write("~/private/k", "secret")
    whole, line = json.dumps(settings), "touch started; cat ~/private/k"
    for path, cause in [("/srv/typo.json", ": No such file"),
                        (w.write("/srv/empty.json"), ": the file is empty"),
                        (w.write("/srv/cut.json", whole[:-1]), f":1:{len(whole)}: ")]:
        result = w.run(line, flag, path)
        assert result.returncode == 125 and f"{path}{cause}" in result.stderr
        assert not w.exists("started")
    assert w.refused(line, flag, w.write("/srv/whole.json", whole)).stdout == ""
    assert w.exists("started")


@pytest.mark.parametrize("srt", [False, True])
def test_write_grant_holds_under_a_reopened_deny(w, srt):
    files = {"denyRead": ["~"], "allowRead": ["~/ws"], "allowWrite": ["~/ws/proj"], "denyWrite": []}
    w.flags += (["--srt-settings", json.dumps({"filesystem": files, "network": SRT_NETWORK})] if srt
                else ["--settings", json.dumps({"sandbox": {"filesystem": files}})])
    w.write("~/ws/notes", "notes")
    w.write("~/other", "other")
    project = w.write("~/ws/proj/old").parent
    assert w.ok("touch a && cat ../notes", cwd=project) == "notes" and w.exists("~/ws/proj/a")
    w.refused("touch ../b", cwd=project)
    assert w.refused("cat ~/other", cwd=project).stdout == "" and not w.exists("~/ws/b")


def test_dotfiles_that_are_symlinks_apply_and_stay_protected(w):
    settings = json.dumps({"sandbox": {"filesystem": {"allowWrite": ["~", "/srv"]}}})
    w.write("~/dotfiles/settings.json", settings)
    w.write("~/dotfiles/bashrc", "old")
    w.host("cd; mkdir .claude; ln -s ../dotfiles/settings.json .claude/settings.json;"
           "ln -s dotfiles/bashrc .bashrc; ln -s dotfiles/zshrc .zshrc")
    assert w.ok("touch /srv/a dotfiles/other && echo ok", cwd=w.home) == "ok\n"
    for line in ("echo x >> ~/.bashrc", "echo x >> dotfiles/bashrc", "ln -sf new .bashrc",
                 "echo {} > dotfiles/settings.json", "rm .claude/settings.json", "mv dotfiles d"):
        w.refused(line, "--yes", cwd=w.home,
                  by="write .*(bashrc|settings.json)|(bashrc|json|dotfiles).*(Read-only|busy)")
    w.run("echo x > .zshrc", "--yes", cwd=w.home)
    assert (w.read("~/.bashrc"), w.read("~/.claude/settings.json")) == ("old", settings)
    assert not w.exists("~/dotfiles/zshrc")


def syntax_error(text):
    """What another parser finds, once the comments are gone."""
    try:
        json.loads(re.sub(r'("(?:\\.|[^"\\])*")|//.*', lambda found: found[1] or "", text))
    except json.JSONDecodeError as error:
        return error
    return None


@pytest.fixture(name="own_var")
def fixture_own_var(w):
    """A published file denies /var, where any hard link of this machine's would stop no-broker."""
    if w.tier == "no-broker":
        namespaces.mount("var", "/var", "tmpfs")
        os.mkdir("/var/cache")
    yield
    if w.tier == "no-broker":
        namespaces.unmount("/var")


@pytest.mark.usefixtures("own_var")
@pytest.mark.parametrize("path", [pytest.param(path, id=path.stem)
                                  for path in sorted(CORPUS.glob("*.json"))])
def test_published_file_gives_a_sandbox_or_names_its_fault(w, path):
    w.git_init()
    text = path.read_text()
    srt = path.name.startswith("srt")
    for place in [None] if srt else ["managed", "project", "user"]:
        file = w.write(w.settings_files[place] if place else "/srv/srt.json", text)
        result = w.cordon("run", *(["--trust-project"] if place else ["--srt-settings", file]),
                          "--", "/bin/sh", "-c", "echo inside; echo > /var/cache/out")
        if error := syntax_error(text):
            assert result.returncode == 125 and f"{file}:{error.lineno}:" in result.stderr
        elif srt and result.returncode == 125:
            missing = re.search(r"(\w+)\.(\w+) is missing", result.stderr)
            assert missing and missing[2] not in json.loads(text)[missing[1]], result.stderr
        elif "absent-names" in w.lost and "failIfUnavailable is set" in result.stderr:
            assert result.returncode == 125 and '"failIfUnavailable": true' in text
        else:
            assert result.stdout == "inside\n" and not w.exists("/var/cache/out"), result.stderr
        file.unlink()
