import io

import pyarrow.parquet

from tests.support.service import as_csv, problem


def test_predictions_for_a_file_of_pairs_keep_its_order(service, trained):
    pairs = [("u0900", "e03", 1), ("nobody", "e03", ""), ("u0001", "new", 0)]
    answer = service.client.post(
        "/exports/predictions", params={"model": trained, "format": "parquet"}, content=as_csv(pairs)
    )
    request = {"model": trained, "pairs": [{"learner_id": u, "exercise_id": e} for u, e, _ in pairs]}
    served = zip(request["pairs"], (1, None, 0), service.call("POST", "/predict", request)["predictions"], strict=True)
    found = pyarrow.parquet.read_table(io.BytesIO(answer.content)).to_pylist()
    assert found == [pair | {"correct": correct} | prediction for pair, correct, prediction in served]
    problem(
        service.client.post("/exports/predictions", params={"model": trained}, content="learner_id\na\n"),
        422,
        "exercise_id",
    )
