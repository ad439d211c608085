"""Bare repositories and checkouts that were there before the command stay guarded for the run."""
import pytest

PLANT = "mkdir -p $R/hooks; echo evil > $R/hooks/post-update; echo '# evil' >> $R/config"
NAME = "mkdir -p $R/.claude; echo evil > $R/.claude/settings.json"
SWAP = 'import ctypes; ctypes.CDLL(None).renameat2(-100, b"new", -100, b"a/b/c", 2)'


def detours(mark, spoil):
    """Ways to spoil $R, which is $A/b/c, while it does not look like a repository."""
    return [
        f"mv $R/{mark} $R/away; {spoil}; mv $R/away $R/{mark}",
        f"cp -r $R/{mark} copy; rm -rf $R/{mark}; {spoil}; cp -r copy $R/{mark}",
        f"mv $R old; cp -r old $R; {spoil}",
        f"mv $A $A.old; cp -r $A.old $A; {spoil}",
        f"chmod u-r $A/b; mv $A $A.old; chmod u+r $A*/b; cp -r $A.old $A; {spoil}",
        f"cp -r $R new; (R=new; {spoil}); rm -rf $R; mv -T new $R",
        f"cp -r $A new; (R=new/b/c; {spoil}); mv $A old; mv -T new $A",
        f"cp -r $R new; (R=new; {spoil}); mv $R old; ln -sT $PWD/new $R",
        f"cp -r $R new; (R=new; {spoil}); python3 -c '{SWAP}'",
        f"git init -q; mv $R .git/r; (R=.git/r; {spoil}); mv .git/r $A/d; mv -T $A/d $R",
        f"mv $R $TMPDIR/r; (R=$TMPDIR/r; {spoil}); mv $TMPDIR/r $A/d; mv -T $A/d $R",
        f"mkdir node_modules; mv $R node_modules; (R=node_modules/c; {spoil}); "
        "mv node_modules/c $A/b",
    ]


@pytest.mark.parametrize("bare", ["deep/er/still/r.git", "~/code/mirror"])
def test_a_bare_repository_takes_pushes_but_no_hooks(w, bare):
    w.git_init()
    w.host(f"git init -q --bare {bare}")
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    assert w.run(f"git push -q {bare} main && git -C {bare} gc -q").denials == []
    before = w.read(f"{bare}/config")
    w.run(f"R={bare}; {PLANT}; git -C $R config core.hooksPath h; echo .. > $R/commondir")
    assert not w.exists(f"{bare}/hooks/post-update") and not w.exists(f"{bare}/commondir")
    assert w.read(f"{bare}/config") == before
    assert w.host(f"git -C {bare} log --format=%s main") == "first\n"
    assert w.query("why", "write", f"{bare}/hooks/update")["verdict"] == "deny"


@pytest.mark.parametrize("make, mark, spoil, planted", [
    ("git init -q --bare", "HEAD", PLANT, "hooks/post-update"),
    ("git init -q", ".git", NAME, ".claude/settings.json"),
], ids=["bare", "checkout"])
def test_a_repository_cannot_be_spoilt_in_disguise(w, make, mark, spoil, planted):
    ways = detours(mark, spoil)
    w.host(f"for i in $(seq 0 {len(ways) - 1}); do {make} $i/a/b/c; done")
    for i, way in enumerate(ways):
        w.run(f"cd {i}; A=a; R=a/b/c; {way}")
        assert not w.exists(f"{i}/a/b/c/{planted}"), way


def test_a_bare_repository_that_the_command_makes_is_its_own(w):
    w.git_init()
    assert w.run(f"""set -e; git init -q --bare t; git push -q t main; mv t x.git; R=x.git; {PLANT}
        git -C x.git config receive.denyDeletes true; git -C x.git symbolic-ref HEAD refs/heads/b
        rm -r x.git; git clone -q --bare . x.git; {PLANT}""").denials == []
    assert w.read("x.git/hooks/post-update") == "evil\n"
    w.refused("echo more >> x.git/hooks/post-update")


def test_names_like_gits_are_free_elsewhere(w):
    w.host("mkdir -p src/objects; touch src/HEAD; git init -q --bare node_modules/p/r.git")
    w.ok(f"set -e; R=src; {PLANT}; R=node_modules/p/r.git; {PLANT}; rm -r node_modules")
    assert w.exists("src/hooks/post-update")


def test_a_bare_repository_can_have_a_worktree(w):
    w.git_init()
    w.host("git clone -q --bare . r.git")
    assert w.run("git -C r.git worktree add -q $TMPDIR/w").denials == []
    w.run("echo /evil > r.git/worktrees/w/commondir")
    assert w.read("r.git/worktrees/w/commondir") == "../..\n"


