"""A time written as text is read whole, or refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import stanmix as sm

EVENING = 19 + 5 / 60


def hours(text):
    return sm.describe([text])["mean"]


@pytest.mark.parametrize(
    "text",
    [
        *("19:05", "19:05:00", "19:05:00.000", " 19:05 h", "\uff11\uff19\uff1a\uff10\uff15"),
        *("7:05p", "7:05 P", "7:05pm", "07:05:00 PM", "7:05 p.m.", "7:05 p. m.", "7:05\u202fPM"),
        *("2024-06-01 19:05", "2024-06-01T19:05:00Z", "2024-06-01T19:05:00.000000001+05:30"),
        *("2024/6/1 7:05:00 PM", "6/13/24, 7:05 PM", "13.06.2024 19:05", "20240601T19:05"),
        *("1 Jun 2024 19:05", "01-JUN-24 19:05", "01jun2024 19:05:00", "June 1st, 2024 at 7:05pm"),
        *("Sat, 01 Jun 2024 19:05:00 -0500", "Sat Jun  1 19:05:00 CEST 2024", "19:05 GMT+2"),
        *("1 Sept 2024 19:05", "01MAR2024:19:05:00", "19h05", "Thursday 7 March 2024 19:05"),
        *("19:05:00-05:00", "19:05 AEST", "7:05 PM PST", "0 days 19:05:00", "1 day, 19:05:00"),
    ],
)
def test_spellings_of_one_time(text):
    assert hours(text) == approx(EVENING)


def test_a_cameras_timestamp():
    assert hours("2024:03:10 03:56:47") == approx(3 + 56 / 60 + 47 / 3600)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("12:30 am", 0.5), ("0:30 am", 0.5), ("12:30 pm", 12.5), ("12:30 AEST", 12.5), ("7 PM", 19)],
)
def test_round_noon_and_midnight(text, expected):
    assert hours(text) == approx(expected)


def test_the_day_ends_at_24():
    mixture = sm.Mixture("von_mises", mu="06:00", kappa=2)
    assert mixture.mass("00:00", "24:00") == approx(1)


@pytest.mark.parametrize(
    "text",
    [
        *("PM 7:05", "2024/6/1 下午 7:05:00", "2024. 6. 1. 오후 7:05", "7:05 CH", "7:05 nachm"),
        *("before 7:05", "about 7:05", "7:05-8:10", "9:00-10:00", "7:05 8:10", "7:05 pest"),
        *("7:05:61", "9:00am-10:00", "1 Foo 2024 7:05", "31 Feb 2024 7:05"),
        *("19:05 pm", "24:30", "7:60", "7:5", "2024-13-45 7:05", "7:05 2024", "now 7:05"),
    ],
)
def test_text_that_is_not_understood_is_refused_by_row(text):
    with pytest.raises(ValueError, match=r"not a clock time in 1 row \(row 2: .*to_datetime"):
        sm.describe(["06:10", "18:20", text])


def test_a_time_without_the_others_am_or_pm_is_refused():
    with pytest.raises(ValueError, match=r"lacks the am or pm.*row 1: '8:10'"):
        sm.describe(["7:05 pm", "8:10", "9:15 pm"])
    assert sm.describe(["7:05 pm", "19:05", "7:05pm"])["mean"] == approx(EVENING)


def test_titres_are_not_taken_for_times():
    for titres in (["1:40", "1:80", "<1:10"], ["1/40", "1/80"]):
        with pytest.raises(ValueError, match=r"as a dilution.*1:160 as 160"):
            sm.estimate(titres, "lognormal")


@given(
    st.datetimes().filter(lambda moment: 1900 < moment.year < 2200),
    st.sampled_from(["", "%Y-%m-%d ", "%d/%m/%Y ", "%m/%d/%y ", "%Y:%m:%d ", "%a %d %B %Y, "]),
    st.sampled_from(["%H:%M:%S", "%I:%M:%S %p"]),
)
def test_any_moment_is_read_back(moment, date, time):
    expected = moment.hour + moment.minute / 60 + moment.second / 3600
    assert sm.difference(hours(moment.strftime(date + time)), expected, "hours") == approx(
        0, abs=1e-9
    )
