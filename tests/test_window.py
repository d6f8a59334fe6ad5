"""The web app, in real Chromium against the real `talos gui`."""

import contextlib
import io
import re
import shutil
import threading
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support.chat import chunk
from support.crew import Cast
from support.screen import Screen
from support.server import Raw, Server, sh, use
from support.user import FIX, READ, RUN_TESTS, eventually, files_in
from support.window import Window, lengthen

pytestmark = pytest.mark.peer
AXE = Path(__file__).parents[1] / "web/node_modules/axe-core/axe.min.js"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PLAN = use("todo", items=[{"text": "Find the cause", "done": True}, {"text": "Mend it", "done": False}])
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or pytest.skip("needs chromium")
        with contextlib.closing(playwright.chromium.launch(executable_path=program, args=QUIET)) as started:
            yield started


@pytest.fixture
def page(browser):
    with contextlib.closing(browser.new_context(permissions=["clipboard-read", "clipboard-write"])) as context:
        opened, errors = context.new_page(), []
        opened.on("pageerror", lambda error: errors.append(error.stack))
        opened.on("console", lambda line: re.search("Security Policy|Trusted", line.text) and errors.append(line.text))
        yield opened
    assert not errors


def visit(page, user, session=None):
    window = Window(user)
    page.goto(window.address + (f"#/session/{session}" if session else ""))
    return window


def message(page):
    return page.get_by_label("Message", exact=True)


def say(page, text, key="Enter"):
    message(page).fill(text)
    message(page).press(key)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def talk(page):
    return page.get_by_role("region", name="Conversation")


def idle(page):
    """A reply shows before its run ends, and until then what is sent would steer that run."""
    expect(page.get_by_role("button", name="Stop", exact=True)).to_have_count(0)


def scan(page):
    """In both themes, at desktop and phone width."""
    page.evaluate(AXE.read_text() if AXE.exists() else pytest.skip("needs `npm ci` in web/"))
    for scheme, width in (("dark", 390), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
        assert not [(one["id"], one["nodes"]) for one in found if one["impact"] in ("serious", "critical")]
        assert page.evaluate("document.documentElement.scrollWidth") == width


def held(go, first, rest):
    """A reply that stops half way until it is told to go on."""

    def pieces():
        yield chunk(content=first)
        go.wait(60)
        yield from (chunk(content=rest), chunk("stop"), b"data: [DONE]\n\n")

    return Raw(pieces())


def test_a_whole_fix_with_cards_and_its_undo(user, page):
    model = user.model(PLAN, READ, FIX, RUN_TESTS, "Mended **add**.")
    visit(page, user)
    say(page, "Mend it.")
    card = page.locator(".card")
    expect(card.locator(".added")).to_contain_text("return a + b")
    page.keyboard.type("y a")
    expect(message(page)).to_have_value("y a")
    expect(page.get_by_role("navigation")).to_contain_text("Waiting for approval")
    assert b"a - b" in user.get("calc.py")
    click(page, "Plan 1/2")
    page.get_by_label("Add a step").fill("Tell the team")
    page.keyboard.press("Enter")
    page.get_by_role("checkbox", name="Mend it").click()
    expect(page.get_by_role("button", name="Plan 2/3")).to_be_visible()
    scan(page)
    expect(page.get_by_role("button", name="Allow once")).to_be_enabled()
    page.keyboard.press("Control+.")
    expect(card).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card).to_contain_text("python3 -m unittest")
    click(page, "Allow once")
    expect(page.get_by_role("group", name="Report")).to_contain_text("calc.py")
    assert b"a + b" in user.get("calc.py")
    assert "Tell the team" in model.shown()
    click(page, "Read 1 file, made 1 change, ran 1 command +1 −1")
    expect(talk(page)).to_contain_text("Ran 1 test")
    scan(page)
    click(page, "Undo")
    expect(talk(page)).to_contain_text("Undid the changes to calc.py")
    assert b"a - b" in user.get("calc.py")
    assert page.title() == "Mend it. · Talos"


