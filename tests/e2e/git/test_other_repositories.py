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
