import numpy as np
from scipy.special import expit

from tests.support.service import as_csv, unique


def test_drift_is_quiet_until_exercises_change(service, cohort):
    name, random = service.upload(cohort), np.random.default_rng(0)
    service.run_job("pipeline", dataset=name, model=name, backbone="irt")

    def drift_after(term, leaked):
        logit = cohort.slope * random.normal(size=(300, 1)) + cohort.intercept + 3 * (np.arange(40) < leaked)
        rows = (
            (f"{term}-{u}", f"e{e:02}", int(c))
            for (u, e), c in np.ndenumerate(random.random(logit.shape) < expit(logit))
        )
        service.call("POST", f"/datasets/{name}/responses", content=as_csv(rows))
        return service.call("GET", f"/models/{name}/drift")

    assert service.call("GET", f"/models/{name}/drift")["count"] == 0
    same, changed = drift_after("spring", 0), drift_after("summer", 4)
    assert (same["count"], same["retrain"], same["drifted_exercises"]) == (12_000, False, [])
    assert abs(same["log_loss"] - same["held_out"]["log_loss"]) < 0.02
    assert changed["retrain"]
    assert {"e00", "e01", "e02", "e03"} >= set(changed["drifted_exercises"]) != set()


def test_drift_judges_a_return_to_an_exercise_by_its_new_outcome_and_a_duplicate_not_at_all(service, cohort):
    name, header = unique(), "learner_id,exercise_id,correct,timestamp"
    first = [(*row, "2026-01-01T09:00:00Z") for row in cohort.rows()][:5000]
    for _ in range(2):
        service.call("POST", f"/datasets/{name}/responses", content=as_csv(first, header))
        if service.client.get(f"/models/{name}").is_error:
            service.run_job("pretrain", dataset=name, model=name, backbone="irt", repeats="first")
    assert service.call("GET", f"/models/{name}/drift")["count"] == 0
    again = [(learner, exercise, 0, "2026-02-01T09:00:00Z") for learner, exercise, _, _ in first]
    service.call("POST", f"/datasets/{name}/responses", content=as_csv(again, header))
    found = service.call("GET", f"/models/{name}/drift")
    assert (found["count"], found["observed"], found["retrain"]) == (5000, 0, True)
