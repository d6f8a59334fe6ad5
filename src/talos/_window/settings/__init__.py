"""The routes of the settings pages and of first-run setup. A new page adds its module here."""

from talos._window.settings import (
    chores,
    cloud,
    gateways,
    general,
    ledger,
    mcp,
    memory,
    models,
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
    chores,
    models,
    setup,
    general,
    gateways,
    rules,
    tools,
    mcp,
    skills,
    plugins,
    memory,
    wallet,
    ledger,
    schedules,
    cloud,
    phone,
    privacy,
)
routes = [route for page in _PAGES for route in page.routes]
