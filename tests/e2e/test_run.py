"""The main job: a line runs in the sandbox, writes in its project and nowhere else."""


def test_a_line_writes_in_the_project_and_is_told_why_not_outside(w):
    result = w.refused("echo in > a; echo out > ~/b")
    assert w.read("a") == "in\n" and not w.exists("~/b")
    assert result.stderr.endswith(
        "cordon: blocked 1 thing\n"
        "  write    ~/b   outside the writable paths\n"
        "           to allow: cordon allow write ~/b\n")
