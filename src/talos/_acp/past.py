"""The part of a conversation that its process does not replay."""

from talos._home.folder import Home
from talos._protocol import events as e
from talos._protocol.link import News
from talos._protocol.state import standing
from talos._store import sessions


def before(home: Home, session: str, replayed: list[News]) -> list[News]:
    """Blocks."""
    first = next((one for one in replayed if isinstance(one, e.Event)), None)
    if first is None or isinstance(first, e.SessionStarted):
        return []
    from talos._session.news import with_reports
    from talos._store.contents import Contents

    with open(path := sessions.path_of(home, session), "rb") as file:
        events = standing(Contents(file.read(), path).events)
    root = next((one.root for one in events if isinstance(one, e.SessionStarted)), "")
    return with_reports(events, 0, sum(one.seq < first.seq for one in events), session, root)
