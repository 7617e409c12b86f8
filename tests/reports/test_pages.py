import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from selenium import webdriver

from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.simulation import simulate
from app.core.devices import CPU
from app.core.progress import ignore
from app.core.tabular.data.table import FeatureTable
from app.reports.version import version_page, version_report
from app.services.records.trainer import RecordTrainer
from app.services.responses.exercises import exercise_table
from app.services.responses.trainer import ResponseTrainer
from app.services.training.requests import PipelineOptions
from app.tables.readers.records import Layout
from tests.support import simulated_records
from tests.support.training import brief_training

MARKUP = '</text><img src=x id=made>$\\x$"{{7}}'
COHORT = simulate(400, 12, 10, concepts=2, group_gap=1.0)


@brief_training()
def documents(trainer, **options):
    """The base version, the fair one and the pseudo-groups, as the API gives them."""
    options = PipelineOptions(**options)
    base = trainer.pretrain(options, ignore)
    groups = trainer.infer_groups(base, options, ignore)
    about = {"model": MARKUP, "version": 1, "lineage": {"dataset": MARKUP, "job": 1}, "created_at": "2027-01-01T00:00"}
    versions = [
        about | {name: getattr(draft, name) for name in ("kind", "fair", "settings", "figures")}
        for draft in (base, trainer.fair_train(base, groups, options, ignore))
    ]
    return json.loads(json.dumps([*versions, groups.summary])), base


@pytest.fixture(scope="module")
def versions():
    log = replace(COHORT.log, exercise_ids=[MARKUP + name for name in COHORT.log.exercise_ids])
    trainer = ResponseTrainer(Cohort.of(log, [(MARKUP + name, MARKUP + concept) for name, concept in COHORT.q_pairs]))
    (base, fair, groups), draft = documents(trainer, backbone="irt")
    exercises = exercise_table(trainer.scorer(draft.content)).to_pylist()
    records = simulated_records.simulate(600).records
    table = FeatureTable({MARKUP + name: column for name, column in records.table.columns.items()})
    layout = Layout(label="passed", positive="1", classes=["0", "1"], id=None, features={}, ignored={})
    trainer = RecordTrainer(replace(records, table=table), list(map(str, range(600))), layout, CPU)
    (record_base, record_fair, record_groups), _ = documents(trainer, backbone="mlp")
    imported = base | {"lineage": {"job": None}, "settings": {}, "figures": {}}
    return {
        "base": (base, None, exercises),
        "fair": (fair, groups, exercises),
        "record-base": (record_base, None, None),
        "record-fair": (record_fair, record_groups, None),
        "imported": (imported, None, exercises),
        "imported-odd": (imported | {"fair": True, "figures": {"held_out": {"auc": MARKUP}}}, None, None),
    }


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not (program and shutil.which("chromedriver")):
        reason = "REPORTS NOT TESTED IN A BROWSER: install chromium and chromedriver to run these tests"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--window-size=1200,800",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def check(browser, path, plots):
    """The markup shows as text, nothing runs or loads, and the answers are on the first screen."""
    browser.get(path.as_uri())

    def ask(expression):
        return browser.execute_script(f"return {expression}")

    assert MARKUP in ask("document.body.innerText")
    assert ask("document.querySelectorAll('#made, img, script, link, iframe').length") == 0
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert ask("[...document.querySelectorAll('svg')].filter(plot => plot.getBBox().height > 100).length") >= plots
    assert ask("document.querySelectorAll('.answer').length") == 3
    assert ask("document.querySelector('.answers').getBoundingClientRect().bottom < innerHeight")
    assert ask("document.documentElement.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []


@pytest.mark.parametrize(
    ("name", "plots"),
    [("base", 1), ("fair", 2), ("record-base", 3), ("record-fair", 4), ("imported", 0), ("imported-odd", 0)],
)
def test_a_versions_page_in_a_browser(browser, versions, tmp_path, name, plots):
    (path := tmp_path / "page.html").write_text(version_report(*versions[name]), encoding="utf-8")
    check(browser, path, plots)


def test_the_commands_pages_in_a_browser(browser, fairdiag, folder, write):
    learner, exercise, correct = zip(*COHORT.rows(), strict=True)
    chance = np.random.default_rng(0).random(len(correct))
    write(
        "p.csv", learner_id=learner, exercise_id=[MARKUP + one for one in exercise], correct=correct, probability=chance
    )
    groups = [f"{MARKUP}{hidden}" for hidden in (*COHORT.hidden_group, "")]
    write("a.csv", learner_id=[*COHORT.log.learner_ids, MARKUP], **{MARKUP: groups})
    fairdiag("audit p.csv --base p.csv --attributes a.csv --html audit.html")
    check(browser, folder / "audit.html", 3)
    fairdiag("compare p.csv --attributes a.csv --methods fairwisa,shrinkage,f-attr --seeds 1 --html compare.html")
    check(browser, folder / "compare.html", 1)


def test_threads_make_the_same_page(versions):
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: version_report(*versions["fair"]), range(3)))) == 1


@pytest.mark.parametrize(
    ("after", "tone", "words"),
    [
        ({}, "good", "Only an audit on true attributes"),
        ({"auc": 0.7}, "care", "over the budget"),
        ({"l_fair": 0.02}, "care", "no better than its base"),
        ({"count": 200}, "care", "too few"),
        ({"auc": 0.52}, "bad", "little better than guessing"),
    ],
)
def test_the_first_screen_says_whether_to_use_it(versions, after, tone, words):
    version = versions["fair"][0]
    before = version["figures"]["base_held_out"] | {"auc": 0.8, "l_fair": 0.02, "count": 9000}
    figures = {"base_held_out": before, "held_out": before | {"auc": 0.785, "l_fair": 0.005} | after}
    settings = version["settings"] | {"alpha_rule": "budget"}
    changed, _, advice = version_page(version | {"figures": figures, "settings": settings}, None, None).answers
    assert ("hardly changed" if "l_fair" in after else "narrowed by 50%") in changed.text
    assert "not demographic groups" in changed.text
    assert advice.tone == tone
    assert words in advice.text