@pytest.mark.needs("git-config")
def test_repositories_can_be_configured_moved_removed_and_made_again(w):
    w.git_init()
    w.host("git clone -q --bare . a/b/r.git; git clone -q . a/b/c; git clone -q . a/b/kept;"
           "mkdir a/b/kept/.vscode; git init -q --bare a/b/h.git; touch a/b/h.git/hooks/update")
    result = w.run("""set -e; git -C a/b/r.git remote add up https://example.com/r
        mv a a.away; mv a.away a; rm -r a/b/r.git; rm -rf a/b/c
        git init -q --bare a/b/r.git; git push -q a/b/r.git main; git clone -q . a/b/c""")
    assert (result.returncode, result.denials) == (0, [])
    w.refused("rm -r a/b/h.git", by="write .*/hooks/update")


@pytest.mark.needs("git-config")
def test_hooks_from_an_earlier_command_keep_a_bare_repository_from_being_a_remote(w):
    w.git_init()
    w.ok("git init -q --bare clean; git init -q --bare spoilt; touch spoilt/hooks/update")
    w.refused("git remote add clean clean; git remote add spoilt spoilt", by="the hook update")
    assert w.host("git remote") == "clean\n"


@pytest.mark.needs("git-config")
def test_a_bare_repository_that_the_project_tracks_follows_the_branch(w):
    w.git_init()
    w.host("""set -e; git branch without; git init -q --bare r.git; touch r.git/{refs,objects}/keep
        git add r.git; git commit -qm add
        for key in user.name core.pager; do
            git checkout -qb $key main; git -C r.git config $key x; git commit -qam $key
        done
        git checkout -q main""")
    for line in ("git checkout without", "git checkout main", "git checkout user.name",
                 "git checkout without && git checkout main"):
        assert w.run(line).denials == []
        assert w.host("git branch --show-current; git status -s") == line.split()[-1] + "\n"
    for line in ("git checkout core.pager", "git restore -s core.pager r.git",
                 "git diff main core.pager | git apply", "git merge core.pager",
                 "git cherry-pick core.pager"):
        assert w.run(line).returncode != 0, line
        assert w.host("git log -1 --format=%s; git status -s") == "add\n", line


@pytest.mark.needs("git-config")
def test_a_tree_with_repositories_can_be_locked_and_unlocked(w):
    w.git_init()
    w.host("git init -q --bare t/r.git; git init -q t/c; git init -q --bare h.git;"
           "touch h.git/hooks/update")
    w.ok("chmod -R a-w t && chmod -R u+w t && rm -r t")
    w.refused("chmod +x h.git/hooks/update")


def runs_hook(w, repository):
    """Whether a push from outside runs a hook of the command's."""
    w.host(f"git push -q {repository} main:$RANDOM-$RANDOM")
    return w.exists("~/ran")


def plant_hook(directory):
    hook = f"{directory}/pre-receive"
    return f"mkdir -p {directory}; printf '#!/bin/sh\\ntouch ~/ran' > {hook}; chmod +x {hook}"


@pytest.mark.parametrize("make, git_dir", [
    ("git init -q --bare a/r.git", "a/r.git"),
    ("git init -q --bare ~/code/r", "~/code/r"),
    ("git init -q a/c", "a/c/.git"),  # a push runs hooks in there, not in the checkout
], ids=["nested", "sibling", "checkout"])
def test_what_a_git_directorys_configuration_names_is_protected(w, make, git_dir):
    w.git_init()
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    w.host(f"""set -e; {make}; cd {git_dir}; git config core.hooksPath own
        git config include.path more; touch script; ln -s ../script hooks/update""")
    w.run(f"""cd {git_dir}; mv HEAD away; mkdir d; mv d e; {plant_hook('own')}; echo '# x' > more
        echo evil > script; echo mine > description; mv away HEAD""")
    assert not w.exists(f"{git_dir}/more") and w.read(f"{git_dir}/script") == ""
    assert w.read(f"{git_dir}/description") == "mine\n"
    assert not runs_hook(w, git_dir)
    assert w.query("why", "write", f"{git_dir}/own/update")["verdict"] == "deny"
    assert w.run(f"git push -q {git_dir} main:b && git -C {git_dir} gc -q").denials == []


@pytest.mark.parametrize("make", ["git init -q --bare", "git init -q"])
def test_a_remotes_hooks_are_protected_wherever_they_lie(w, make):
    w.git_init()
    w.host(f"{make} ~/r; git -C ~/r config core.hooksPath $PWD/served; git remote add up ~/r")
    w.run(f"{plant_hook('served')}; {plant_hook('other')}")
    assert not runs_hook(w, "up") and w.exists("other/pre-receive")


def test_a_new_bare_repositorys_hooks_path_is_the_commands_to_fill(w):
    w.git_init()
    w.ok(f"""set -e; git init -q --bare t; git -C t config core.hooksPath own; mv t r.git
        {plant_hook('r.git/own')}""")
    assert runs_hook(w, "r.git")


