import os
import signal

import pytest

pytest.register_assert_rewrite("support")
from support.cloud import cloud, database_url, postgres  # noqa: E402, F401
from support.phone import machine, phone  # noqa: E402, F401
from support.user import User  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--peers", action="store_true", help="also run the tests marked peer; any skip is then a failure")


def pytest_configure():
    # A shell starts its background jobs deaf to Ctrl+C, and every program that a test starts would be so too.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    peers, marks = config.getoption("--peers"), config.getoption("markexpr")
    wanted = {"peer": peers, "token": peers or "token" in marks, "containers": "containers" in marks}
    left_out = [item for item in items if any(item.get_closest_marker(name) for name in wanted if not wanted[name])]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--peers"):
        report.outcome, report.longrepr = "failed", f"With --peers a skip is a failure: {report.longrepr[2]}"
    return report


@pytest.fixture
def user(tmp_path):
    person = User(tmp_path)
    yield person
    person.close()


@pytest.fixture
def as_user(user, monkeypatch):
    """For tests that run Talos inside this process: it gets the same cleared environment."""
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(user.project)
    return user
