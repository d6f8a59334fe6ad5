"""The browser tool in real Chromium, through a real `talos`."""

import os
import threading

from support.pages import Site, after, browse, needs_browser, visit
from support.server import sh
from support.user import eventually, kill_all, proc_files
from test_reading import pdf

pytestmark = needs_browser

FIRST = """<title>Join</title><nav><a href=/help>Help</a></nav><main><h1>Join the club</h1>
<p>It takes <b>two</b> steps. Read the <a href=/terms>terms</a> first.</p>
<form action=/second method=post>
<label>Name <input name=name required value=old></label>
<label for=p>Password</label> <input id=p type=password name=password>
<button type=button onclick="p.type='text'">Show</button>
<label>Plan <select name=plan><option>Free<option value=pro>Professional</select></label>
<label><input type=checkbox name=news> Newsletter</label> <label>Born <input type=date name=born></label>
<button>Next</button></form>
<table><tr><th>Plan<th>Price<tr><td>Free<td>0<tr><td>Professional<td><a href=/buy>Buy</a></table>
<ul><li>One<li>Two <i>more</i></ul></main>"""
SECOND = """<title>Step two</title><div style="height:1200px"></div>
<iframe title=Card src="{}" style="margin-left:200px;border:9px solid"></iframe>
<form action=/done method=post enctype=multipart/form-data onsubmit="return confirm('Really join?')">
<input type=hidden name=card id=card><label>Photo <input type=file name=photo></label><button>Join</button></form>
<script>onmessage = event => card.value = event.data</script>"""
CARD = """<input aria-label=Number id=n>
<button onclick="parent.postMessage(n.value + event.isTrusted, '*'); this.textContent = 'Saved'">Save</button>"""
DONE = """<h1>Welcome</h1><img src=/missing.png><script>console.error('planted', {code: 7}); nothing.here</script>"""


def test_a_form_of_several_pages_with_a_frame_a_dialog_and_an_upload(user):
    other = user.keep(Site(index=CARD))
    framed = other.url.replace("127.0.0.1", "localhost")
    site = user.keep(Site(index=FIRST, second=SECOND.format(framed), done=DONE))
    user.put("me.txt", "my photo")
    told = user.results_of(
        visit(site.url),
        browse("type", 'textbox "Name"', text="Zoë O'Neil"),
        browse("type", 'textbox "Password"', text="hunter-22"),
        browse("click", 'button "Show"'),
        browse("select", 'combobox "Plan"', options=["Professional"]),
        browse("click", 'checkbox "Newsletter"'),
        browse("type", 'date "Born"', text="1990-02-03"),
        browse("screenshot"),
        browse("click", 'button "Next"'),
        browse("click", 'button "Next"'),
        browse("type", 'textbox "Number"', text="4242"),
        browse("click", 'button "Save"'),
        browse("upload", 'button "Photo', paths=["me.txt"]),
        browse("click", 'button "Join"'),
        browse("read"),
        browse("dialog", accept=True),
    )
    assert site.bodies["/second"] == b"name=Zo%C3%AB+O%27Neil&password=hunter-22&plan=pro&news=on&born=1990-02-03"
    assert all(part in site.bodies["/done"] for part in (b"4242true", b'filename="me.txt"', b"my photo"))
    assert "It takes two steps." in told[0]
    assert "row: Plan | Price" in told[0]
    assert '= "Zoë O\'Neil"' in told[1]
    assert "Join the club" not in told[1]
    assert "hunter" not in "".join(told)
    assert "1280x800" in told[7]
    assert "earlier page" in told[9]
    assert 'confirm dialog asks "Really join?"' in told[13]
    assert "Nothing was done" in told[14]
    for part in ("Welcome", "Console error: planted {code: 7}", "ReferenceError: nothing", "(404): GET"):
        assert part in told[15]
    assert b'"tainted"' in user.journal().read_bytes()
    assert not list(user.data.glob("browser/temporary/*"))
    eventually(lambda: not user.processes())


