"""The checks of the input leave clean data alone."""

import pytest
from scipy import stats
from support import CASES, DATA, reseeded, simulated

from validation.refusals import objection, objections

# The rate that docs/validation.md publishes is about half of this.
MOST_REFUSED = 0.002
# Each file's columns of measurements, with their units or limits.
LINE = {
    "barolo_phenols": {"phenols": None},
    "co2_gnp": {"CO2": None, "GNP": None},
    "enzyme": {"activity": None},
    "periwinkles": {"distance": None},
    "sero_cmv_netherlands": {"boxcox": "lowest"},
    "sero_covid_juba": {"igg": None},
    "sero_enterics_kenya": dict.fromkeys(
        ["cholera", "cp17", "cp23", "etec", "leca", "p18", "p39", "salb", "sald", "vsp3", "vsp5"]
    ),
    "sero_measles_haiti": {"antibody_iu": "lowest"},
    "sero_parvovirus_belgium": {"antibody_u_ml": None},
}
CIRCLE = {
    "activity_bears_minnesota": {"datetime": None},
    "ants": {"direction_deg": "degrees"},
    "icu_arrivals": {"arrival_time_hhmm": None},
    "kerinci_activity": {"time_hours": "hours"},
    "periwinkles": {"direction_deg": "degrees"},
    "turtles": {"direction_deg": "compass"},
    "wm_oberauer_lin2017": dict.fromkeys(["error", "nt1", "nt7"], "radians"),
}


@pytest.mark.parametrize("name", LINE)
def test_published_readings_pass(name, real):
    for column, limit in LINE[name].items():
        y = real(name)[column]
        limits = (y.min(), None) if limit else None
        for family in ["normal", "lognormal"] if y.min() > 0 else ["normal"]:
            found = [objection(y, family, k, limits=limits) for k in (1, 2, 3)]
            assert found == [""] * 3, (column, family)


@pytest.mark.parametrize("name", CIRCLE)
@pytest.mark.parametrize("family", ["von_mises", "wrapped_cauchy"])
def test_published_angles_pass(name, family, real):
    for column, units in CIRCLE[name].items():
        found = [objection(real(name)[column], family, k, units=units) for k in (1, 2, 3)]
        assert found == [""] * 3, column


@pytest.mark.parametrize(
    ("name", "column", "by", "units"),
    [
        ("activity_bears_minnesota", "datetime", "season", None),
        ("kerinci_activity", "time_hours", ["zone", "species"], "hours"),
        ("wm_oberauer_lin2017", "error", ["id", "set_size"], "radians"),
    ],
)
def test_each_subset_that_a_study_would_fit_passes(name, column, by, units, real):
    found = {
        label: objection(rows[column], "von_mises", 1, units=units)
        for label, rows in real(name).groupby(by)
        if len(rows) > 1
    }
    assert found
    assert {label: text for label, text in found.items() if text} == {}


@pytest.mark.parametrize("name", [path.stem for path in sorted(DATA.glob("sim_*.csv"))])
def test_the_tutorials_data_pass(name):
    data = simulated(name)
    family = "von_mises" if "angle_rad" in data else "normal"
    y = data["angle_rad" if "angle_rad" in data else "y_unitless"]
    assert [objection(y, family, k) for k in (1, 2)] == ["", ""]


def test_clean_simulated_data_are_seldom_refused():
    settings = [(family, rounded) for family in CASES for rounded in (False, True)]
    found = [
        text
        for number, (family, rounded) in enumerate(settings)
        for _, text in objections(family, rounded, 8, reseeded(number))
    ]
    refused = list(filter(None, found))
    assert len(refused) <= stats.binom.isf(1e-4, len(found), MOST_REFUSED), refused
