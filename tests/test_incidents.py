"""What `incidents` finds in generated fleets."""

import math
import random

import pytest
from made_fleet import Cause, ingest_fleet, told
from support import configured

ONE_MACHINE = {"gpu": (1, 0)}
MANY = [f"{family}/{size}" for family in ("gemm", "conv", "relu", "scan") for size in range(25)]


@pytest.mark.parametrize("machines", [ONE_MACHINE, {"a": (2, 0), "b": (2, 1), "c": (1, 0)}])
def test_noise_alone_gives_no_incident(warehouse, machines):
    def heavy_tails_and_hot_runs(row, commit):
        rng = random.Random(str(row))
        row["value"] *= 1.3 if rng.random() < 0.01 else 1
        row["value"] *= 1.2 if commit in (20, 55, 89) else 1

    ingest_fleet(warehouse, names=MANY, machines=machines, edit=heavy_tails_and_hot_runs)
    assert [incident for incident in told(warehouse) if "open" in incident[0]] == []


def test_one_cause_is_one_incident_with_the_narrowest_range(warehouse):
    def as_throughput(row, commit):
        if row["benchmark"].startswith("conv"):
            row |= {"metric": "throughput", "unit": "MB/s", "value": 1 / row["value"]}

    ingest_fleet(warehouse, Cause("gemm", 1.5, 40), Cause("conv", 1.2, 40), edit=as_throughput)
    assert told(warehouse) == [("open regressed", "c39..c40", "conv gemm")]
    (incident,) = warehouse.incidents().incidents
    assert (incident.change, len(incident.series)) == (pytest.approx(0.5, abs=0.02), 24)
    assert incident.bisect.startswith("benchhouse bisect c39 c40 --benchmark gemm/")


def test_ranges_are_intersected_when_machines_measure_different_families(warehouse):
    def split(row, commit):
        row["status"] = "ok" * (row["benchmark"].startswith("gemm") == (row["machine"] == "a100"))

    ingest_fleet(warehouse, Cause(("gemm", "conv"), 1.5, 41), edit=split)
    assert told(warehouse) == [("open regressed", "c40..c41", "conv gemm")]


@pytest.mark.parametrize("second", ["conv", "gemm/3"])
def test_steps_at_neighbouring_commits_stay_apart(warehouse, second):
    ingest_fleet(warehouse, Cause(("gemm/0", "gemm/1"), 1.6, 40), Cause(second, 1.5, 41))
    assert sorted(span for _, span, _ in told(warehouse)) == ["c39..c40", "c40..c41"]


def test_a_machine_that_skips_commits_does_not_join_two_causes(warehouse):
    causes = Cause("gemm", 2, 41), Cause("conv", 1.5, 42)
    ingest_fleet(warehouse, *causes, machines={"each": (1, 0), "few": (5, 0)})
    assert told(warehouse) == [
        ("open regressed", "c40..c41", "gemm"),
        ("open regressed", "c41..c42", "conv"),
    ]


def test_a_second_step_is_a_second_incident_and_each_recovers_by_itself(warehouse):
    ingest_fleet(warehouse, Cause("gemm", 1.2, 20, 65), Cause("gemm", 1.6, 45))
    assert told(warehouse) == [
        ("open regressed", "c44..c45", "gemm"),
        ("recovered regressed", "c19..c20", "gemm"),
    ]
    assert warehouse.incidents().incidents[1].recovery.commit_id == "c65"


@pytest.mark.parametrize(("reverted", "stays"), [(2, 1.3), (2, 1.9), (1.2, 2)])
def test_a_revert_mends_only_its_own_step(warehouse, reverted, stays):
    ingest_fleet(warehouse, Cause("gemm/0", reverted, 20, 65), Cause("gemm/0", stays, 45))
    lasting, over = warehouse.incidents().incidents
    assert (lasting.state, over.state) == ("open", "recovered")
    assert lasting.remaining == pytest.approx(stays - 1, abs=0.04)


def test_a_change_that_stays_after_two_reverts_is_no_noise(warehouse):
    ingest_fleet(warehouse, *(Cause("gemm/0", 2, *span) for span in [(8, 13), (18, 23), (30,)]))
    assert told(warehouse)[0] == ("open regressed", "c29..c30", "gemm")