WIDGETS = """<my-box id=box></my-box><iframe srcdoc="<button onclick='this.remove()'>Inner</button>"></iframe>
<div onclick="fetch('/slow').then(r => r.text()).then(() => this.textContent = 'Loaded')">Plain</div>
<button onclick="alert('Hi'); out.textContent = prompt('Who?')">Ask</button><p id=out></p>
<button onclick="setTimeout(() => out.textContent = 'Late news', 1000)">Later</button>
<button onclick="file.click()">Choose</button><input id=file type=file hidden onchange="out.append(files[0].name)">
<a href=/file download>Get</a><div contenteditable aria-label=Notes>old</div>
<div style="position:relative"><button>Under</button><div id=lid style="position:absolute;inset:0"></div></div>
<label><input type=checkbox style="position:absolute;width:0;height:0">Styled</label>
<label><input type=checkbox style="position:absolute;clip:rect(0,0,0,0);width:1px;height:1px"><b>Clipped</b></label>
<div style="display:flex"><span>12</span><span>34</span></div><pre>if x:\n  y</pre>
<div style="cursor:pointer" onclick="this.textContent = 'Chosen'">Card</div><div style="height:3000px"></div>
<script>box.attachShadow({mode: 'closed'}).innerHTML = '<button onclick="this.append(1)">Shadow</button>'</script>"""


def test_widgets(user):
    site = user.keep(Site(index=WIDGETS, slow="x", file="x"))
    steps = [
        (visit(site.url), "\n12\n34\nif x:\n  y\n"),
        (browse("click", 'checkbox "Styled"'), "] checked"),
        (browse("click", 'checkbox "Clipped"'), '+ checkbox "Clipped"'),
        (browse("click", 'text "Card"'), 'text "Chosen"'),
        (browse("click", 'button "Shadow"'), 'button "Shadow1" [e1]'),
        (browse("click", 'button "Inner"'), '-   button "Inner"'),
        (browse("click", 'button "Inner"'), "no longer on the page"),
        (browse("click", text="Plain"), "+ Loaded"),
        (browse("click", 'button "Ask"'), 'An alert said "Hi"'),
        (browse("dialog", accept=True, text="Me"), "+ Me"),
        (browse("click", 'button "Later"'), "Tab 1"),
        (browse("wait", text="late news"), "Tab 1"),
        (browse("wait", text="never", seconds=0), "did not appear"),
        (browse("upload", 'button "Choose"', paths=["calc.py"]), "Late newscalc.py"),
        (browse("click", 'link "Get"'), "A download was not saved"),
        (browse("type", 'textbox "Notes"', text="new"), '= "new"'),
        (browse("press", keys="ctrl+a x Shift+y"), '= "xY"'),
        (browse("press", keys="Entre"), "Did you mean Enter?"),
        (browse("click", 'button "Under"'), "(div#lid) covers"),
        (browse("scroll", direction="down"), "pixels 640 to 1440"),
        (browse("click", ref="e999"), "No element has the reference"),
        (browse("click", 'button "Shadow1"'), 'button "Shadow11"'),
    ]
    for (_, wanted), text in zip(steps, user.results_of(*(call for call, _ in steps)), strict=True):
        assert wanted in text
    assert not list(user.folder.rglob("file*.htm*"))


def test_tabs_history_and_long_pages(user):
    index = """<title>One</title><a href=/pop target=_blank>Pop</a><button onclick="window.open('/pop')">Window</button>
    <button onclick="onbeforeunload = event => event.preventDefault()">Edit</button>"""
    long = "".join(f"<p>Paragraph number {number}</p>" for number in range(2000))
    site = user.keep(
        Site(index=index, pop="<title>Two</title><button onclick='window.close()'>Bye</button>", long=long)
    )
    steps = [
        (browse("read"), "No page is open"),
        (visit(site.url.removeprefix("http://")), 'Tab 1: "One"'),
        (browse("click", 'link "Pop"'), 'Tab 2: "Two"'),
        (browse("tabs"), "/pop (current)"),
        (browse("switch", tab=1), 'link "Pop"'),
        (browse("close", tab=2), "(current)"),
        (browse("click", 'button "Window"'), 'Tab 3: "Two"'),
        (browse("click", 'button "Bye"'), "has closed"),
        (browse("click", 'button "Edit"'), "Tab 1"),
        (visit(f"{site.url}/long"), "beforeunload dialog"),
        (browse("dialog", accept=True), 'Read on with more(tool="rest"'),
        (browse("back"), 'link "Pop"'),
        (visit(f"http://{user.env['OLLAMA_HOST']}"), "connection refused"),
    ]
    for (_, wanted), text in zip(steps, user.results_of(*(call for call, _ in steps)), strict=True):
        assert wanted in text


