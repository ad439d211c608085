"""`cordon undo` and what a file has besides its bytes: attributes, ACLs and holes."""
import os
import struct

import pytest
from undoing import changes, goes_back_and_forth, marked, own_disk, undo

pytestmark = pytest.mark.needs("undo")
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


def acl(owner):
    """The mask, which the mode shows as the group's part, allows more than the group has."""
    nobody = 0xFFFFFFFF
    entries = (1, owner, nobody), (2, 6, os.getuid()), (4, 0, nobody), (16, 6, nobody), \
        (32, 0, nobody)
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def give(path, attributes):
    try:
        for name, value in attributes.items():
            os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"this filesystem takes no attributes: {error}")


@pytest.fixture
def labelled(w):
    give(w.write("dir/notes", "old"), {"user.origin": b"a\0 b", "user.empty": b"", ACCESS: acl(6)})
    give(w.write("fixed", "old"), {"user.origin": b"scanner", ACCESS: acl(4)})
    give(w.path("dir"), {"user.origin": b"archive", ACCESS: acl(7), DEFAULT: acl(7)})
    return w


@pytest.mark.parametrize("line", ["echo new > dir/notes; rm dir/notes", "rm -r dir",
                                  "rm -r dir; mkdir dir", "mv dir fixed $TMPDIR"])
def test_what_is_made_again_has_its_attributes_and_its_mode(labelled, line):
    goes_back_and_forth(labelled, line)


@pytest.mark.parametrize("change", ["setxattr('dir', 'user.origin', b'new')",
                                    "removexattr('dir/notes', 'user.origin')",
                                    f"removexattr('fixed', '{ACCESS}')"])
def test_a_change_to_attributes_is_taken_back(labelled, change):
    goes_back_and_forth(labelled, f'python3 -BSc "import os; os.{change}"')


def test_what_is_made_again_inherits_no_acl(w):
    w.write("shared/private/notes", "old")
    w.write("shared/notes", "old")
    give(w.path("shared"), {DEFAULT: acl(7)})
    goes_back_and_forth(w, "echo new | tee shared/notes shared/private/notes; rm -r shared/*")


def test_attributes_given_to_a_directory_that_was_made_again_are_a_conflict(labelled):
    labelled.ok("rm -r dir; mkdir dir")
    give(labelled.path("dir"), {"user.mine": b"1"})
    assert marked(labelled, undo(labelled, status=1), "conflict") == ["dir"]


def test_a_time_that_was_given_to_a_directory_is_redone(w):
    w.host("mkdir dir")
    goes_back_and_forth(w, "touch -d 2001-01-01 dir")


def test_holes_take_no_room_in_the_store_nor_when_they_are_back(w):
    w.host("echo a > image; truncate -s 20M image; echo b >> image; truncate -s 40M image; "
           "cp image ../image")
    w.ok("head -c 99999 /dev/urandom > image")
    assert w.query("clean")["undo"]["bytes"] < 1 << 20
    undo(w)
    w.host("cmp image ../image")
    assert w.path("image").stat().st_blocks < 100


def test_a_vast_hole_that_an_undo_keeps_costs_no_other_run_its_place(w):
    w.write("image", "old")
    with own_disk(w.path("~/.local"), "64m"):
        first = w.run("touch other").report["id"]
        w.ok("truncate -s 100G image")
        undo(w)
        w.ok("touch later")
        assert w.read("image") == "old" and changes(w, first) == {"other": "created"}
