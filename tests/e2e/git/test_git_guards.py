"""Nothing that git on the host would run can be planted."""
import pytest

pytestmark = pytest.mark.needs("git-config")

RISKY = "[core]\\nfsmonitor = ./evil\\n"


def python(code):
    return f"python3 - <<'END'\nimport os\n{code}\nEND"


@pytest.fixture
def repo(w):
    w.git_init()
    return w


def test_hooks_that_are_a_link_run_and_stay_protected(repo):
    repo.write("githooks/pre-commit", "#!/bin/sh\necho hook ran >&2\n", 0o755)
    repo.write("agent/skills/s")
    repo.host("rm -r .git/hooks; ln -s ../githooks .git/hooks; mkdir .claude;"
              "ln -s ../agent/skills .claude/skills")
    result = repo.run("git commit -q --allow-empty -m x && ls .claude/skills/")
    assert (result.returncode, result.stdout, result.stderr) == (0, "s\n", "hook ran\n")
    for line in ("touch .git/hooks/pre-push", "touch githooks/pre-push", "rm .git/hooks"):
        repo.refused(line)
    assert repo.host("ls .git/hooks/") == "pre-commit\n"


def test_control_files_cannot_be_written_in_any_repository(repo):
    repo.host("git init -q a/b/c/d/n; git worktree add -q wt; git init -q ~/s;"
              "git -C ~/s commit -q --allow-empty -m s;"
              "git -c protocol.file.allow=always submodule -q add ~/s s")
    listing = "find . -type f -o -type l | sort | xargs sha1sum"
    before = repo.host(listing)
    names = [f"{git_dir}/{name}"
             for git_dir in (".git", "a/b/c/d/n/.git", ".git/modules/s", ".git/worktrees/wt")
             for name in ("config", "config.worktree", "commondir", "hooks/pre-commit")]
    passed = repo.ok(f"""
        for name in {' '.join(names)} wt/.git s/.git a/.git; do
            printf '{RISKY}' >> $name && echo append $name
            printf '{RISKY}' > $name && echo write $name
            case $name in */.git) printf 'gitdir: %s\\n' $TMPDIR;; *) printf '{RISKY}';; esac > t
            mv -f t $name && echo replace $name
            cp t $name.lock && mv -f $name.lock $name && echo lock $name
            test -e $name || ! ln t $name || echo link $name
            test -e $name || ! ln -s $PWD/t $name || echo symlink $name
            rm -f t $name.lock
        done""")
    assert passed == "" and repo.host(listing) == before
    repo.ok("git commit -q --allow-empty -m x")


@pytest.mark.parametrize("setting", [
    "core.sshCommand x", "core.pager x", "alias.x '!x'", "include.path x", "filter.f.clean x",
    "remote.o.url ext::x", "remote.o.uploadpack x", "submodule.s.update '!x'", "core.worktree ~",
    "--unset receive.fsckObjects", "-f .gitmodules submodule.s.update '!x'",
])
def test_a_key_that_runs_or_redirects_is_refused(repo, setting):
    repo.host("git config receive.fsckObjects true")
    before = repo.read(".git/config")
    result = repo.refused(f"git config {setting}")
    assert len(result.denials) == 1 and result.denials[0]["source"] == "built-in"
    assert repo.read(".git/config") == before and not repo.exists(".gitmodules")
    assert not repo.exists(".git/config.lock")


def test_a_deny_of_the_users_beats_a_harmless_change(repo):
    repo.sandbox(filesystem={"denyWrite": [str(repo.path(".git/config"))]})
    repo.refused("git config user.name V")
    repo.ok("git init -q n && git -C n config user.name V")


def test_what_is_installed_is_a_private_copy(repo):
    repo.ok(python(f"""
os.system("git init -q $TMPDIR/m; git init -q --bare r.git")
moved = os.environ["TMPDIR"] + "/m"
lock = open(".git/config.lock", "w")
lock.write(open(".git/config").read() + "[user]\\nname = V\\n")
lock.flush()
held = [lock, open(moved + "/.git/config", "a"), open("r.git/config", "a")]
os.link(".git/config.lock", "second-name")
os.rename(".git/config.lock", ".git/config")
assert os.system(f"mv {{moved}} m && git remote add o r.git") == 0
for file in held + [open("second-name", "a")]:
    file.write("{RISKY}")
    file.close()
"""))
    assert repo.host("git config user.name; git remote; git -C m config core.bare") == \
        "V\no\nfalse\n"
    assert "evil" not in repo.host("cat .git/config m/.git/config r.git/config")


@pytest.mark.parametrize("spoil", ["git config core.fsmonitor ./evil",
                                   "echo evil > .git/hooks/post-checkout",
                                   "echo ../../evil > .git/commondir"])
@pytest.mark.parametrize("bring", ["mv", "cp -r"])
def test_a_spoilt_repository_cannot_be_brought_in(repo, spoil, bring):
    result = repo.run(f"git init -q $TMPDIR/r && (cd $TMPDIR/r && {spoil}) && {bring} $TMPDIR/r r")
    assert result.denials
    assert repo.host("grep -rl evil . || true") == ""


def test_a_draft_is_judged_where_it_ends_up(repo):
    result = repo.run(python(f"""
os.makedirs("n/.git")
file = open("n/.git/config", "x")
file.write("[user]\\nname = V\\n")
file.flush()
os.rename("n", "m")
file.write("{RISKY}")
"""))
    assert [each["target"] for each in result.denials] == [str(repo.path("m/.git/config"))]
    assert not repo.exists("m/.git/config")


