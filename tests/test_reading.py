"""read and search."""

import io
import os
import re
import shutil

import pytest
from PIL import Image
from support.server import Refusal, use

pytestmark = pytest.mark.usefixtures("machine")


def picture(size=(40, 30), form="PNG"):
    out = io.BytesIO()
    Image.effect_noise(size, 60).save(out, form)
    return out.getvalue()


def pdf(*pages):
    """A small PDF with one line of text on each page."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    objects.append("<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>")
    for n, text in enumerate(pages):
        content = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents {5 + 2 * n} 0 R/Resources<</Font<</F 3 0 R>>>>>>"
        )
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    return f"{body}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def test_following_the_pages_reads_every_line_once(user):
    user.put("long.txt", "".join(f"line {n} {'.' * (n % 50)}\n" for n in range(1, 3001)))

    def next_page(request):
        more = re.search(r"offset=(\d+)", request["messages"][-1]["content"])
        return use("read", path="long.txt", offset=int(more[1])) if more else "Done."

    model = user.model(use("read", path="long.txt"), next_page)
    user.run()
    assert re.findall(r"(?m)^(\d+)\tline \1 ", "\n".join(model.results())) == [str(n) for n in range(1, 3001)]
    assert max(map(len, model.results())) < 31_000


def test_odd_files_get_a_useful_answer(user):
    user.put("empty", "")
    user.put("binary", bytes(range(256)))
    user.put("wide", "a" * 5000 + "END")
    user.put("huge", b"row\n" * 6_000_000)
    os.mkfifo(user.project / "pipe")
    calls = [use("read", path=name) for name in ("empty", "binary", "wide", "pipe", "/dev/zero", ".")]
    calls += [use("read", path="wide", limit=1), use("read", path="calc.py", offset=9)]
    results = user.results_of([*calls, use("read", path="huge", offset=5_999_999)])
    wanted = ["Empty", "binary file", "line cut", "not an ordinary", "not an ordinary", ".git/\n", "END", "(2 lines)"]
    assert [words in result for words, result in zip(wanted, results, strict=False)] == [True] * 8
    assert results[-1] == "5999999\trow\n6000000\trow"


def test_pictures_reach_the_model_scaled_and_by_their_real_type(user):
    user.put("wide.png", picture((9000, 90)))
    user.put("misnamed.png", picture(form="JPEG"))
    model = user.model([use("read", path="wide.png"), use("read", path="misnamed.png")], "Seen.")
    user.run()
    urls = [part["image_url"]["url"] for part in model.requests[-1]["messages"][-1]["content"]]
    assert [url.partition(";")[0] for url in urls] == ["data:image/png", "data:image/jpeg"]
    assert "9000x90, shown at 1568x16" in model.results()[0]
    assert user.journal().stat().st_size < 20_000


@pytest.mark.parametrize("data", [picture()[:200], b"\x89PNG\r\n\x1a\nrubbish", b"%PDF-1.4 rubbish"])
def test_a_damaged_document_is_an_error_for_the_model(user, data):
    user.put("file", data)
    assert re.match("Error: This (picture|PDF) cannot be", user.results_of(use("read", path="file"))[0])


def test_a_picture_that_the_provider_rejects_does_not_spoil_the_session(user):
    user.put("a.png", picture())

    def blind(request):
        return (
            Refusal(400, {"error": {"message": "content must be a string"}}) if "image_url" in str(request) else "Fine."
        )

    model = user.model(use("read", path="a.png"), blind)
    assert (user.run()["answer"], user.run("--continue")["answer"], len(model.requests)) == ("Fine.", "Fine.", 4)
    assert "left out" in model.results()[0]


def test_pdf_is_read_by_pages(user):
    user.put("a.pdf", pdf("First page", "Second page", "Third page"))
    whole, part = user.results_of(use("read", path="a.pdf"), use("read", path="a.pdf", offset=2, limit=1))
    assert all(words in whole for words in ("First page", "Third page"))
    assert part == "[Page 2]\nSecond page\n[Pages 2-2 of 3. Go on with offset=3.]"


@pytest.fixture(params=["plain", pytest.param("ripgrep", marks=pytest.mark.peer)])
def search(request, user):
    user.env["PATH"] = str(user.programs)
    if request.param == "ripgrep":
        (user.programs / "rg").symlink_to(shutil.which("rg") or pytest.skip("needs ripgrep"))
    return lambda **arguments: user.results_of(use("search", **arguments))[0]


def test_a_senseless_line_in_an_ignore_file_costs_no_other(user, search):
    user.put(".gitignore", "[z-a]\n[\\w-.]*.tmp\nend\\\ntest_*\n")
    user.put("test_new.py", "add")
    found = search(pattern="add")
    assert ("def add" in found, "test_new.py" in found) == (True, False)


def test_search_honours_ignore_files(user, search):
    user.put(".gitignore", "build/\r\n*.log\r\n!keep.log\r\n")
    user.put("src/.gitignore", "/made.py\n")
    user.put(".git/info/exclude", "mine.txt\n")
    for name in ("build/a.py", "src/a.log", "src/keep.log", "src/made.py", "src/deep/made.py", ".hidden", "mine.txt"):
        user.put(name, "needle\n")
    assert search(pattern="needle").split("\n")[::2] == [".hidden", "src/deep/made.py", "src/keep.log"]
    assert search(path="src", glob="*.{py,log}") == "src/deep/made.py\nsrc/keep.log"
    assert search(pattern="needle", path="build/a.py") == "build/a.py\n1\tneedle"
    if not user.phone:  # Only git can tell what is tracked all the same, and a phone has none.
        user.git("add", "-f", "src/a.log")
        assert search(glob="a.*") == "src/a.log"
    shutil.rmtree(user.project / ".git")
    assert "build" not in search()


def test_search_patterns(user, search):
    user.put("a.txt", "--Flag\r\n" + "x" * 9000 + " far " + "y" * 9000 + "\n")
    user.put("b.bin", b"\0--Flag\n")
    assert search(pattern="(?i)--flag$") == "a.txt\n1\t--Flag"
    assert search(pattern=r"(?<=def )add") == "calc.py\n1\tdef add(a, b):"
    assert re.fullmatch(r"a.txt\n2\t…x{1,200} far y{1,200}…", search(pattern="far"))
    assert "not a valid regex" in search(pattern="add(")
    assert search(pattern="absent", glob="*.py") == "[No matches in 2 files.]"


def test_search_is_bounded_and_says_so(user, search):
    user.put("many.txt", "hit\n" * 300_000)
    result = search(pattern="hit")
    assert (result.count("\thit"), "there are more" in result) == (200, True)


def test_search_passes_over_secrets_and_links(user, search):
    home = user.project / ".home" if user.phone else user.home
    for path in (user.data / "note", home / ".ssh/deploy", home / "app/.env", home / "app/plain"):
        user.put(path, "token-value\n")
    (user.project / "link").symlink_to(user.data / "note")
    assert search(pattern="token", path="~").count("token-value") == 1
    assert "token-value" not in search(pattern="token")
    assert ".talos" not in search(path="~")