def test_a_change_that_lands_again_after_its_revert_is_open(warehouse):
    ingest_fleet(warehouse, Cause("gemm", 1.5, 20, 40), Cause("gemm", 1.5, 60))
    assert [state for state, *_ in told(warehouse)] == ["open regressed", "recovered regressed"]


@pytest.mark.parametrize("mend", [Cause("gemm", 0.7, 60), Cause(("gemm/0", "gemm/1"), 0.5, 60)])
def test_a_partial_recovery_stays_open_and_is_shown(warehouse, cli, mend):
    ingest_fleet(warehouse, Cause("gemm", 2, 30), mend)
    assert told(warehouse) == [("open regressed", "c29..c30", "gemm")]
    assert "partly recovered on 2026-03-02, in c59..c60" in cli("incidents").out


def test_a_partial_mend_is_credited_to_the_incident_with_the_same_series(warehouse):
    runner = Cause("", 1.1, 50, machines=("l4",))
    ingest_fleet(warehouse, Cause("gemm", 1.6, 30), runner, Cause("gemm", 0.8, 70))
    mended, untouched = warehouse.incidents().incidents
    assert (mended.remaining, untouched.recovery) == (pytest.approx(0.28, abs=0.02), None)


def test_agreement_finds_a_step_that_no_series_shows_alone(warehouse):
    ingest_fleet(warehouse, Cause("gemm", 1.02, 45), names=MANY, noise=0.02)
    assert len(warehouse.changes().changes) < 10
    (incident,) = warehouse.incidents().incidents
    assert int(incident.previous_commit_id[1:]) < 45 <= int(incident.commit_id[1:])
    assert sum(row.benchmark.startswith("gemm") for row in incident.series) >= 60


@pytest.mark.parametrize(
    ("slowed", "factor", "machines"),
    [
        ("gemm", 1.05, ONE_MACHINE),
        (
            tuple(f"{family}/{n}" for family in ("gemm", "relu") for n in (5, 6, 7, 8)),
            1.06,
            ONE_MACHINE,
        ),
        ("gemm/7", 1.06, dict.fromkeys("abc", (1, 0))),
        ("gemm/7", 2, ONE_MACHINE),
    ],
)
def test_a_step_is_found_after_two_commits_and_not_after_one(warehouse, slowed, factor, machines):
    cause, fleet = Cause(slowed, factor, 40), {"names": MANY, "machines": machines}
    if machines == ONE_MACHINE:
        assert told(ingest_fleet(warehouse, cause, commits=range(41), **fleet)) == []
    ingest_fleet(warehouse, cause, commits=range(42), **fleet)
    assert [found[:2] for found in told(warehouse)] == [("open regressed", "c39..c40")]


def test_machines_that_agree_outrank_one_noisy_machine(warehouse):
    def noisy(row, commit):
        row["value"] *= random.Random(str(row)).gauss(1, 0.08) if "scan" in row["benchmark"] else 1

    causes = Cause("gemm/0", 1.15, 30), Cause("scan/0", 1.35, 50, machines=("l4",))
    ingest_fleet(warehouse, *causes, edit=noisy)
    assert [families for *_, families in told(warehouse)] == ["gemm", "scan"]


@pytest.mark.parametrize("stay", [1, 3, 9])
def test_a_series_that_flips_between_two_levels_is_one_line(warehouse, cli, stay):
    flips = [Cause("scan/1", 1.3, start, start + stay) for start in range(7, 200, 2 * stay + 1)]
    ingest_fleet(warehouse, *flips, machines=ONE_MACHINE, commits=range(107))
    assert told(warehouse) == []
    assert "noise: 1 series flips between two levels: scan/1" in cli("incidents").out


def test_a_lasting_step_in_a_series_that_flips_is_an_incident(warehouse):
    flips = [Cause("scan/1", 1.3, start, start + 2) for start in range(3, 90, 7)]
    ingest_fleet(warehouse, *flips, Cause("scan/1", 1.3, 56), machines=ONE_MACHINE)
    assert [state for state, *_ in told(warehouse)] == ["open regressed"]


@pytest.mark.parametrize("names", ["gemm", "gemm/0"])
@pytest.mark.parametrize("rate", [1.002, 1.006])
def test_a_slow_drift_is_one_incident_of_its_own_kind(warehouse, cli, names, rate):
    ingest_fleet(warehouse, *(Cause(names, rate, commit) for commit in range(10, 90)))
    (incident,) = warehouse.incidents().incidents
    assert (incident.kind, incident.state) == ("drift", "open")
    assert incident.change == pytest.approx(rate**80 - 1, rel=0.35)
    assert "drifted +" in cli("incidents").out


