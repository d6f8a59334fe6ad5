"""When a schedule is due. A time is kept as the clock on the wall shows it, in a named zone."""

import contextlib
import os
import re
import time
import warnings
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from talos._base.errors import UsageError
from talos._base.words import shorten

_NICKNAMES = {
    "@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *",
}  # fmt: skip
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def zone_named(name: str) -> ZoneInfo:
    """This computer's, if the name is empty."""
    try:
        return ZoneInfo(name) if name else _local_zone()
    except (LookupError, ValueError, OSError):
        what = f"There is no time zone {shorten(name)}" if name else "This computer's time zone has no name"
        raise UsageError(f"{what}. Give one such as Europe/Berlin.") from None


def _local_zone() -> ZoneInfo:
    """tzlocal passes over a TZ such as JST-9, so its answer counts only if the system's clock agrees all year."""
    import tzlocal

    with contextlib.suppress(LookupError, ValueError, OSError):
        return ZoneInfo(os.environ["TZ"].removeprefix(":"))
    with warnings.catch_warnings(action="ignore"):
        named = tzlocal.get_localzone_name() or "UTC"
    weeks = [time.time() + week * _UNITS["w"] for week in range(53)]
    offsets = [timedelta(seconds=time.localtime(week).tm_gmtoff) for week in weeks]
    for zone in map(ZoneInfo, (named, f"Etc/GMT{-offsets[0] // timedelta(hours=1):+}")):
        if offsets == [datetime.fromtimestamp(week, zone).utcoffset() for week in weeks]:
            return zone
    raise LookupError


def checked_cron(text: str) -> str:
    cron = " ".join(_NICKNAMES.get(text.strip().lower(), text).split())
    try:
        if cron.count(" ") != 4:
            raise CronSimError("It needs five fields")
        next(CronSim(cron, datetime.now()))
    except (CronSimError, StopIteration) as error:
        raise UsageError(
            f"{shorten(text)!r} is no cron line ({str(error).lower() or 'it is never due'}). "
            'Give minute, hour, day, month and weekday, as in "0 9 * * mon-fri".'
        ) from None
    return cron


def cron_after(cron: str, zone: ZoneInfo, moment: float) -> float | None:
    """As Debian's cron does it: a fixed time that the clocks skip is due just after, and one that they repeat once."""
    times = (one.timestamp() for one in CronSim(cron, datetime.fromtimestamp(int(moment), zone)))
    return next((one for one in times if one > moment), None)


def moment_of(text: str, zone: ZoneInfo, now: float) -> float:
    """`2027-03-01 09:00`, `09:00` (the next one), `tomorrow 09:00` or `in 20m`."""
    words = " ".join(text.lower().split())
    if span := re.fullmatch(r"(?:in |\+)?([0-9]{1,4}) ?(s|m|h|d|w)(?:ec(?:ond)?|in(?:ute)?|our|ay|eek)?s?", words):
        return now + int(span[1]) * _UNITS[span[2]]
    try:
        if clock := re.fullmatch(r"(tomorrow )?([0-9]{1,2}):([0-9]{2})", words):
            today = datetime.fromtimestamp(now, zone)
            when = today.replace(hour=int(clock[2]), minute=int(clock[3]), second=0, microsecond=0, fold=0)
            when += timedelta(days=bool(clock[1]) or when.timestamp() <= now)
        elif re.search(r"[ t][0-9]{2}:", words):
            when = datetime.fromisoformat(words.upper())
        else:
            raise ValueError
        moment = (when if when.tzinfo else when.replace(tzinfo=zone)).astimezone(UTC).timestamp()
        shown(moment, zone)
    except (ValueError, OverflowError):
        forms = '"2027-03-01 09:00", "09:00", "tomorrow 09:00" or "in 20m"'
        raise UsageError(f"{shorten(text)!r} is not a time. Write it as {forms}.") from None
    if moment <= now:
        raise UsageError(f"{shown(moment, zone)} has passed. Give a later time.")
    return moment


def shown(moment: float, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%a %Y-%m-%d %H:%M %Z")
