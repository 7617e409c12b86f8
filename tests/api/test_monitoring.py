from prometheus_client.parser import text_string_to_metric_families


def test_metrics_count_requests_jobs_and_loaded_versions(service, trained):
    def sample(name, **labels):
        families = text_string_to_metric_families(service.client.get("/metrics", headers=headers).text)
        return sum(
            s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items()
        )

    headers = service.key("monitor")
    before = sample("fairdiag_requests_total", route="/diagnose", status="200")
    service.diagnose(trained, responses=[])
    assert sample("fairdiag_requests_total", route="/diagnose", status="200") == before + 1
    assert sample("fairdiag_jobs", status="succeeded") == service.call("GET", "/jobs?status=succeeded")["total"]
    assert 1 <= sample("fairdiag_loaded_versions") <= 16
    assert [sample(f"fairdiag_{name}") for name in ("workers", "database_up", "broker_up", "queue_age_seconds")] == [
        1,
        1,
        1,
        0,
    ]
    assert service.call("GET", "/health/ready") == {"status": "ok", "problems": []}
