import torch

from app.core.evaluation import drift

NONE = torch.empty(0), torch.empty(0, dtype=torch.bool)


def test_a_handful_of_unknown_rows_is_no_reason_to_retrain():
    assert drift.measure(*NONE, unknown_share=1 / 3, rows=3).reasons == []
    assert drift.measure(*NONE, unknown_share=10 / 49, rows=49).reasons != []


def test_one_slip_at_an_easy_exercise_is_no_drift_and_many_are():
    def drifted(slips):
        logit, zeros = torch.full((slips,), 3.5), torch.zeros(slips)
        found = drift.measure(logit, zeros.bool(), unknown_share=0, rows=slips, exercise=zeros.long())
        return found.drifted, bool(found.reasons)

    assert drifted(1) == drifted(2) == ([], False)
    assert drifted(8) == ([0], True)