def test_cards_are_deaf_at_first_spell_out_disguises_and_take_words(user, page):
    model = user.model(sh("echo \u202egnp.exe\u200b"), use("ask_user", question="Which?", options=["Red"]), "Fine.")
    visit(page, user)
    page.evaluate("""new MutationObserver((_, observer) => {
        const allow = document.querySelector(".card .primary");
        if (allow) { allow.click(); observer.disconnect(); }
    }).observe(document.body, {childList: true, subtree: true})""")
    say(page, "Go.")
    expect(page.locator(".card .command")).to_have_text("echo \\u202egnp.exe\\u200b")
    expect(page.get_by_role("button", name="Allow once")).to_be_enabled()
    page.get_by_label("Deny, and say why").fill("Not that one")
    page.keyboard.press("Enter")
    click(page, "Red")
    expect(talk(page)).to_contain_text("Fine.")
    assert "Not that one" in model.results()[0]
    assert "Red" in model.results()[1]


def test_a_reload_in_mid_run_keeps_the_reply_and_the_draft(user, page):
    go = threading.Event()
    model = user.model(READ, held(go, "First half,", " second half."), "Steered.", "Followed up.")
    window = visit(page, user)
    say(page, "Look.")
    expect(talk(page)).to_contain_text("First half,")
    say(page, "And later this.", "Alt+Enter")
    expect(page.get_by_role("button", name="1 queued")).to_be_visible()
    say(page, "Mind the tests.")
    expect(talk(page)).to_contain_text("Mind the tests.")
    message(page).fill("Not sent yet")
    page.reload()
    expect(talk(page)).to_contain_text("First half,")
    expect(message(page)).to_have_value("Not sent yet")
    go.set()
    expect(talk(page).locator(".markdown")).to_have_text(["First half, second half.", "Steered.", "Followed up."])
    assert "Mind the tests." in model.shown(2)
    assert "And later" not in model.shown(2)
    message(page).fill("For another day")
    drafts = user.data / "drafts"
    eventually(
        lambda: [data for path, data in files_in(drafts).items() if path.suffix == ".txt"] == [b"For another day"]
    )
    assert visit(page, user, user.journal().stem).port != window.port
    expect(message(page)).to_have_value("For another day")


def test_a_dropped_connection_says_so_and_resumes(user, page):
    go = threading.Event()
    user.model(READ, held(go, "One,", " two."), "Three.")
    page.add_init_script("""window.WebSocket = class extends WebSocket {
        constructor(url) { super(window.down ? url.replace("/link", "/nowhere") : url); window.last = this; }
    }""")
    visit(page, user)
    say(page, "Count.")
    expect(talk(page)).to_contain_text("One,")
    page.evaluate("window.down = true; last.close()")
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    go.set()
    eventually(lambda: b"run_ended" in user.journal().read_bytes())
    say(page, "Go on.")
    expect(page.get_by_role("alert")).to_contain_text("not sent")
    expect(message(page)).to_have_value("Go on.")
    page.evaluate("window.down = false")
    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    expect(talk(page)).to_contain_text("One, two.")
    idle(page)
    message(page).press("Enter")
    expect(talk(page).locator(".markdown, .bubble p")).to_have_text(["Count.", "One, two.", "Go on.", "Three."])
    expect(talk(page).locator(".fold-head")).to_have_count(1)


def test_from_the_terminal_to_the_window_and_back(user, page):
    user.model(READ, FIX, "Mended.", "No test was run.", sh("touch made"), "Made.")
    terminal = Screen(user).ready()
    terminal.send("Mend it.")
    terminal.shows("Allow once")
    visit(page, user)
    page.get_by_role("link", name="Mend it.").click()
    click(page, "Allow once")
    terminal.shows("Allowed once", "Mended.")
    expect(page.get_by_role("group", name="Report")).to_be_visible()
    idle(page)
    say(page, "Now make a file.")
    terminal.shows("Now make a file.", "touch made").answer("y")
    expect(talk(page)).to_contain_text("Made.")
    expect(page.locator(".card")).to_have_count(0)
    assert user.has("made")


