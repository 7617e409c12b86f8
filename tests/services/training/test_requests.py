from app.services.training.requests import PipelineOptions


def test_the_documented_choices_are_those_of_the_cores_tables():
    fields = PipelineOptions.model_json_schema()["properties"]
    logs = ["irt", "irt-1pl", "irt-3pl", "mirt", "concept", "mirt-concept", "ncdm"]
    assert fields["backbone"]["enum"] == ["auto", *logs, "mlp", "autoint"]
    assert fields["method"]["anyOf"][0]["enum"] == ["fairwisa", "fairwisa-published", "fairint", "penalty"]
    parts = ["reconstructor", "detection", "interaction_constraint", "prediction_constraint"]
    assert fields["without"]["items"]["enum"] == parts
