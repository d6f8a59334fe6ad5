"""The window's Cloud page, against the real `talos gui` and the real `talos-cloud`. The tests play the runner."""

import io
import subprocess
import sys
import tarfile

import pytest
import test_window
from playwright.sync_api import expect
from support.chat import Chat
from support.cluster import Cluster
from support.server import use
from support.user import eventually
from support.window import Window
from test_window import click, say, scan

browser, page = test_window.browser, test_window.page
PATH = "/api/settings/cloud"
MARKUP = "<img src=x onerror=alert(1)> [a](https://example.test)"


@pytest.fixture
def database_url():
    return ""


def signed_in(cloud, user, **how):
    cluster = Cluster(cloud, **how)
    (person := cloud.add()).uses(user)
    return cluster, person


def visit(page, user):
    page.goto(Window(user).address + "#/settings/cloud")


def listed(person):
    return person.get("/v1/workloads").json()["data"]


def uploaded(runner):
    with tarfile.open(fileobj=io.BytesIO(runner.http.get("/upload").content)) as archive:
        return {one.name: archive.extractfile(one).read() for one in archive}


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def close(page):
    press(page.get_by_role("dialog"), "Close")
    expect(page.get_by_role("dialog")).to_have_count(0)


def patch_of_every_kind(user):
    user.put("calc.py", user.get("calc.py").replace(b"a - b", b"a + b"))
    user.put("new file.txt", b"caf\xe9\r\n")
    user.put("logo.bin", b"\0\1\2")
    user.git("add", "-A")
    words = ["git", "diff", "--cached", "--binary"]
    return subprocess.run(words, cwd=user.project, env=user.env, capture_output=True, check=True).stdout


def test_the_window_loads_no_client_until_the_page_asks(user):
    script = "import sys, talos._window.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], env=user.env, capture_output=True, text=True).stdout.split()
    assert "talos._window.settings.cloud" in loaded
    assert not {"talos._tools.cloud.client", "talos._gateways.hosted", "talos._protocol.hosting"} & set(loaded)


def test_an_offer_is_sent_once_outlasts_a_refusal_and_says_what_it_replaces(cloud, user):
    _, person = signed_in(cloud, user, more="running = 1")
    window = Window(user)

    def offer(**wish):
        return window.call("POST", f"{PATH}/offers", {"kind": "service", "text": "true"} | wish)

    def send(made):
        return window.call("POST", f"{PATH}/offers/{made['id']}")

    assert "that you send to the cloud" in str(window.call("GET", "/api/settings/privacy")[1]["sent"])
    assert "no folder" in offer(folder="missing")[1]["error"]
    assert "needs a command" in offer(text=" ")[1]["error"]
    first, other = offer(name="bot")[1], offer(kind="task", repository="someone/thing")[1]
    assert (first["replaces"], listed(person)) == (False, [])
    assert "Clones https://github.com/someone/thing, and uploads nothing" in other["inputs"]
    assert (send(first)[0], "sent already" in send(first)[1]["error"]) == (200, True)
    assert offer(name="bot")[1]["replaces"]
    assert "Stop one" in send(other)[1]["error"]
    assert window.call("POST", f"{PATH}/stop?id=bot")[0] == 200
    assert (send(other)[0], [one["kind"] for one in listed(person)]) == (200, ["task", "service"])


@pytest.mark.peer
def test_no_server_one_without_cloud_and_one_that_is_down(cloud, user, page):
    user.model()
    visit(page, user)
    main = page.get_by_role("main")
    expect(main).to_contain_text("talos login ADDRESS")
    scan(page)
    replica = cloud.start()
    cloud.add().uses(user)
    expect(main.get_by_role("alert")).to_contain_text("This server runs no tasks, services or apps")
    expect(main).to_contain_text("$5.00 of credit")
    expect(main).to_contain_text("Pro plan")
    expect(main.get_by_role("link", name="Usage page")).to_have_attribute("href", f"{cloud.url}/")
    expect(main.get_by_role("button", name="Start one")).to_have_count(0)
    replica.kill()
    expect(main.get_by_role("alert")).to_contain_text("127.0.0.1")


