"""Times are whole seconds since 1970, in UTC."""

import calendar
import time
from datetime import UTC, datetime

DAY = 86_400


def now() -> int:
    return int(time.time())


def months_after(start: int, months: int) -> int:
    """On the same day of the month, or on the last day of a shorter one."""
    moment = datetime.fromtimestamp(start, UTC)
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    day = min(moment.day, calendar.monthrange(year, month + 1)[1])
    return int(moment.replace(year=year, month=month + 1, day=day).timestamp())


def written(moment: int, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(form, time.gmtime(moment))
