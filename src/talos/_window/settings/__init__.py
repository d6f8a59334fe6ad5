"""The routes of the settings pages and of first-run setup. A new page adds its module here."""

from talos._window.settings import (
    chores,
    cloud,
    gateways,
    general,
    ledger,
    mcp,
    memory,
    phone,
    plugins,
    privacy,
    rules,
    schedules,
    setup,
    skills,
    tools,
    wallet,
)

_PAGES = (
    chores, setup, general, gateways, rules, tools, mcp, skills, plugins, memory, wallet, ledger, schedules, cloud,
    phone, privacy,
)  # fmt: skip
routes = [route for page in _PAGES for route in page.routes]