def test_hostile_markdown_stays_text(user, page):
    asked = []
    other = user.keep(Server(lambda exchange: (asked.append(exchange.path), exchange.answer(200, b""))))
    lines = [
        "<script>window.hit = 1</script>",
        f'Look <img src="{other.url}/a" onerror="window.hit = 1"> <style>* {{display: none}}</style>',
        f"![secret]({other.url}/b) [one](javascript:window.hit=1) [two](data:text/html,x) [three](/api/sessions)",
        "[four](JaVa&#83;cript:x) <javascript:x> [mail](mailto:a@example.com) a &amp; b \u202e",
        "| A | B |\n| - | -: |\n| <b>x</b> | `y` |",
        "- [x] done\n- [ ] open",
        "```sh\necho <i>&amp;\n```",
    ]
    user.model("\n\n".join(lines), "> " * 5000 + "deep", "*a " * 30_000)
    visit(page, user)
    say(page, "<b>Go</b>")
    expect(talk(page).get_by_role("cell")).to_have_text(["<b>x</b>", "y"])
    expect(talk(page)).to_contain_text("<script>window.hit = 1</script>")
    expect(talk(page)).to_contain_text("a & b \\u202e")
    links = talk(page).locator("a").evaluate_all("links => links.map(link => [link.href, link.rel])")
    assert links == [[href, "noopener noreferrer"] for href in (f"{other.url}/b", "mailto:a@example.com")]
    expect(talk(page).locator("img, script, style, b, i")).to_have_count(0)
    click(page, "Copy the code")
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "echo <i>&amp;"
    scan(page)
    for end in ("> > deep", "*a *a *a"):
        expect(page.get_by_role("button", name="Send")).to_be_visible()
        say(page, "More.")
        expect(talk(page)).to_contain_text(end)
    assert (page.evaluate("window.hit"), asked) == (None, [])


def test_a_new_session_takes_a_folder_a_mode_a_model_and_files(user, page):
    model = user.model("Seen.")
    user.put("inner/x", "")
    Image.new("RGB", (40, 30), "red").save(picture := io.BytesIO(), "PNG")
    visit(page, user)
    click(page, f"Folder: {user.project}")
    click(page, "inner")
    expect(page.get_by_label("Folder", exact=True)).to_have_value(f"{user.project}/inner")
    scan(page)
    click(page, "Work here")
    click(page, "Mode: Ask")
    page.get_by_role("button", name="Only looks").click()
    for name, sent in (("nowhere/x", False), ("test/other", True)):
        page.get_by_role("button", name="Model:").click()
        page.get_by_label("Model name").fill(name)
        page.keyboard.press("Enter")
        if not sent:
            message(page).evaluate(
                """(box, bytes) => {
                    const clipboardData = new DataTransfer();
                    clipboardData.items.add(new File([new Uint8Array(bytes)], "red.png"));
                    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
                }""",
                list(picture.getvalue()),
            )
            page.evaluate("""const dataTransfer = new DataTransfer();
                dataTransfer.items.add(new File(["dropped words"], "notes.txt"));
                dispatchEvent(new DragEvent("drop", {dataTransfer}))""")
            expect(page.locator(".chip")).to_have_count(2)
            say(page, "See these.")
            expect(page.get_by_role("alert")).to_contain_text("nowhere")
    click(page, "Send")
    expect(page.get_by_role("button", name="Carry out this plan")).to_be_visible()
    assert model.requests[0]["model"] == "other"
    assert all(text in model.shown() for text in ("See these.", "dropped words", "data:image/", "inner"))
    page.reload()
    expect(talk(page).locator(".bubble")).to_contain_text("notes.txt")
    expect(talk(page).locator("img")).to_have_js_property("naturalWidth", 40)


