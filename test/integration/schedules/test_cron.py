"""jmsq.cron_times reads expressions as people type them, and agrees with a ticking clock."""

import calendar
import random
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import psycopg
import pytest

from helpers.support import SOAK, column, raises_sqlstate

MINUTE = timedelta(minutes=1)


@pytest.fixture(scope="module")
def db(cluster):
    """cron_times stores nothing, so these tests share a database."""
    cluster.sql("CREATE DATABASE cron")
    with cluster.connect("cron") as conn:
        conn.execute("CREATE EXTENSION jmsq")
        yield conn
    cluster.sql("DROP DATABASE cron WITH (FORCE)")
    cluster.check_log()


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc)


def times(db, cron, zone="UTC", after=utc("2024-01-01"), count=5):
    return column(db, "SELECT jmsq.cron_times(%s, %s, %s, %s)", [cron, zone, after, count])


@pytest.mark.parametrize(
    "cron, expected",
    [
        ("0 0 L-2 * *", "2024-01-29, 2024-02-27"),
        ("0 0 LW 3,8 *", "2024-03-29, 2024-08-30"),
        ("0 0 1W 6,9 *", "2024-06-03, 2024-09-02"),
        ("0 0 31W * *", "2024-01-31, 2024-03-29, 2024-05-31"),
        ("0 0 ? * thuL", "2024-01-25, 2024-02-29"),
        ("0 0 * 2 THU#5", "2024-02-29, 2052-02-29"),
        ("0 0 31 2 SUN", "2024-02-04, 2024-02-11"),
        ("0 15 10 ? * SAT-SUN", "2024-01-06 10:15, 2024-01-07 10:15, 2024-01-13 10:15"),
        ("20/25 * * * * ?", "2024-01-01 00:00:20, 2024-01-01 00:00:45, 2024-01-01 00:01:20"),
        ("@every 90 seconds", "2024-01-01 00:01:30, 2024-01-01 00:03"),
        ("@every 1.5 s", "2024-01-01 00:00:01.500, 2024-01-01 00:00:03"),
    ],
)
def test_the_times_of_an_expression(db, cron, expected):
    expected = [utc(time) for time in expected.split(", ")]
    assert times(db, cron, count=len(expected)) == expected


@pytest.mark.parametrize(
    "cron, after, expected",
    [
        ("10,40 2 * * *", "2024-03-31", "2024-03-31 01:00, 2024-04-01 00:10"),
        ("5 40 2 * * *", "2024-03-31", "2024-03-31 01:00, 2024-04-01 00:40:05"),
        ("40 2 * * *", "2024-10-27", "2024-10-27 00:40, 2024-10-28 01:40"),
        ("40 2 * * *", "2024-10-27 01:10", "2024-10-28 01:40"),
        ("40 * * * *", "2024-10-27", "2024-10-27 00:40, 2024-10-27 01:40"),
        ("@every 1 day", "2024-03-30 11:00", "2024-03-31 10:00"),
        ("@every 24 hours", "2024-03-30 11:00", "2024-03-31 11:00"),
        ("@every 1 month", "2024-01-31 11:00", "2024-02-29 11:00, 2024-03-31 10:00"),
        ("0 12 1 7 *", "2999-01-01", "2999-07-01 10:00"),
    ],
)
def test_times_around_daylight_saving(db, cron, after, expected):
    expected = [utc(time) for time in expected.split(", ")]
    assert times(db, cron, "Europe/Berlin", utc(after), len(expected)) == expected


