"""A chart's buckets are the hours and days of the reader's zone."""

from datetime import datetime

import pytest
from harness import published_call
from rest import serve


@pytest.mark.parametrize(
    ("zone", "times", "edges"),
    [
        ("", ["2020-03-01T23:30Z", "2020-04-15T00:30Z"], ["2020-03-01T00:00Z", "2020-03-02T00:00Z"]),
        (
            "Asia/Kathmandu",
            ["2020-03-01T10:00Z", "2020-03-02T10:00Z"],
            ["2020-03-01T09:15Z", "2020-03-01T10:15Z"],
        ),
        # The day on which the clocks go forward has 23 hours.
        (
            "Europe/Paris",
            ["2020-03-29T12:00Z", "2020-05-15T12:00Z"],
            ["2020-03-28T23:00Z", "2020-03-29T22:00Z"],
        ),
        # A week begins on a Monday.
        (
            "America/New_York",
            ["2020-01-01T12:00Z", "2020-12-01T12:00Z"],
            ["2019-12-30T05:00Z", "2020-01-06T05:00Z"],
        ),
    ],
)
def test_buckets_are_round_in_the_zone(deedlog, zone, times, edges):
    for number, time in enumerate(map(datetime.fromisoformat, times)):
        deedlog.append(published_call(f"c{number}", occurred_at=int(time.timestamp()) * 10**6))
    rest = serve(deedlog)[1]
    buckets = rest.get("/activity/histogram", time_zone=zone)["buckets"]
    assert [datetime.fromisoformat(buckets[0][edge]) for edge in ("start", "end")] == list(
        map(datetime.fromisoformat, edges)
    )
    assert [bucket["total"] for bucket in buckets] == [1, *[0] * (len(buckets) - 2), 1]
    assert [bucket["start"] for bucket in buckets[1:]] == [bucket["end"] for bucket in buckets[:-1]]


def test_an_unknown_zone_and_a_time_of_day_are_refused(deedlog):
    rest = serve(deedlog)[1]
    assert "time_zone must be" in rest.get("/activity/histogram", 400, time_zone="Nowhere/Land")
    assert "RFC 3339" in rest.get("/activity", 400, start_time="04:35:00")
