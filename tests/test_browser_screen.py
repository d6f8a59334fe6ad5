"""The browser's screen and input, through a session's socket."""

import asyncio
import io

import pytest
from PIL import Image
from support.pages import Site, browse, needs_browser, screenshots, visit
from support.user import eventually

from talos._base.errors import TalosError
from talos._home.folder import Home
from talos._protocol import browsing as b
from talos._protocol import commands as c
from talos._protocol.link import Reported
from talos._session.client import Link, reach
from talos._session.wishes import Wishes

pytestmark = needs_browser
PAGE = """<style>body > * {position: absolute; left: 0; margin: 0; width: 300px; height: 40px; border: 0}</style>
<body style="height: 3000px" onscroll="fetch('/scrolled')">
<input aria-label=Code style="top: 0" oninput="echo.textContent = 'You wrote ' + value; fetch('/got?' + value.length)">
<button id=go style="top: 50px" onclick="if (confirm('Sure?')) fetch('/sure')"><b>Go</b></button>
<iframe style="top: 100px" src="FRAME"></iframe><p id=echo style="top: 900px"></p>"""


def test_a_viewer_watches_takes_over_and_points(as_user):
    inner = as_user.keep(Site(index="<body style='margin: 0'><input aria-label=Pin style='height: 30px'>"))
    site = as_user.keep(Site(index=PAGE.replace("FRAME", inner.url.replace("127.0.0.1", "localhost"))))
    model = as_user.model(visit(site.url), "Open.", browse("read"), browse("screenshot", 'textbox "Code"'), "Done.")
    seen, others = [], []

    def of(kind, news=seen):
        return [one for one in news if isinstance(one, kind)]

    async def until(condition):
        await asyncio.to_thread(eventually, condition, 60)

    async def drive():
        link = Link(reach(Home(), Wishes(None, None, "bypass", None, True)), seen.append)
        other = Link(reach(Home(), Wishes((await link.opened()).session)), others.append)

        async def click(x, y):
            await link.send(b.BrowserMouse("down", x, y))
            await link.send(b.BrowserMouse("up", x, y))

        with pytest.raises(TalosError, match="no page open"):
            await link.send(b.BrowserText("x"))
        await link.send(b.BrowserWatch())
        await link.send(c.Prompt("Open it"))
        await until(lambda: of(Reported) and of(b.BrowserFrame))
        assert 'button "Go" [e2]' in (await link.send(b.BrowserPoint(150, 70))).text
        assert 'textbox "Pin"' in (await link.send(b.BrowserPoint(20, 115))).text
        await click(20, 20)
        await asyncio.gather(*(link.send(b.BrowserKey(key)) for key in "zebra"), link.send(b.BrowserText("-quartz")))
        await until(lambda: "/got?12" in site.asked)
        await click(20, 115)
        await link.send(b.BrowserText("qz"))
        await click(20, 70)
        await until(lambda: "Sure?" in of(b.BrowserFrame)[-1].dialog)
        await link.send(b.BrowserKey("Enter"))
        await link.send(b.BrowserWheel(600, 400, down=10))
        await until(lambda: {"/sure", "/scrolled"} <= set(site.asked))
        await link.send(b.BrowserWatch(False))
        frames = len(of(b.BrowserFrame))
        await link.send(c.Prompt("Look"))
        await until(lambda: len(of(Reported)) == 2)
        assert len(of(b.BrowserFrame)) == frames
        await other.leave()
        await link.leave()

    asyncio.run(drive())
    frame = of(b.BrowserFrame)[-1]
    assert Image.open(io.BytesIO(frame.jpeg)).size == (frame.width, frame.height) == (1280, 800)
    assert not of(b.BrowserFrame, others)
    read = model.results()[1]
    assert "You wrote (hidden)" in read
    assert read.count("= (hidden)") == 2
    assert "zebra" not in model.shown() + as_user.journal().read_text()
    (shot,) = screenshots(as_user)
    assert len(Image.open(shot).crop((4, 4, 200, 25)).getcolors()) == 1
