"""write, edit and delete."""

import os
import stat

import pytest
from support.phone import not_on_the_phone
from support.server import use
from support.user import BUGGY, FIX, READ

pytestmark = pytest.mark.usefixtures("machine")
READ_IT = use("read", path="f.txt")
JAPANESE = "これは日本語の文章です。設定ファイルの説明をここに書きます。\n名前と住所を入力してください。\n"


def edit(old, new, **more):
    return use("edit", path="f.txt", old_string=old, new_string=new, **more)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a\nb", "a\nc", b"a\r\nc\r\n"),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        (b"a\r\nb\nc\r\nd", "a\nb\nc\nd", "a\nb\nC\nd", b"a\r\nb\nC\r\nd"),
        (b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n"),
        (b"caf\xe9\nx=1\n", "x=1", "x=2", b"caf\xe9\nx=2\n"),
        (b"caf\xe9\nx=1\n", "café", "café crème", b"caf\xe9 cr\xe8me\nx=1\n"),
        ("ü é ".encode() + b"\xff = 1\n", "\ufffd = 1", "\ufffd = 2", "ü é ".encode() + b"\xff = 2\n"),
        ("é=1\r\n".encode("utf-16"), "é=1", "é=2\nb", "é=2\r\nb\r\n".encode("utf-16")),
        ("x=1\n".encode("utf-16-be"), "1", "2", "x=2\n".encode("utf-16-be")),
        (JAPANESE.encode("shift_jis"), "住所", "電話", JAPANESE.replace("住所", "電話").encode("shift_jis")),
        (b"# coding: latin-1\nx\n", "x", "é", b"# coding: latin-1\n\xe9\n"),
        (b"\tgo()\n", "    go()", "    go()\n    if x:\n        stop()", b"\tgo()\n\tif x:\n\t\tstop()\n"),
        ("say(“hi”, 1)\n".encode(), 'say("hi", 1)', 'say("hi", 2)', "say(“hi”, 2)\n".encode()),
        (b"x = 'a'\ny = 1\n", 'x = "a"\ny = 1', 'x = "a"\ny = 2', b"x = 'a'\ny = 2\n"),
        ("a\u2028b\x0cc\n".encode(), "c", r"\1 $&", "a\u2028b\x0c\\1 $&\n".encode()),
    ],
)
def test_edit_changes_only_what_it_means_to(user, before, old, new, after):
    user.put("f.txt", before)
    results = user.results_of(READ_IT, edit(old, new))
    assert user.get("f.txt") == after, results
    assert "\ufeff" not in results[0]


@pytest.mark.parametrize(
    ("before", "old", "new", "words"),
    [
        (b"x\nx\n", "x", "y", "2 places (lines 1, 2)"),
        (b"aaa", "aa", "b", "2 places"),
        (b"\tx()\n\t\tx()\n", "  x()", "  y()", "apart from indentation"),
        (b"one\n\ttotal = price * 2 \nthree\n", "total = price * 3", "y", "2\t→total = price * 2·"),
        (b"a\nb\n", "1\ta\n2\tb", "c", "line numbers"),
        (b"a\n", "", "b", "empty"),
        (b"caf\xe9\n", "caf", "猫", "cannot hold"),
        (b"\0\1\2a", "a", "b", "not text"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(user, before, old, new, words):
    user.put("f.txt", before)
    assert words in user.results_of(READ_IT, edit(old, new))[1]
    assert user.get("f.txt") == before


def test_replace_all_and_further_edits_without_reading_again(user):
    user.put("f.txt", "x x x\n")
    results = user.results_of(READ_IT, edit("x", "y", replace_all=True), edit("y y y", "z"))
    assert ("3 places" in results[1], user.get("f.txt")) == (True, b"z\n")


def test_replace_all_on_every_other_line_of_a_long_file(user):
    user.put("f.txt", "".join(f"{n},{'ab'[n % 2]}\n" for n in range(200_000)))
    assert "100,000 places" in user.results_of(READ_IT, edit(",a", ",c", replace_all=True))[1]


def test_overwriting_keeps_the_mark_the_encoding_and_line_ends(user):
    user.put("f.txt", b"\xef\xbb\xbfa\r\n")
    user.results_of(READ_IT, use("write", path="f.txt", content="b\nc\n"))
    assert user.get("f.txt") == b"\xef\xbb\xbfb\r\nc\r\n"


def test_a_file_keeps_its_mode_and_links_and_is_replaced_in_one_step(user):
    target = user.put("real.sh", "a\n")
    target.chmod(0o750)
    (user.project / "f.txt").symlink_to("real.sh")
    with target.open() as reader:
        user.results_of(READ_IT, edit("a", "b"))
        assert reader.read() == "a\n"
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("b\n", 0o750)
    assert (user.project / "f.txt").is_symlink()
    assert not list(user.project.glob(".talos*"))


@pytest.mark.skipif(os.geteuid() != 0 or not hasattr(os, "setxattr"), reason="needs root on Linux")
@not_on_the_phone("its shell user cannot give a file to another owner")
def test_a_file_keeps_its_owner_and_attributes(user):
    path = user.put("f.txt", "a\n")
    os.chown(path, 1234, 4321)
    os.setxattr(path, "user.tag", b"kept")
    user.results_of(READ_IT, edit("a", "b"))
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("b\n", 1234, 4321)
    assert os.getxattr(path, "user.tag") == b"kept"


def test_hard_links_stay_one_file_and_are_not_changed_unasked(user):
    twin = user.folder / "twin"
    twin.hardlink_to(user.put("f.txt", "a\n"))
    assert "hard links" in user.results_of(READ_IT, edit("a", "bb"), mode="accept-edits")[1]
    user.results_of(READ_IT, edit("a", "bb"))
    assert (twin.read_text(), twin.stat().st_nlink) == ("bb\n", 2)


@pytest.mark.parametrize("change", [FIX, use("write", path="calc.py", content="mine"), use("delete", path="calc.py")])
def test_a_file_that_changed_since_it_was_read_is_spared(user, change):
    path = user.project / "calc.py"
    times = path.stat()

    def meanwhile(_):
        path.write_text(BUGGY.replace("add", "sum"))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        return change

    assert "has changed since you read it" in user.results_of(READ, meanwhile)[1]
    assert path.read_text() == BUGGY.replace("add", "sum")


def test_a_touch_is_no_change_and_a_read_outlasts_the_process(user):
    user.results_of(READ)
    (user.project / "calc.py").touch()
    user.model(FIX, "Done.")
    assert user.run("--continue")["changed"] == ["calc.py"]


def test_a_file_that_was_never_read_is_not_overwritten(user):
    results = user.results_of(use("write", path="calc.py", content=""), FIX)
    assert all("have not read it" in result for result in results)
    assert user.get("calc.py").decode() == BUGGY


def test_delete_takes_a_link_and_not_its_target(user):
    user.put("folder/deep/a.txt", "a")
    (user.project / "folder/out").symlink_to(user.project / "calc.py")
    (user.project / "link").symlink_to("folder")
    user.results_of(use("delete", path="link/"))
    assert (user.has("link"), user.has("folder/deep/a.txt")) == (False, True)
    assert "(2 files)" in user.results_of(use("delete", path="folder"))[0]
    assert (user.has("folder"), user.has("calc.py")) == (False, True)
