import pytest

from app.services.registry.bundles import to_bundle
from app.services.registry.models import Draft
from tests.support.banks import answered, bank, names
from tests.support.commands import run_command


@pytest.fixture(autouse=True)
def bundle(folder):
    pairs = [(name, "<b>=1" if at % 4 else "c0") for at, name in enumerate(names(range(60)))]
    (folder / "m").write_bytes(to_bundle(Draft("responses", False, {}, {}, bank(60, pairs=pairs).to_bytes())))


def simulate(line, status=0):
    return run_command(f"simulate m {line}", status=status)


def test_options_override_a_file_of_settings_and_one_seed_gives_one_report(folder):
    (folder / "s.json").write_text('{"model": "maths", "max_exercises": 30, "max_exposure": 0.25}')
    line = "--settings s.json --max-exercises 5 --quotas c0=3: --candidates 100 --json"
    found = simulate(line)
    assert found["lengths"] == {"5": 100}
    assert found["max_exposure"] <= 0.25
    assert sum(share for name, share in found["exposure"].items() if int(name[1:]) % 4 == 0) >= 3
    assert found == simulate(line) != simulate(f"{line} --seed 1")


def test_the_text_and_the_page_give_the_figures_and_show_names_as_text(folder):
    line = "--candidates 60 --cut-score 0 --quotas <b>=1=:9 --ability-mean 1"
    text, found = simulate(f"{line} --html page.html"), simulate(f"{line} --json")
    page = (folder / "page.html").read_text()
    assert found["decisions"]["passed"] > 0.7
    assert all(f"typically {found['overall']['error']:.3f} from" in shown for shown in (text, page))
    assert page.count("<svg") == 5
    assert "&lt;b&gt;=1" in page


def test_a_replay_of_whole_histories_finds_the_abilities_that_they_give(folder):
    log = answered(range(60), 25, each=8)
    rows = zip(log.attempts.learner, log.attempts.exercise, log.attempts.correct, strict=True)
    (folder / "log.csv").write_text("who,item,correct\n" + "".join(f"{u},e{e:03},{c}\n" for u, e, c in rows))
    found = simulate("--replay log.csv --learner who --json")
    assert found["stop_reasons"] == {"bank_exhausted": 25}
    assert found["overall"]["error"] < 1e-4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--quotas c0", "CONCEPT=LEAST:MOST"),
        ("--max-exposure 0.1", "Raise `max_exposure`"),
        ("--confidence 95", "--confidence: Input should be less than 1"),
        ("--learner who", "only to --replay"),
        ("--replay other.csv", "no response to an exercise of this version"),
        ("--replay other.csv --ability-mean 1", "does not apply to a replay"),
        ("--settings other.csv", "one JSON object"),
        ("--settings typo.json", "`max_exercise`, which is not one of the settings"),
        ("--html m", "is an input"),
    ],
)
def test_bad_input_gets_its_remedy(folder, line, message):
    (folder / "other.csv").write_text("learner,item,correct\nu,x,1\n")
    (folder / "typo.json").write_text('{"max_exercise": 3}')
    assert message in simulate(line, status=1)
