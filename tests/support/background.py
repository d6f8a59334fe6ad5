"""Sessions with no screen."""

import json

from support.user import eventually, kill_all


def start(user, *flags):
    session = user.talos("--bg", "Go.", *flags).out.strip()
    return session, lambda state: eventually(lambda: state_of(user, session) == state)


def state_of(user, session):
    return {row["id"]: row["state"] for row in json.loads(user.talos("sessions", "list", "--json").out)}[session]


def crash(user):
    kill_all(user.processes())
    eventually(lambda: not user.processes())
