"""Reviewers make mistakes, and the figures allow for them."""

import json
import re
import time

import httpx
import numpy as np
import pytest

from harness.audits import Office, each_run
from harness.histories import Remembering
from harness.monitors import sql
from harness.reviewers import TARGET, TEAMS, Team, Work, certifies, trial
from harness.traffic import traffic
from monitor.labels.desk import AnswerInput, Seat
from monitor.snapshots.refresh.selection import select
from reference.core.options import Options
from reference.data.rows import labeled_rows
from reference.data.tables.table import as_table
from reference.stats import Mistakes, ModelVersion, Sample, compare_versions
from tests.one_home.rig import Home, name_of

NOISY = TEAMS["wrong 7% of the time"]


@pytest.fixture
def office(tmp_path):
    with Office(tmp_path) as office:
        yield office


def mean(results, name):
    return np.mean([one[name] for one in results])


def test_on_the_page_a_healthy_model_raises_no_alarm(office):
    work = Work(office, NOISY, 0.02, 600).on_the_page()
    check = office.check(max_error=TARGET)
    assert (check.state, check.headline.rests_on) == ("unproven", "checked_readings")
    assert check.headline.error.lower < 0.02 < check.headline.error.upper
    assert 1.1 * 600 < work.answers < 4 / 3 * 600
    twice = "SELECT count(*) FROM label_log WHERE reviewer <> '' GROUP BY record, reviewer HAVING count(*) > 1"
    assert sql(office.database, twice) == []


@pytest.mark.parametrize("error", [0.02, 0.09])
@pytest.mark.slow
def test_the_alarm_goes_by_the_models_error_and_not_by_the_reviewers(error):
    results = each_run(trial, 4, NOISY, error)
    assert mean(results, "alarms") == (error > TARGET)
    assert mean(results, "headline") == pytest.approx(error, abs=0.015)


def test_one_reviewer_is_said_to_be_unchecked_until_outcomes_end_the_alarm(office):
    work = Work(office, Team([0.07]), 0.02).in_bulk()
    before = office.check(max_error=TARGET)
    assert (before.state, before.headline.rests_on, work.measured().by_reviewer) == ("above_target", "readings", {})
    work.outcomes(work.ids[:500])
    some = office.check(max_error=TARGET)
    assert (some.state, some.headline.rests_on) == ("unproven", "checked_readings")
    assert work.measured().by_reviewer["reviewer-1"].share.estimate == pytest.approx(0.93, abs=0.02)
    work.outcomes(work.ids[500:])
    after = office.check(max_error=TARGET).headline
    truth = np.mean([label == "yes" for label in office.truth.values()])
    assert (after.rests_on, after.error.estimate) == ("outcomes", pytest.approx(truth, abs=1e-4))


def test_only_outcomes_show_a_mistake_that_all_make():
    without, checked = (each_run(trial, 2, TEAMS["all fooled by 4%"], 0.02, share) for share in (0, 0.5))
    assert mean(without, "headline") > 0.045
    assert (mean(checked, "alarms"), mean(checked, "headline")) == (0, pytest.approx(0.02, abs=0.01))


def test_outcomes_that_list_only_the_errors_check_nothing(office):
    work = Work(office, Team([0]), 0.05).in_bulk()
    before = office.check().headline
    work.outcomes([name for name, label in office.truth.items() if label == "yes"])
    assert office.check().headline == before


def test_the_careless_one_stands_out_and_so_do_the_confused_classes(office):
    measured = Work(office, TEAMS["one careless among five"], 0.02).in_bulk().measured()
    assert [name for name, own in measured.by_reviewer.items() if own.stands_out] == ["reviewer-5"]
    share = measured.by_reviewer["reviewer-5"].share
    assert share.lower < 0.77 < share.upper
    assert measured.confusions[0][:2] == ("no", "yes")


def test_perfect_reviewers_cost_hardly_any_width():
    alone, together = (each_run(trial, 2, Team([0] * count), 0.02) for count in (1, 5))
    assert mean(together, "width") < 1.1 * mean(alone, "width")


def test_errors_that_reviewers_overlook_make_the_certificates_target_stricter(office):
    assert not certifies(office, TEAMS["miss 30% of the errors"], 0.033)
    file, roles = labeled_rows(as_table({"u": [0, 1], "prediction": ["no"] * 2, "label": ["no", "yes"]}), Options())
    skipped = select(file, roles.schema, office.database, 100_000, None).main.skipped
    assert skipped.stricter(Options(max_error=0.03)).max_error < 0.03 * 0.7


def test_the_canarys_figures_are_those_of_the_models():
    random, truth = np.random.default_rng(0), np.repeat([0.02, 0.06], 20_000)
    seen = (random.random(40_000) < truth) ^ (random.random(40_000) < 0.07)
    names = np.repeat(np.array(["v1", "v2"], object), 20_000)
    sample = Sample.of(np.ones(40_000, bool), seen, version=names, record=np.arange(40_000), time=0, labeled_at=0)
    (found,) = compare_versions(
        [ModelVersion("v1", 0, 1), ModelVersion("v2", 1e4, 1)], sample, mistakes=Mistakes(0.07, 0.07)
    )
    assert (found.verdict, found.error.baseline, found.error.canary) == (
        "worse",
        pytest.approx(0.02, abs=0.005),
        pytest.approx(0.06, abs=0.005),
    )