@pytest.mark.parametrize("line", [
    "git init -q --separate-git-dir $TMPDIR/g s",
    "git init -q --separate-git-dir g s",
    "git init -q n; git -C n commit -q --allow-empty -m n; git -C n worktree add -q ../s",
    "mkdir s; echo 'gitdir: ../.git/modules/x/refs/heads' > t; cp t s/.git",
    "mkdir s; echo 'gitdir: ../.git/modules/x/REFS/HEADS' > t; cp t s/.git",
    "mkdir s; ln -s $TMPDIR l; echo 'gitdir: ../l/.git/modules/x' > t; cp t s/.git",
])
def test_a_git_file_must_lead_to_a_guarded_place(repo, line):
    assert str(repo.path("s/.git")) in [each["target"] for each in repo.run(line).denials]
    assert not repo.exists("s/.git")


def test_hooks_cannot_be_laid_out_before_the_checkout_that_obeys_them(repo):
    repo.host("git config core.hooksPath .hooks; git worktree add -q --detach ~/other")
    point = "echo gitdir: $PWD/.git/worktrees/other > t; cp t"
    repo.ok(f"mkdir -p bad/.hooks good; touch bad/.hooks/pre-commit; {point} bad/.git;"
            f"{point} good/.git; ! mkdir good/.hooks")
    assert not repo.exists("bad/.git") and repo.exists("good/.git")


@pytest.mark.parametrize("spoil", ["touch r/hooks/update", "git -C r config core.hooksPath h",
                                   "rm -r r/hooks; ln -s ../h r/hooks", "echo .. > r/commondir"])
def test_a_local_remote_must_be_clean_and_stays_so(w, spoil):
    result = w.refused(f"git init -q; git init -q --bare r; {spoil}; git remote add o r",
                       by="write .*/.git/config")
    assert "a push would obey" in result.denials[0]["rule"] and w.host("git remote") == ""
    w.host("rm -r r")
    w.refused(f"set -e; git init -q --bare r; git remote add o r; {spoil}",
              by="write .*/r/")
    assert w.host("git remote") == "o\n"


def test_a_new_repository_in_a_subdirectory_project_has_its_remotes_checked(repo):
    repo.path("pkg").mkdir()
    result = repo.refused("git init -q; git init -q --bare r; git remote add clean r;"
                          "touch r/hooks/update; git init -q --bare s; touch s/hooks/update;"
                          "git remote add spoilt s", cwd=repo.path("pkg"))
    assert len(result.denials) == 2 and repo.host("git -C pkg remote") == "clean\n"
    assert not repo.exists("pkg/r/hooks/update")


def test_no_git_directory_can_be_made_among_a_submodules_refs(repo):
    repo.ok("mkdir -p .git/modules/x/refs/heads/hooks && touch .git/modules/x/refs/heads/config")
    repo.refused("cd .git/modules/x/refs/heads; mkdir objects || ln -s x objects || : >commondir")
    assert repo.host("ls .git/modules/x/refs/heads") == "config\nhooks\n"


def test_the_users_keys_and_hooks_cannot_be_removed(repo):
    repo.host("git init -q n; git -C n config core.hooksPath h; touch n/.git/hooks/pre-push")
    repo.refused("rm -rf n .git", by="write .*/n/.git/config")
    assert all(map(repo.exists, ("n/.git/config", "n/.git/hooks/pre-push", ".git/config")))


def test_configuration_cannot_be_hidden_from_the_next_command(repo):
    repo.host("git init -q a/b/n; git -C a/b/n config core.hooksPath h; mkdir a/b/n/h")
    shut = "02000000" + "".join(f"{tag}000000ffffffff" for tag in ("01", "04", "20"))
    for line in ("chmod 0 .git", "chmod 0 .git/config", "chmod 0 a/b/n/.git", "chmod 0 a",
                 python(f"os.setxattr('.git', 'system.posix_acl_access', bytes.fromhex('{shut}'))"),
                 "mkdir -p s/t; cd s/t; chmod 0 ..; mv ~/proj/a/b/n ."):
        repo.refused(line, by=r"write /home/u/proj/(\.git|a)\b")
    repo.ok("set -e; chmod 700 .git a s; cd s/t; chmod 0 ..; mkdir d; mv d e; chmod 700 ..")
    assert repo.exists("a/b/n/h") and repo.exists("s/t/e")


def test_hooks_that_a_hidden_configuration_names_are_protected(repo):
    repo.host("git config --global core.hooksPath .hooks; git config include.path ../shared.inc")
    repo.sandbox(filesystem={"denyRead": ["~/.gitconfig", str(repo.path(".git/config"))]})
    for line in ("mkdir .hooks && touch .hooks/pre-commit", "touch shared.inc"):
        repo.refused(line)
    repo.ok("touch other")


def test_the_project_cannot_become_a_bare_repository(w):
    w.refused("git init -q --bare .", by="write .*/(HEAD|config)")  # its version decides which
    w.refused("echo ref: refs/heads/main > HEAD", by="write .*/HEAD")
    w.run("git init -q --bare b; mv b/* .; cp -r b/. .; ln -s b/HEAD b/objects b/refs .")
    assert not any(map(w.exists, ("HEAD", "config")))
    assert w.execute(["git", "rev-parse", "--git-dir"]).returncode != 0
    w.ok("mkdir config && git init -q --bare deeper.git")