@pytest.mark.parametrize(
    "typed, clean",
    [
        ("\t0  9 *\t* mon-Fri\r\n", "0 9 * * 1-5"),
        ("0 0 9 ? January,SEPT tues,Thursday", "0 9 * 1,9 2,4"),
        ("0 0 12 15 * ?", "0 12 15 * *"),
        ("0 0 l * *", "0 0 L * *"),
        ("0 9 * * 7-2", "0 9 * * SUN,MON,TUE"),
        ("0 0 9 * * 2-6", "0 9 * * TUE-SAT"),
        ("0 0 9 ? * 0-4", "0 9 * * SUN-THU"),
        ("0 0 9 ? * 1-7", "0 9 * * *"),
        ("0 9 ? * 2-6", "0 9 * * TUE-SAT"),
        ("15 7 8-14 * +TUE", "15 7 * * TUE#2"),
        ("*/60 */24 * * *", "@daily"),
        (" @Hourly ", "0 * * * *"),
        ("@daily", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@weekly", "0 0 * * 7"),
        ("@MONTHLY", "0 0 1 * *"),
        ("@yearly", "0 0 1 1 *"),
        ("@annually", "0 0 1 1 *"),
        ("@EVERY\t1h30m ", "@every 90 minutes"),
        ("@every PT90M", "@every 90 minutes"),
    ],
)
def test_spellings_of_an_expression(db, typed, clean):
    assert times(db, typed) == times(db, clean)


@pytest.mark.parametrize(
    "typed, clean",
    [
        (" europe/BERLIN\t", "Europe/Berlin"),
        ("America / New York", "America/New_York"),
        ("etc/gmt-9", "Asia/Tokyo"),
        ("z", "UTC"),
        ("+00:00", "UTC"),
        (None, "UTC"),
    ],
)
def test_spellings_of_a_zone(db, typed, clean):
    assert times(db, "@monthly", typed) == times(db, "@monthly", clean)


@pytest.mark.parametrize(
    "cron, message",
    [
        (None, "cron is NULL"),
        ("", "has 0 fields"),
        ("* * * *", "has 4 fields"),
        ("0 0 12 * * ? 2030", "has 7 fields"),
        ("60 * * * * *", 'second field "60" in cron expression: 60 is out of range'),
        ("60 * * * *", "minute field"),
        ("99999999999999999999 * * * *", "out of range"),
        ("*/0 * * * *", "step 0 is out of range"),
        ("0, * * * *", 'minute field "0," in cron expression: it ends too soon'),
        ("0, 30 * * * *", 'minute field "0, 30" in cron expression: it has a space inside'),
        ("0 0 9 ,17 * * *", 'hour field "9 ,17" in cron expression: it has a space inside'),
        ("* /5 * * * *", 'minute field "* /5" in cron expression: it has a space inside'),
        ("0 9 * * mon, wed", 'day-of-week field "mon, wed"'),
        ("0 9 * * MON - FRI", 'day-of-week field "MON - FRI"'),
        ("1,,2 * * * *", '",2" is not expected'),
        ("? * * * *", "minute field"),
        ("0 24 * * *", "hour field"),
        ("0 22-2 * * *", "the range runs backward"),
        ("0 0 0 * *", "day-of-month field"),
        ("0 0 30 2 *", "no such day ever comes"),
        ("0 0 */20 * MON#2", "no such day ever comes"),
        ("0 0 * 13 *", "invalid month field"),
        ("0 0 * MON *", '"MON" is not a known name'),
        ("0 0 * * 8", "day-of-week field"),
        ("0 0 * * L", "day-of-week field"),
        ("0 0 * * MON#6", "#6 is out of range"),
        ("0\N{NO-BREAK SPACE}0 * * *", 'not ASCII after "0"'),
        ("CRON_TZ=UTC 0 0 * * *", "sets a variable"),
        ("@reboot", "not a known shorthand"),
        ("@daily 3", "not a known shorthand"),
        ("@every", "it is missing"),
        ("@every blue moon", "it cannot be read"),
        ("@every 999 ms", "shorter than a second"),
        ("@every -1 hour", "shorter than a second"),
        ("@every 1 month -30 days", "negative"),
        ("@every 5000 years", "too long"),
    ],
)
def test_a_bad_expression_names_the_field_and_the_cause(db, cron, message):
    with raises_sqlstate("22023", message):
        times(db, cron)


def test_an_expression_that_daylight_saving_always_skips_is_refused(db):
    with raises_sqlstate("22023", "has no time to come"):
        times(db, "* 2 * 3 0L", "Europe/Berlin")


@pytest.mark.parametrize("zone", ["Berlin", "", "PDT", "../UTC", "UTC+2", "+02:00", "Etc/GMT+99"])
def test_an_unknown_or_ambiguous_zone_is_refused(db, zone):
    with raises_sqlstate("22023", "time zone", hint="Europe/Berlin"):
        times(db, "@daily", zone)


@pytest.mark.parametrize(
    "cron, spellings",
    [
        ("0 15 7 8-14 * TUE", ["0 15 7 * * TUE#2", "15 7 8-14 * TUE"]),
        ("5 0 0 13 * 5", ["5 0 0 13 * +5", "5 0 0 13 * *", "5 0 0 * * 5"]),
        ("0 0 0 L * MON", ["0 0 0 L * +MON", "0 0 L * MON"]),
        ("0 45 6 ? * 2-6", ["0 45 6 ? * MON-FRI", "0 45 6 ? * TUE-SAT"]),
        ("0 0 9 ? * 1,FRI", ["0 0 9 ? * FRI,SUN", "0 0 9 ? * MON,FRI"]),
        ("0 0 9 ? * 6#3", ["0 0 9 ? * FRI#3", "0 0 9 ? * SAT#3"]),
        ("0 0 9 ? * 6L", ["0 0 9 ? * FRIL", "0 0 9 ? * SATL"]),
        ("0 0 9 ? * 7-2", ["0 0 9 ? * MON,SAT,SUN", "0 0 9 ? * MON,TUE,SUN"]),
        ("0 0 9 * * */2", ["0 0 9 * * MON,WED,FRI,SUN", "0 0 9 * * TUE,THU,SAT,SUN"]),
        ("0 0 9 1-7 * */3", ["0 0 9 1-7 * +MON,THU,SUN", "0 0 9 1-7 * +WED,SAT,SUN"]),
        ("*/90 * * * *", ["@every 90 minutes"]),
        ("0/120 * * * * *", ["@every 120 seconds"]),
        ("0 0-23/36 * * *", ["@every 36 hours"]),
        ("0 0 */45 * *", ["@every 45 days"]),
        ("0 0 1 */18 *", ["@every 18 months"]),
        ("0 0 * * */8", ["@every 8 days"]),
    ],
)
def test_an_ambiguous_expression_is_refused_with_a_plain_spelling_of_each_reading(
    db, cron, spellings
):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="is ambiguous") as refusal:
        times(db, cron)
    assert re.findall(r'"(.*?)"', refusal.value.diag.message_hint) == spellings
    assert len({tuple(times(db, plain, count=20)) for plain in spellings}) == len(spellings)


