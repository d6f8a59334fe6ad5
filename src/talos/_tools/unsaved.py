"""What was paid for and has no place in the project. It goes into the data folder, which needs no leave."""

import os

from talos._base.files import write_atomically
from talos._protocol.events import Notice
from talos._store.objects import blob_id
from talos._tools.base import Workspace


def keep_unsaved(workspace: Workspace, data: bytes, ending: str, what: str) -> str:
    """Tells the user where `what` is kept, and gives the words for the model."""
    path = os.path.join(workspace.gateways.home.make("unsaved"), blob_id(data)[:12] + ending)
    write_atomically(path, data, 0o600)
    workspace.journal.record_fact(Notice(told := f"{what} is kept as {path}.", lasting=True))
    return f"{told} Only the user can move it from there."