@pytest.mark.parametrize("after", [[], [Cause("gemm", 1.08, 150)]])
def test_ten_small_steps_are_one_drift_with_their_whole_size(warehouse, after):
    steps = [Cause("gemm", 1.01, commit) for commit in range(50, 150, 10)]
    options = {"commits": range(200), "names": MANY, "machines": ONE_MACHINE, "noise": 0.006}
    ingest_fleet(warehouse, *steps, *after, **options)
    drift, *others = sorted(warehouse.incidents().incidents, key=lambda own: own.kind)
    assert (drift.kind, drift.change) == ("drift", pytest.approx(1.01**10 - 1, abs=0.015))
    assert [(own.kind, own.commit_id) for own in others] == [("step", "c150")] * len(after)


def drifting(warehouse, *others, machines=ONE_MACHINE):
    """A tenth more over the commits 40 to 67, in series of unequal and heavy-tailed noise."""

    def unequal_noise(row, commit):
        rng, scale = random.Random(str(row)), (0.003, 0.003, 0.008, 0.02)[len(row["benchmark"]) % 4]
        row["value"] *= 1 + scale * rng.gauss(0, 1) / math.sqrt(rng.gammavariate(2.5, 0.4))

    stairs = [Cause("gemm", 1.01, commit) for commit in range(40, 70, 3)]
    names = [f"{name}{'x' * (number % 4)}" for number, name in enumerate(MANY)]
    fleet = {"names": names, "machines": machines, "noise": 1e-6, "edit": unequal_noise}
    found = ingest_fleet(warehouse, *stairs, *others, **fleet).incidents().incidents
    drift, *steps = sorted(found, key=lambda own: own.kind)
    assert (drift.kind, drift.change) == ("drift", pytest.approx(0.105, abs=0.015))
    assert 30 <= int(drift.previous_commit_id[1:]) < 40 and 67 <= int(drift.commit_id[1:]) < 78
    return [(own.state, own.kind, own.commit_id, own.change) for own in steps]


@pytest.mark.parametrize("machines", [ONE_MACHINE, dict.fromkeys("abcd", (1, 0))])
def test_a_drift_between_two_flat_periods_is_one_incident_with_its_range(warehouse, machines):
    assert drifting(warehouse, machines=machines) == []


@pytest.mark.parametrize("names", ["gemm", ("gemm/0", "gemm/4")])
def test_a_step_in_a_drift_has_its_own_size(warehouse, names):
    found = drifting(warehouse, Cause(names, 1.08, 53))
    assert found == [("open", "step", "c53", pytest.approx(0.08, abs=0.015))]


def test_a_small_step_well_after_a_drift_is_no_part_of_it(warehouse):
    stairs = [Cause("gemm", 1.01, commit) for commit in range(20, 50, 2)]
    ingest_fleet(warehouse, *stairs, Cause("gemm", 1.02, 75), names=MANY, machines=ONE_MACHINE)
    drift, step = warehouse.incidents().incidents
    assert (drift.kind, step.kind, step.commit_id) == ("drift", "step", "c75")


def test_a_step_between_flat_levels_keeps_its_size_while_its_family_drifts(warehouse):
    early = [Cause("gemm/0", 1.004, commit) for commit in range(10, 30)]
    others = [Cause(("gemm/1", "gemm/2"), 1.004, commit) for commit in range(10, 85)]
    fleet = {"names": MANY, "machines": ONE_MACHINE, "noise": 0.003}
    ingest_fleet(warehouse, *early, *others, Cause("gemm/0", 1.15, 55), **fleet)
    (step,) = (own for own in warehouse.incidents().incidents if own.commit_id == "c55")
    assert (step.kind, step.change) == ("step", pytest.approx(0.15, abs=0.01))


def test_a_hot_spell_in_a_drift_is_not_blamed_for_it(warehouse):
    found = drifting(warehouse, Cause("", 1.09, 52, 55))
    assert found == [("recovered", "step", "c52", pytest.approx(0.09, abs=0.01))]