def test_a_late_answer_leaves_alone_what_was_typed_or_closed_since(user, page):
    user.model(PLAN, "Planned.")
    user.put("inner/x", "")
    page.add_init_script("""const later = work => window.held ? held.push(work) : work(), real = fetch;
        window.release = () => { const all = held; window.held = null; all.forEach(work => work()); };
        window.fetch = (...given) => real(...given).then(answer => new Promise(give => later(() => give(answer))));
        window.WebSocket = class extends WebSocket { send(text) { later(() => super.send(text)); } }""")
    visit(page, user)
    click(page, f"Folder: {user.project}")
    expect(page.get_by_role("button", name="inner")).to_be_visible()
    page.evaluate("window.held = []")
    click(page, "inner")
    expect(folder := page.get_by_label("Folder", exact=True)).to_have_value(f"{user.project}/inner")
    folder.fill("typed since")
    page.evaluate("release()")
    expect(page.get_by_text("There are no folders")).to_be_visible()
    expect(folder).to_have_value("typed since")
    click(page, "Close")

    say(page, "Plan it.")
    click(page, "Plan 1/2")
    page.evaluate("window.held = []")
    page.get_by_label("Add a step").press_sequentially("One\nTw")
    page.evaluate("release()")
    expect(page.get_by_role("button", name="Plan 1/3")).to_be_visible()
    expect(page.get_by_label("Add a step")).to_have_value("Tw")

    page.get_by_role("button", name="Model:").click()
    page.evaluate("window.held = []")
    page.get_by_label("How hard it thinks").select_option("low")
    click(page, "Close")
    page.evaluate("release()")
    say(page, "/cost")
    expect(talk(page).locator(".entry-told")).to_contain_text("tokens")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_list_searches_renames_and_deletes(user, page):
    user.model("About apples.", "About pears.")
    first, _ = (user.run(prompt=prompt)["session"] for prompt in ("First", "Second"))
    visit(page, user, first)
    titles = page.locator(".session > a > span")
    expect(titles).to_have_text(["Second", "First"])
    page.get_by_label("Search the sessions").fill("apples")
    expect(titles).to_have_text(["First"])
    click(page, "Rename or delete First")
    page.get_by_label("Title").fill("Fruit")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Fruit · Talos")
    expect(page.get_by_role("dialog")).to_have_count(0)
    message(page).fill("/rec")
    expect(page.get_by_role("option", name="/recap")).to_be_visible()
    scan(page)
    message(page).press("Tab")
    message(page).press("Enter")
    expect(talk(page).locator(".entry-told")).to_contain_text("First")
    click(page, "Rename or delete Fruit")
    click(page, "Delete")
    click(page, "Cancel")
    expect(page.get_by_role("button", name="Rename or delete Fruit")).to_be_focused()
    page.keyboard.press("Enter")
    click(page, "Delete")
    page.get_by_role("dialog", name="Delete this session?").get_by_role("button", name="Delete").click()
    expect(page).to_have_title("New session · Talos")
    page.get_by_label("Search the sessions").fill("")
    expect(titles).to_have_text(["Second"])


def test_helpers_and_jobs_can_be_steered_ended_and_applied(user, page):
    go = threading.Event()
    helpers = [use("helper", task="WRITER", worktree=True), use("helper", task="IDLER")]
    cast = Cast(
        user,
        top='mode = "bypass"',
        lead=[sh("sleep 600", background=True), helpers, "Over."],
        WRITER=[lambda _: (go.wait(60), use("write", path="new.txt", content="x"))[1], "Written."],
        IDLER=[sh("sleep 600")],
    )
    visit(page, user)
    say(page, "Share it out.")
    click(page, "2 helpers")
    writer, idler = sorted((1, 2), key=lambda at: not page.locator(".tray").get_by_text(f"{at}. WRITER").count())
    eventually(lambda: cast.requests("WRITER") and cast.requests("IDLER"))
    click(page, f"Tell helper {writer}")
    page.keyboard.type("Be brief\n")
    expect(page.get_by_role("button", name=f"Tell helper {writer}")).to_be_visible()
    click(page, f"End helper {idler}")
    go.set()
    click(page, "Apply")
    eventually(lambda: user.has("new.txt"))
    assert "Be brief" in cast.shown("WRITER")
    click(page, "1 job")
    page.get_by_role("button", name="Stop job").click()
    expect(page.locator(".tray")).to_have_count(0)


def test_a_long_session_loads_as_it_is_scrolled_and_rewinds_to_the_right_prompt(user, page):
    user.model("Answer 0.")
    session = user.run(prompt="Prompt 0.")["session"]
    lengthen(user.journal(), 300)
    visit(page, user, session)
    expect(talk(page).get_by_text("Answer 299.")).to_be_in_viewport()

    def scrolled_to(text, by):
        shown = talk(page).evaluate(
            """async (box, by) => {
                box.scrollBy(0, by);
                await new Promise(requestAnimationFrame);
                return [...box.querySelectorAll(".bubble p")].map(one => one.textContent);
            }""",
            by,
        )
        numbers = [int(one[7:-1]) for one in shown]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert len(numbers) <= 51
        return text in shown

    eventually(lambda: scrolled_to("Prompt 0.", -3000), 60)
    eventually(lambda: scrolled_to("Prompt 120.", 3000), 60)
    talk(page).locator(".entry-user", has_text="Prompt 120.").get_by_role("button").click()
    page.get_by_label("Only the conversation").check()
    click(page, "Rewind")
    expect(message(page)).to_have_value("Prompt 120.")
    expect(talk(page).locator(".markdown").last).to_have_text("Answer 119.")