@pytest.mark.peer
def test_a_task_from_the_form_to_its_patch(cloud, user, page):
    cluster, person = signed_in(cloud, user)
    user.put(".netrc", "machine example.test password made-up")
    visit(page, user)
    click(page, "Start one")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Prompt").fill("Mend add.")
    scan(page)
    press(dialog, "Review")
    expect(dialog).to_contain_text("calc.py, test_calc.py")
    press(dialog, "Back")
    expect(dialog.get_by_role("textbox", name="Prompt")).to_have_value("Mend add.")
    dialog.get_by_label("Name", exact=True).fill("Sums")
    press(dialog, "Review")
    for words in ("Name: Sums", "lead outside: .netrc", "Bypass mode", "It costs $0.008 an hour at 1,024 MB"):
        expect(dialog).to_contain_text(words)
    scan(page)
    assert listed(person) == []
    shown = {name: user.get(name) for name in ("calc.py", "test_calc.py")}
    patch = patch_of_every_kind(user)
    press(dialog, "Start")
    expect(dialog).to_have_count(0)
    runner = cluster.runner(task := listed(person)[0]["id"])
    assert (uploaded(runner), runner.orders()["wanted"]["prompt"]) == (shown, "Mend add.")

    runner.report(f"\x1b[31mred\x1b[0m {MARKUP}\n")
    row = page.get_by_role("listitem", name="Sums")
    expect(row.locator(".badge")).to_have_text("Running")
    press(row, "Copy the command")
    eventually(lambda: page.evaluate("navigator.clipboard.readText()") == f"talos attach {task}")
    scan(page)
    press(row, "Log")
    log = dialog.locator("pre")
    expect(log).to_contain_text(f"red {MARKUP}")
    runner.report("".join(f"line {number}\n" for number in range(200)))
    expect(log).to_contain_text("line 199")
    assert log.text_content().count(MARKUP) == 1
    eventually(lambda: log.evaluate("box => box.scrollTop") > 0)
    scan(page)
    close(page)

    runner.finish(patch=patch, report=f"Mended. {MARKUP}")
    expect(row.locator(".badge")).to_have_text("Done")
    expect(row).not_to_contain_text("talos attach")
    press(row, "Report")
    expect(dialog).to_contain_text(f"Mended. {MARKUP}")
    expect(dialog.locator("img, a")).to_have_count(0)
    close(page)
    press(row, "Patch")
    expect(dialog.locator(".panel-head code")).to_have_text([".netrc", "calc.py", "logo.bin", "new file.txt"])
    expect(dialog.locator(".removed")).to_contain_text("return a - b")
    expect(dialog).to_contain_text("A binary file")
    scan(page)
    with page.expect_download() as download:
        press(dialog, "Download")
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == (f"{task}.patch", patch)


@pytest.mark.peer
def test_an_app_is_started_stopped_and_deleted_and_only_web_addresses_are_links(cloud, user, page):
    cluster, person = signed_in(cloud, user)
    visit(page, user)
    click(page, "Start one")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox", name="Kind").select_option("app")
    dialog.get_by_role("textbox", name="Command", exact=True).fill("python3 -m http.server $PORT")
    dialog.get_by_label("Name", exact=True).fill("shop")
    press(dialog, "Review")
    expect(dialog).to_contain_text("$0.002 an hour at 256 MB, while it is awake")
    press(dialog, "Start")
    expect(dialog).to_have_count(0)
    (app,) = listed(person)
    cluster.runner(app["id"]).report()
    row = page.get_by_role("listitem", name="shop")
    expect(row.locator(".badge")).to_have_text("Running")
    press(row, "Stop")
    expect(row.locator(".badge")).to_have_text("Stopped")
    cloud.sql(f"UPDATE workloads SET pull_request = 'javascript:alert(1)', note = '{MARKUP}'")
    expect(row).to_contain_text("Pull request: javascript:alert(1)")
    expect(row).to_contain_text(MARKUP)
    expect(row.locator("a, img")).to_have_text([app["address"]])
    scan(page)
    press(row, "Start ($0.002 an hour)")
    cluster.runner(app["id"])
    expect(row.get_by_role("button", name="Stop")).to_be_enabled()
    press(row, "Delete")
    expect(dialog).to_contain_text("its files on the server go with it")
    assert len(listed(person)) == 1
    press(dialog, "Delete")
    expect(page.get_by_role("main")).to_contain_text("You have nothing in the cloud.")
    eventually(lambda: cluster.held == {"pods": {}, "persistentvolumeclaims": {}})


@pytest.mark.peer
def test_the_tools_card_shows_the_files_the_command_and_the_price(cloud, user, page):
    call = use("cloud", action="service", command="python3 calc.py", setup="pip install .", memory_mb=512)
    _, person = signed_in(cloud, user, model=Chat(call, "It is up."))
    for number in range(40):
        user.put(f"part{number:02}.py", "")
    page.goto(Window(user).address)
    say(page, "Keep it running.")
    card = page.locator(".card")
    for words in ("$0.004 an hour at 512 MB", "part39.py, test_calc.py", "Set-up: pip install .", "Command: python3"):
        expect(card).to_contain_text(words)
    assert card.locator("pre").evaluate("box => box.scrollHeight <= box.clientHeight")
    scan(page)
    assert listed(person) == []
    press(card, "Allow once")
    expect(test_window.talk(page)).to_contain_text("It is up.")
    assert len(listed(person)) == 1