def test_what_stays_slow_after_a_hot_spell_is_an_incident_of_its_own(warehouse):
    causes = Cause("", 1.2, 40, 45), Cause("conv/7", 1.2, 45)
    ingest_fleet(warehouse, *causes, names=MANY, machines=ONE_MACHINE)
    found = warehouse.incidents().incidents
    assert [(own.state, len(own.series)) for own in found] == [("open", 1), ("recovered", 99)]


def test_a_few_benchmarks_that_moved_too_do_not_hide_what_most_share(warehouse, cli):
    causes = Cause("gemm", 1.5, 40, machines=("a", "b")), Cause("conv/7", 1.2, 40)
    ingest_fleet(warehouse, *causes, names=MANY, machines=dict.fromkeys("abc", (1, 0)))
    assert ": gemm/* (25 benchmarks) on a, b, and 1 other benchmark\n" in cli("incidents").out


def test_an_improvement_is_listed_but_needs_no_attention(warehouse, cli):
    ingest_fleet(warehouse, Cause("gemm", 0.5, 40))
    assert told(warehouse) == [("open improved", "c39..c40", "gemm")]
    printed = cli("incidents", "--exit-code")
    assert (printed.status, printed.out.count("improved -")) == (0, 1)


def test_a_benchmark_that_began_to_fail_is_an_incident(warehouse):
    def failing(row, commit):
        periods = {"gemm/0": range(40, 90), "conv/0": range(20, 35), "scan/0": range(90)}
        if commit in periods.get(row["benchmark"], ()) or (row["benchmark"], commit) == (
            "relu/0",
            9,
        ):
            row |= {"status": "error", "value": ""}

    ingest_fleet(warehouse, edit=failing)
    assert told(warehouse) == [
        ("open failed", "c39..c40", "gemm"),
        ("recovered failed", "c19..c20", "conv"),
    ]
    assert {key.benchmark for key in warehouse.incidents().never_passed} == {"scan/0"}


@pytest.mark.parametrize("begins", [40, 87])
def test_a_step_across_a_change_of_timing_method_is_marked(warehouse, cli, begins):
    def new_version(row, commit):
        row["timing_method"] = "v2" if commit >= begins else "v1"

    ingest_fleet(warehouse, Cause("gemm/0", 2, begins), edit=new_version)
    assert told(warehouse) == [("open suspect", f"c{begins - 1}..c{begins}", "gemm")]
    assert "values may not be comparable: v1 -> v2" in cli("incidents").out


def test_a_whole_machine_that_moved_points_to_the_runner(warehouse, cli):
    ingest_fleet(warehouse, Cause("", 1.2, 40, machines=("h100",)))
    assert told(warehouse) == [("open regressed", "c37..c40", "conv gemm relu scan")]
    assert "the whole machine moved, which points to the runner: h100" in cli("incidents").out


def test_what_is_no_longer_measured_needs_no_attention(warehouse):
    def stopping(row, commit):
        has_ended = row["machine"] == "l4" or row["benchmark"].startswith("conv")
        row["status"] = "" if commit > 60 and has_ended else "ok"

    causes = Cause("gemm", 2, 20, machines=("l4",)), Cause("conv", 2, 40)
    found = ingest_fleet(warehouse, *causes, edit=stopping).incidents()
    assert [incident.needs_attention for incident in found.incidents] == [False, False]
    assert [silence.machine for silence in found.stopped] == ["l4"]


def test_each_machine_is_judged_by_its_own_rhythm(warehouse):
    ingest_fleet(warehouse, machines={"daily": (1, 0), "fortnightly": (14, 7)})
    ingest_fleet(warehouse, machines={"was daily": (1, 0)}, commits=range(84))
    assert [silence.machine for silence in warehouse.incidents().stopped] == ["was daily"]


ACCEPT = '[[accept]]\nbenchmark = "gemm*"\nreason = "safer"\n'


@pytest.mark.parametrize(
    ("settings", "states"),
    [
        ('[[mute]]\nbenchmark = "gemm*"\nuntil = 2999-01-01', ["accepted"]),
        ('[[mute]]\nbenchmark = "gemm*"\nuntil = 2001-01-01', ["open"]),
        ('[[mute]]\nbenchmark = "gemm/1"\nuntil = 2999-01-01', ["open"]),
        (ACCEPT + 'up_to = "60%"\ncommit = "c40"', ["accepted"]),
        (ACCEPT + 'up_to = "60%"\ncommit = "c70"', ["open"]),
        (ACCEPT + 'up_to = "20%"\ncommit = "c40"', ["open"]),
        ('[[rule]]\nbenchmark = "gemm*"\njudge = false', []),
        ('[[retire]]\nmachine = "h100"', []),
    ],
)
def test_the_settings_apply(warehouse, settings, states):
    ingest_fleet(warehouse, Cause("gemm", 1.5, 40, machines=("h100",)))
    assert [incident.state for incident in configured(settings).incidents().incidents] == states