@pytest.mark.parametrize(
    "cron, hint",
    [
        ("0 9 * * MON/2", "as MON,WED,FRI or as MON,WED,FRI,SUN"),
        ("0 0 9 * * 1/3", "as MON,THU or as MON,THU,SUN"),
        ("0 9 * * tue/2", "as TUE,THU,SAT."),
        ("0 22-2 * * *", "write 22-23,0-2."),
        ("0 21-5/4 * * *", "write 1,5,21."),
        ("0 9 * * FRI-MON", "write MON,FRI,SAT,SUN."),
        ("0 0 1 NOV-FEB *", "write 11-12,1-2."),
    ],
)
def test_a_range_with_no_clear_end_is_refused_with_its_values(db, cron, hint):
    with raises_sqlstate("22023", hint=hint):
        times(db, cron)


@pytest.mark.parametrize("zone, hint", [("EST", "America/New_York"), (" mst", "America/Denver")])
def test_a_zone_that_would_be_an_hour_off_all_summer_is_refused(db, zone, hint):
    with raises_sqlstate("22023", "is ambiguous", hint):
        times(db, "@daily", zone)


def test_the_defaults_and_the_ends_of_time(db):
    query = "SELECT t > now() FROM jmsq.cron_times('@hourly', NULL, NULL, NULL) t"
    assert column(db, query) == [True] * 5
    assert times(db, "@daily", count=0) == []
    with raises_sqlstate("22023", "count"):
        times(db, "@daily", count=-1)
    with raises_sqlstate("54000", "count", hint="1000000"):
        times(db, "* * * * * *", count=1_000_001)
    with raises_sqlstate("22023", "after is infinite"):
        times(db, "@daily", after="infinity")
    query = "SELECT count(*) FROM jmsq.cron_times(%s, 'Asia/Tokyo', %s)"
    for cron in ["0 12 * * *", "@every 1 day"]:
        assert column(db, query, [cron, "294276-12-29 12:00Z"]) == [2]
        assert column(db, query, [cron, "4714-11-24 00:00Z BC"]) == [5]


@dataclass
class Field:
    text: str
    tests: list  # each takes a value, and the wall clock that it is from

    def matches(self, value, wall):
        return any(test(value, wall) for test in self.tests)


def month_length(wall):
    return calendar.monthrange(wall.year, wall.month)[1]


