"""The work of the steps that open, look and wait."""

import asyncio
import time
from collections.abc import Awaitable

from talos._base.words import shorten
from talos._machine.devtools import Declined
from talos._protocol.tool import Result, ToolError
from talos._tools.browser import acting, showing
from talos._tools.browser.addresses import Place
from talos._tools.browser.driver import NO_PAGE, Driver
from talos._tools.browser.echoes import echoes
from talos._tools.browser.lines import flat
from talos._tools.browser.references import Known
from talos._tools.browser.tab import Node, Tab
from talos._tools.browser.tool import Arguments


async def open_page(driver: Driver, url: str, place: Place, new_tab: bool) -> Result:
    driver.guard.allowed.add(place)
    first = driver.tabs is None
    tabs = await driver.started()
    tab = await tabs.new() if tabs.current is None or (new_tab and not first) else tabs.current
    before = (tab.documents, tab.url)
    await unless_closed(tab, acting.go(tab, url))
    result = await driver.show(whole=True)
    if (tab.documents, tab.url) == before and url != tab.url:
        return Result(f"That opened no page. {showing.heading(tab, driver.veil)}", failed=True)
    return result


async def unless_closed(tab: Tab, work: Awaitable[object]) -> None:
    """A tab that closes on a click does not answer for the click."""
    try:
        await work
    except Declined:
        if not tab.closed:
            raise


async def manage_tabs(driver: Driver, given: Arguments) -> Result:
    if (tabs := driver.tabs) is None or tabs.current is None:
        raise ToolError(NO_PAGE)
    if given.action != "tabs":
        if (tab := next((one for one in tabs.all if one.number == (given.tab or tabs.current.number)), None)) is None:
            raise ToolError(f"There is no tab {given.tab}. The action tabs lists them.")
        if given.action == "switch":
            tabs.switch(tab)
            return await driver.show(whole=True)
        tabs.close(tab)
    lines = [showing.heading(one, driver.veil) + " (current)" * (one is tabs.current) for one in tabs.all]
    return Result("\n".join(lines) or NO_PAGE)


async def read(driver: Driver, tab: Tab, node: Node | None) -> Result:
    if node is None:
        return await driver.show(whole=True)
    await (reading := driver.reading(tab)).page()
    return Result("\n".join(flat(reading.parts.get(node, []))) or "That element is hidden now.")


async def with_text(driver: Driver, tab: Tab, text: str) -> Known:
    await (reading := driver.reading(tab)).page()
    found = [one for one in reading.texts if one.label == " ".join(text.split())]
    if len(found) != 1:
        problem = f"is on the page {len(found)} times" if found else "is not a whole piece of text on the page"
        raise ToolError(f'"{shorten(text)}" {problem}. Give a reference, or x and y from a screenshot.')
    return Known(found[0].node, f'the text "{shorten(text)}"')


async def screenshot(driver: Driver, tab: Tab, node: Node | None) -> Result:
    await (reading := driver.reading(tab)).page()
    shot = await showing.screenshot(tab, node, driver.veil.fields | reading.hidden | await echoes(tab, driver.veil))
    picture = shot.stored_in(driver.workspace.blobs)
    return Result(f"{showing.heading(tab, driver.veil)}\nThe screenshot ({shot.remark}) follows.", pictures=(picture,))


async def scroll(driver: Driver, tab: Tab, node: Node | None, direction: str | None) -> Result:
    return await driver.show(remark=await acting.scroll(tab, node, direction or (None if node else "down")))


async def wait(driver: Driver, text: str | None, seconds: float | None) -> Result:
    if not text:
        await asyncio.sleep(1 if seconds is None else seconds)
        return await driver.show()
    wanted, deadline = " ".join(text.split()).lower(), time.monotonic() + (10 if seconds is None else seconds)
    while tab := driver.current:
        try:
            if wanted in driver.veil("\n".join(await driver.reading(tab).page())).lower():
                break
        except Declined:
            pass  # It is between two pages.
        if time.monotonic() > deadline:
            return (await driver.show(remark=f'"{shorten(text)}" did not appear in time.'))._replace(failed=True)
        await asyncio.sleep(0.2)
    return await driver.show()