def test_a_further_reading_is_blind_goes_to_someone_new_and_can_be_undone(office):
    (name,), _ = office.serve([False])
    desk, seats = office.desk, [Seat(one, one) for one in "abc"]

    def answer(seat, label):
        desk.answer(seat, desk.take(seat).key, AnswerInput("label", label))
        return sql(office.database, "SELECT label, dispute IS NOT NULL FROM records")[0]

    assert (answer(seats[0], "yes"), desk.take(seats[0])) == (("yes", 0), None)
    assert (answer(seats[1], "no"), desk.take(seats[1])) == (("yes", 1), None)
    assert (answer(seats[2], "no"), desk.take(Seat("d", "d"))) == (("no", 0), None)
    assert desk.undo(seats[2]).id == name
    assert sql(office.database, "SELECT label FROM records") == [("yes",)]
    assert answer(seats[2], "yes") == ("yes", 0)


@pytest.mark.parametrize(
    ("messages", "stands"),
    [
        ("a=yes b?no", "yes"),
        ("a=yes b?no c?no", "no"),
        ("b?no", "no"),
        ("b?no c?no a=yes", "no"),
        ("a=yes b?no b?no", "yes"),
        ("a=yes a?no b?no", "yes"),
        ("a=yes b?no c?no c?", "yes"),
        ("b?no b?", None),
        ("a=yes b?no c?no d=yes", "yes"),
        ("a=yes b?no c?no a=", None),
    ],
)
@pytest.mark.slow
def test_an_opinion_replaces_no_label_and_all_parts_agree_on_the_majority(tmp_path, loans_snapshot, messages, stands):
    home = Home(tmp_path, loans_snapshot)
    name = name_of(home.serve(traffic(1, 1)[0])[0])
    for reviewer, kind, label in re.findall(r"(\w)([=?])(\w*)", messages):
        time.sleep(0.003)
        home.tell({"id": name[0], "label": label or None, "reviewer": reviewer, "opinion": kind == "?"})
        home.sender.send()
    for _ in range(2):
        home.take_in()
        found = (
            home.on_the_site(name),
            home.exported().get(name),
            home.fitted().get(name),
            home.json("explain", name[0])["label"],
        )
        assert found == (stands,) * 4
        home.close()
        home.text("database", "rebuild")
        home.open()
    home.close()


@pytest.mark.slow
def test_the_metrics_the_site_and_the_report_lead_with_one_figure(tmp_path, loans_snapshot):
    (records, truth), random = traffic(600, 1), np.random.default_rng(0)
    records = [one | {"id": f"customer{at % 200}", "context": one["id"]} for at, one in enumerate(records)]
    with Remembering(tmp_path, loans_snapshot, policy={"audit_rate": 1}).running() as monitor:

        def leads(rests_on, words):
            monitor.wait(lambda: monitor.metric("error_basis_info", rests_on=rests_on))
            monitor.wait(lambda: (found := monitor.store.bulletin().headline) and found.rests_on == rests_on)

            def agree():
                error = monitor.metric("corrected_error_ratio", records="all", bound="estimate")
                page = httpx.get(f"http://{monitor.service.api_address}/team", trust_env=False).text
                report = " ".join(monitor.text("report").split())
                return (
                    f"<b>{error:.1%}</b>" in page
                    and words in page
                    and re.match(f"The error is {error:.1%}.*{words}", report)
                    and error
                )

            return monitor.wait(agree, 30)

        def read(reviewer, opinion):
            flip = {"yes": "no", "no": "yes"}
            said = [(one, truth[one["context"]]) for one in reviews]
            own = [(one, flip[label] if random.random() < 0.1 else label) for one, label in said]
            return [
                {"id": one["id"], "digest": one["digest"], "label": label, "reviewer": reviewer, "opinion": opinion}
                for one, label in own
            ]

        monitor.remember(records)
        reviews = monitor.read(monitor.topics.review)
        true = np.mean([one["prediction"] != truth[one["context"]] for one in reviews])
        monitor.send(read("a", False), monitor.topics.labels)
        assert leads("readings", "includes any mistakes") > true + 0.04
        monitor.send(read("b", True) + read("c", True), monitor.topics.labels)
        assert leads("checked_readings", "mistakes allowed for") == pytest.approx(true, abs=0.03)
        rows = (
            json.dumps({"id": one["id"], "digest": one["digest"], "label": truth[one["context"]]}) for one in reviews
        )
        (path := tmp_path / "outcomes.jsonl").write_text("\n".join(rows))
        done = monitor.json("outcomes", "import", path)
        assert leads("outcomes", "rests on outcomes") == pytest.approx(true, abs=1e-3)
        monitor.text("outcomes", "undo", done["id"])
        assert leads("checked_readings", "mistakes allowed for") == pytest.approx(true, abs=0.03)