def random_item(rng, kind, least, most, near):
    """An item's text and its meaning. Most values are close to `near`, so that they come up."""
    first = min(max(near + rng.randint(-2, 2), least), most)
    last, step, nth = rng.randint(first, most), rng.randint(1, most), rng.randint(1, 5)
    spans = {
        "*": range(least, most + 1),
        f"*/{step}": range(least, most + 1, step),
        f"{first}": [first],
        f"{first}-{last}": range(first, last + 1),
        f"{first}-{last}/{step}": range(first, last + 1, step),
    }
    if kind != "weekday":
        spans[f"{first}/{step}"] = range(first, most + 1, step)
    items = [
        (text, lambda value, _, span=span: value in span or (value, most, span[-1]) == (0, 7, 7))
        for text, span in spans.items()
    ]
    if kind == "day":
        items += [("L", lambda value, wall: value == month_length(wall))]
    if kind == "weekday":
        items += [
            (f"{first}L", lambda v, wall: v == first % 7 and wall.day + 7 > month_length(wall)),
            (f"{first}#{nth}", lambda v, wall: v == first % 7 and (wall.day + 6) // 7 == nth),
        ]
    return items[0] if kind != "time" and rng.random() < 0.4 else rng.choice(items)


def random_field(rng, *arguments):
    items = [random_item(rng, *arguments) for _ in range(rng.choice([1, 1, 2, 3]))]
    return Field(",".join(text for text, _ in items), [test for _, test in items])


def matches(fields, wall):
    minute, hour, day, month, weekday = fields
    if not (hour.matches(wall.hour, wall) and minute.matches(wall.minute, wall)):
        return False
    days = [day.matches(wall.day, wall), weekday.matches(wall.isoweekday() % 7, wall)]
    needs_both = day.text[0] == "*" or weekday.text[0] == "*"
    return month.matches(wall.month, wall) and (all(days) if needs_both else any(days))


def run_daemon(fields, clock):
    """When a daemon would fire that looks at the clock, a list of (time, wall), each minute."""
    is_fixed = fields[0].text[0] != "*" and fields[1].text[0] != "*"
    highest = clock[0][1]
    for time, wall in clock[1:]:
        new = [highest + MINUTE * (n + 1) for n in range((wall - highest) // MINUTE)]
        highest = max(highest, wall)
        if any(matches(fields, reading) for reading in (new if is_fixed else [wall])):
            yield time


# Changes by an hour, at midnight, by half an hour and by a whole day; and a leap day.
CHANGES = [
    ("Europe/Lisbon", "2021-03-28 01:00"),
    ("America/Chicago", "2021-11-07 07:00"),
    ("America/Sao_Paulo", "2017-10-15 03:00"),
    ("America/Havana", "2019-11-03 05:00"),
    ("Australia/Lord_Howe", "2021-04-03 15:00"),
    ("Australia/Lord_Howe", "2021-10-02 15:30"),
    ("Pacific/Apia", "2011-12-30 10:00"),
    ("Asia/Kolkata", "1996-02-29 18:30"),
]


@pytest.mark.parametrize("zone, change", CHANGES)
def test_random_expressions_agree_with_a_daemon_that_ticks(db, zone, change):
    rng = random.Random(zone + change)
    ticks = [utc(change) + MINUTE * n for n in range(-300, 1600)]
    clock = [(time, time.astimezone(ZoneInfo(zone)).replace(tzinfo=None)) for time in ticks]
    near = clock[299][1]
    compared = 0
    for _ in range(1000 if SOAK else 40):
        fields = [
            random_field(rng, "time", 0, 59, rng.randrange(60)),
            random_field(rng, "time", 0, 23, (near.hour + 1) % 24),
            random_field(rng, "day", 1, 31, near.day),
            random_field(rng, "month", 1, 12, near.month),
            random_field(rng, "weekday", 0, 7, near.isoweekday()),
        ]
        cron = rng.choice([" ", "\t", "  "]).join(field.text for field in fields)
        after = ticks[0] + timedelta(seconds=rng.uniform(0, 6 * 3600))
        expected = [time for time in run_daemon(fields, clock) if time > after]
        if expected:
            *found, following = times(db, cron, zone, after, len(expected) + 1)
            assert found == expected and following > ticks[-1], f"{cron!r} after {after}"
            compared += 1
    assert compared >= 10