def test_the_list_fits_on_one_screen_and_says_what_it_left_out(warehouse, cli):
    causes = [
        Cause(name, 1.2 + n / 50, 8 + n, 200 - 2 * n)
        for n, name in enumerate(f"{n}_" for n in MANY[:80])
    ]
    ingest_fleet(warehouse, *causes, names=[f"{n}_" for n in MANY], machines=ONE_MACHINE)
    found = warehouse.incidents().incidents
    for form in ("table", "markdown"):
        lines = cli("incidents", "--format", form).out.splitlines()
        shown = sum(incident.id in "".join(lines) for incident in found)
        left_out = sum(int(word) for word in lines[-1].replace(",", "").split() if word.isdigit())
        assert (len(lines) <= 60, shown + left_out) == (True, len(found))
    everything = cli("incidents", "--all").out
    assert len(found) > 60
    assert all(incident.id in everything for incident in found)


def test_filters_choose_among_the_same_incidents(warehouse, cli):
    ingest_fleet(warehouse, Cause("gemm", 2, 20), Cause("conv", 1.5, 61, machines=("h100",)))
    old, new = (incident.id for incident in warehouse.incidents().incidents)
    for options, ids in [
        (["--since", "c30"], [new]),
        (["--since", "2026-02-15"], [new]),
        (["--machine", "l4"], [old]),
        (["--benchmark", "conv*"], [new]),
        ([old], [old]),
    ]:
        assert [
            i["id"] for i in cli("incidents", *options, "--format=json").json["incidents"]
        ] == ids
    assert "1 open that began earlier" in cli("incidents", "--since", "c30").out
    for wrong in ["--benchmark", "nothing"], ["--machine", "t4"], ["i000000"]:
        assert cli("incidents", *wrong).status == 3


def test_too_short_a_history_is_no_clean_bill(warehouse, cli):
    ingest_fleet(warehouse, commits=range(9))
    assert cli("incidents").status == 3
    assert warehouse.sql("SELECT count(*) FROM incidents").fetchall() == [(0,)]


def test_incidents_and_steps_join_with_the_views(warehouse):
    ingest_fleet(warehouse, Cause("gemm/0", 2, 40, 70))
    (incident,) = warehouse.incidents().incidents
    joined = """
        SELECT incident_id, incidents.state, count(*), round(min(value))
        FROM incidents JOIN incident_series USING (incident_id)
        JOIN results USING (benchmark, machine, commit_id) GROUP BY ALL
    """
    assert warehouse.sql(joined).fetchall() == [(incident.id, "recovered", 1, 2)]
    steps = "SELECT commit_id, incident_id, count(*) FROM steps GROUP BY ALL ORDER BY 1"
    expected = [("c40", incident.id, 3), ("c70", None, 3)]
    assert warehouse.connect(incidents=True).sql(steps).fetchall() == expected
    assert warehouse.sql("WITH steps AS (SELECT 7) FROM steps").fetchall() == [(7,)]


def test_a_runner_that_cools_does_not_undo_an_earlier_step_of_the_same_size(warehouse):
    causes = Cause("gemm", 1.1, 20), Cause("", 1.2, 40, 60), Cause("gemm", 1.1, 60)
    ingest_fleet(warehouse, *causes, names=MANY, machines=ONE_MACHINE)
    (first,) = (own for own in warehouse.incidents().incidents if own.commit_id == "c20")
    assert {row.state for row in first.series} == {"open"}


def test_tiny_steps_on_another_machine_do_not_join_a_large_one(warehouse):
    causes = Cause("", 1.1, 40, machines=("a",)), Cause("gemm", 1.005, 40, machines=("b",))
    ingest_fleet(warehouse, *causes, names=MANY, machines={"a": (1, 0), "b": (1, 0)}, noise=0.001)
    assert [incident.machines for incident in warehouse.incidents().incidents] == [("a",)]