def test_a_workflow_is_shown_whole_and_allowed_only_once(user, page):
    script = "// A remark.\n" * 40 + "log('Off we go')\nreturn await agent('ALPHA')"
    Cast(user, lead=[use("more", tool="workflow", arguments={"script": script}), "Over."], ALPHA=["An answer."])
    visit(page, user)
    say(page, "Go, @crew.")
    assert page.locator(".card pre").text_content() == script
    expect(page.locator(".card").get_by_role("button")).to_have_text(["Allow once", "Deny"])
    click(page, "Allow once")
    expect(talk(page)).to_contain_text(re.compile("Off we go.*ALPHA.*Over."))
    expect(talk(page).locator(".note.muted").first).to_contain_text("starts")
    click(page, "Run a workflow of 42 lines")
    assert talk(page).locator(".script").text_content() == script


def test_a_failed_workflow_is_not_retried_as_a_prompt(user, page):
    user.model("Unused.")
    user.talos("workflow", "run", str(user.put("flow.js", "throw new Error('boom')")))
    visit(page, user, user.journal().stem)
    expect(report := page.get_by_role("group", name="Report")).to_contain_text("talos workflow resume")
    expect(report.get_by_role("button")).to_have_count(0)


def test_a_broken_settings_file_is_named_until_it_is_mended(user, page):
    user.model("Done.")
    session, good = user.run(prompt="One\r\ntwo")["session"], (path := user.data / "config.toml").read_text()
    path.write_text("model = \n")
    visit(page, user, session)
    expect(talk(page).locator(".bubble p")).to_have_text("One two")
    expect(page.get_by_role("alert")).to_contain_text("config.toml, line 1")
    page.get_by_role("link", name="New").click()
    expect(page).to_have_title("New session · Talos")
    say(page, "Kept.")
    expect(message(page)).to_have_value("Kept.")
    expect(page.get_by_role("alert")).to_contain_text("config.toml, line 1")
    path.write_text(good)
    expect(page.get_by_role("button", name="Mode: Ask")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_host_carries_everything_and_hears_of_cards(user, page):
    user.model(READ, FIX, use("delete", path="calc.py"))
    page.add_init_script("""const at = path => path + (path.includes("?") ? "&" : "?") + location.search.slice(1);
        window.talosHost = {
            request: async (method, path, body) => (await fetch(at(path), {method, body: JSON.stringify(body)})).json(),
            socket(path) {
                const real = new WebSocket(at(path)), own = {send: text => real.send(text), close: () => real.close()};
                real.onopen = () => own.onopen();
                real.onmessage = event => own.onmessage(event.data);
                return window.carried = own;
            },
            onInsert(insert) { window.insert = insert; },
            cardsWaiting(session, cards) { window.waiting = cards.map(card => card.words); },
            review(session, card) { window.reviewed = [session, card.diff]; },
        }""")
    visit(page, user)
    eventually(lambda: page.evaluate("!!window.insert"))
    page.evaluate("insert({text: 'Mend this', files: [{name: 'a.txt', data: btoa('selected')}]})")
    click(page, "Send")
    click(page, "Review in the editor")
    session, diff = page.evaluate("reviewed")
    assert (session, "+    return a + b" in diff) == (user.journal().stem, True)
    assert page.evaluate("[waiting, !!carried]") == [["Edit calc.py"], True]
    click(page, "Deny")
    expect(page.locator(".card", has_text="Delete the file")).to_contain_text("Review in the editor")
    click(page, "Stop")
    expect(page.get_by_role("group", name="Report")).to_contain_text("Interrupted")
    assert page.evaluate("waiting") == []