def browser_processes(user, kind):
    """They overwrite their environment, so they are known by their profile."""
    lines = ((pid, os.fsdecode(line)) for pid, line in proc_files("cmdline"))
    mine = ((pid, words) for pid, words in lines if f"--user-data-dir={user.data}" in words)
    return [pid for pid, words in mine if (f"--type={kind}" in words if kind else "--type" not in words)]


def test_it_recovers_from_a_dead_tab_a_hang_and_a_dead_browser(user):
    site = user.keep(Site(index="<button onclick='for (;;);'>Spin</button>"))

    def kill(kind):
        kill_all(browser_processes(user, kind))

    model = user.model(
        visit(site.url),
        after(lambda: kill("renderer"), browse("read")),
        visit(site.url),
        browse("click", 'button "Spin"'),
        visit(site.url),
        after(lambda: kill(""), browse("read")),
        visit(site.url),
        "Done.",
        top="browser.seconds = 6",
    )
    assert user.run().status == 0
    told = model.results()
    assert "crashed" in told[1] + told[2]
    assert "stopped answering" in told[3]
    assert "its tabs are lost" in told[5]
    assert all('button "Spin"' in told[index] for index in (2, 4, 6)), told


def test_it_gets_no_keys_ends_with_talos_and_its_profile_is_swept(user):
    site = user.keep(Site(index="Hello"))
    wrapper = user.programs / "google-chrome"
    wrapper.write_text(f'#!/bin/sh\nenv > {user.folder}/env\nexec chromium "$@"\n')
    wrapper.chmod(0o755)
    user.env["OPENAI_API_KEY"] = "not-a-real-key-0123456789"
    user.model(visit(site.url), sh("touch ready; sleep 100"))
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: user.has("ready"), 60)
    (profile,) = user.data.glob("browser/temporary/*")
    assert profile.stat().st_mode & 0o777 == 0o700
    assert "not-a-real-key" not in (user.folder / "env").read_text()
    assert browser_processes(user, "")
    process.kill()
    eventually(lambda: not browser_processes(user, "") and not browser_processes(user, "renderer"))
    assert "Hello" in user.results_of(visit(site.url))[0]
    assert not profile.exists()


def test_a_server_that_never_answers_costs_no_tab(user):
    over = threading.Event()
    site = user.keep(Site(index="<a href=/never>Never</a>", never=lambda _: over.wait(90)))
    calls = (visit(site.url), browse("click", 'link "Never"'), visit(f"{site.url}/never"), browse("read"))
    model = user.model(*calls, "Done.", top="browser.seconds = 4")
    assert user.run().status == 0
    over.set()
    told = model.results()
    assert all("did not answer in time" in text for text in told[1:3]), told
    assert 'link "Never" [e1]' in told[3]


def test_it_says_what_it_cannot_show(user):
    deep = """<body><script>let one = document.body; console.error('got', null, true);
    for (let n = 0; n < 220; n++) one = one.appendChild(document.createElement('em')); one.append('End')</script>"""
    paper = lambda exchange: exchange.answer(200, pdf("Words"), {"content-type": "application/pdf"})  # noqa: E731
    site = user.keep(Site(paper=paper, index=deep))
    nested, document = user.results_of(visit(site.url), visit(f"{site.url}/paper"))
    assert "Console error: got null true" in nested
    assert "(nested too deeply to be read)" in nested
    assert f"use fetch or read for {site.url}/paper" in document
    assert "Blocked" not in document