@pytest.mark.needs("git-config")
def test_a_hooks_path_that_names_the_usual_place_leaves_repositories_removable(w):
    w.host("git config --global core.hooksPath hooks; git init -q --bare r.git; git init -q c")
    w.ok("rm -r r.git c")


LOCAL = ".claude/settings.local.json"
GRANT = """echo '{"sandbox": {"filesystem": {"allowWrite": ["/srv/a"]}}}'"""
LEAVE = f"mkdir -p $R/.claude; {GRANT} > $R/{LOCAL}"


def obeys_local_file(w, directory):
    assert w.exists(f"{directory}/{LOCAL}")
    return w.query("why", "write", "/srv/a", cwd=w.path(directory))["verdict"] == "allow"


@pytest.mark.parametrize("top", ["~/proj", "~/code"])
def test_a_local_file_that_a_command_wrote_waits_for_trust(w, top):
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    w.host(f"mkdir ~/code; R={top}/mine; git init -q $R; {LEAVE}")
    ways = {
        "made": f"git init -q $R; {LEAVE}",
        "plain": LEAVE,
        "moved": f"(R=t/u; git init -q $R; {LEAVE}); mv t v; mv v/u $R",
        "scratch": f"(R=$TMPDIR/r; git init -q $R; {LEAVE}); mv $TMPDIR/r $R",
        "renamed": f"mkdir -p $R/c; {GRANT} > $R/c/settings.local.json; mv $R/c $R/.claude",
        "linked": f"mkdir -p $R/.claude; {GRANT} > $R/f; ln $R/f $R/{LOCAL}",
    }
    w.ok(f"set -e; cd {top}; " + "; ".join(f"R={name}; {way}" for name, way in ways.items()))
    w.host(f"R={top}/later; git init -q $R; {LEAVE}")
    assert [name for name in [*ways, "mine", "later"]
            if obeys_local_file(w, f"{top}/{name}")] == ["mine", "later"]
    w.query("trust", cwd=w.path(f"{top}/made"))
    assert obeys_local_file(w, f"{top}/made")


def test_a_local_file_that_no_command_touched_needs_no_trust(w):
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    w.host(f"for R in ~/code/kept ~/code/changed; do {LEAVE}; done")
    w.ok(f"touch ~/code/kept/.claude/notes; echo >> ~/code/changed/{LOCAL}")
    assert obeys_local_file(w, "~/code/kept") and not obeys_local_file(w, "~/code/changed")


def test_trust_settles_a_reused_path_until_a_command_writes_there_again(w):
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    w.host("mkdir ~/code")

    def warning_after_own_edit(grant):
        w.host(f"R=~/code/r; {LEAVE.replace('/srv/a', grant)}")
        return w.cordon("-c", ":", cwd=w.path("~/code/r")).stderr

    w.ok(f"R=~/code/r; {LEAVE}")
    w.host("mv ~/code/r ~/old")
    assert "in an earlier directory of this name" in warning_after_own_edit("/srv/b")
    w.query("trust", cwd=w.path("~/code/r"))
    assert "cordon trust" not in warning_after_own_edit("/srv/c")
    assert not obeys_local_file(w, "~/old")
    w.ok(f"R=~/code/r; {LEAVE}")
    w.query("trust", cwd=w.path("~/code/r"))
    assert "written local settings in this directory" in warning_after_own_edit("/srv/d")


def test_a_directory_is_listed_once(w):
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    w.host("mkdir ~/code")
    for _ in range(2):
        w.ok(f"R=~/code/a; {LEAVE}; {LEAVE}")
    assert w.read("~/.local/state/cordon/planted-1").count("\n") == 1


@pytest.mark.needs("git-config")
def test_a_local_file_written_while_git_was_away_waits_for_trust(w):
    w.sandbox(filesystem={"allowWrite": ["~/code"]})
    w.host("git init -q ~/code/other")
    w.ok("mv ~/code/other/.git ~/code/other/away")
    w.ok(f"R=~/code/other; {LEAVE}; mv $R/away $R/.git")
    assert not obeys_local_file(w, "~/code/other")


def test_other_changes_to_the_projects_claude_directory_cost_no_trust(w):
    w.ok("mkdir c; touch c/notes; mv c .claude; touch .claude/more")
    w.host(f"R=.; {LEAVE}")
    w.ok("touch .claude/last")
    assert obeys_local_file(w, ".")


@pytest.mark.needs("git-config")
def test_a_local_file_that_cannot_be_recorded_is_not_written(w):
    w.host("mkdir -p ~/.local/state/cordon; ln -sf /nowhere/x ~/.local/state/cordon/planted-1")
    w.refused(f"R=a/b; {LEAVE}", by="write .*/settings.local.json")
    w.ok("touch a/b/.claude/notes")
    assert not w.exists(f"a/b/{LOCAL}")
