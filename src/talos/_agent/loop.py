"""A run: ask the model, carry out its calls, and go round until its answer stands."""

import itertools

from talos._agent.asking import Asking
from talos._agent.calls import Calls, stuck
from talos._agent.finish import Finish
from talos._base.errors import LimitError
from talos._base.words import count
from talos._protocol.events import Noted
from talos._protocol.messages import Reply


async def run(
    asking: Asking, calls: Calls, finish: Finish, max_steps: int | None, taken: int = 0, unfinished: Reply | None = None
) -> None:
    """Returns when the work is done. Any other end is an exception. `unfinished` has the calls that a crash left."""
    for step in itertools.count(taken if unfinished else taken + 1):
        reply, unfinished = unfinished or await asking.next_reply(), None
        if reply.calls:
            await calls.handle(reply)
            if calls.stuck_on:
                raise stuck(calls.stuck_on)
        elif objection := await finish.objection(reply, steps_left=step != max_steps):
            asking.journal.record(Noted(objection))
        elif not asking.history.unread_words():
            return
        if step == max_steps:
            raise LimitError(f"Stopped at the limit of {count(step, 'step')}. Go on with --continue.")
