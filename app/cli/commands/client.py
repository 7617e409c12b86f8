"""The client of a running service. FAIRDIAG_URL says where it is, and FAIRDIAG_KEY holds the key."""

from pathlib import Path
from typing import Any

import click

from app.cli.client.connection import checked, connected, segment
from app.cli.commands import options
from app.cli.commands.base import Section
from app.cli.commands.options import INPUT, option
from app.cli.output import answers, files
from app.cli.output.progress import bars

group = Section(help="With a running service (FAIRDIAG_URL, FAIRDIAG_KEY)")

model_argument = click.argument("model", help="maths, maths@3 or maths@alias.")
concept_option = option("--concept", str, "A concept to report. Repeat it for more. All if not given.", multiple=True)


@group.command()
@options.file
@option("--dataset", str, "The dataset to create or append to. By default, the file's name.")
@option("--dry-run", bool, "Show how the file is read, and store nothing.", is_flag=True)
@options.json
@option("--train", bool, "Then run a pipeline, and wait for it.", is_flag=True)
@option("--model", str, "The model to train. By default, the dataset's name.")
@options.training
@options.training_data
def upload(file: Path, dry_run: bool, as_json: bool, train: bool, dataset: str = "", **given: Any) -> None:
    """Upload a response log or records. Columns that would be dropped are never sent."""
    from app.cli.client.uploads import send_file  # loads Arrow, which most commands do without

    dataset, model = dataset or file.name.split(".")[0], given.pop("model", None)
    settings = {name: given.pop(name) for name in ("backbone", "max_relative_auc_loss") if name in given}
    if (settings or model) and not train:
        raise click.UsageError("--model, --backbone and --max-relative-auc-loss need --train.")
    with connected() as service:
        with bars() as start:
            answer = {"dataset": dataset} | send_file(service, file, dataset, given, start, dry_run=dry_run)
            if train and not dry_run:
                request = {"kind": "pipeline", "dataset": dataset, "model": model or dataset} | settings
                job = service.follow(service.call("POST", "/jobs", json=request), start("Training"))
                answer |= {"model": request["model"], "job": job["id"], **job["result"]}
        answers.show(answer, answers.receipt, as_json)


@group.command()
@model_argument
@click.argument("learners", nargs=-1, required=True, help="One id for a diagnosis by concept, or several for a list.")
@concept_option
@options.json
def diagnose(model: str, learners: tuple[str, ...], as_json: bool, concept: tuple[str, ...] | None = None) -> None:
    """Diagnose learners from their logged responses."""
    request: dict[str, Any] = {"model": model, "concepts": concept}
    with connected() as service:
        if len(learners) == 1:
            answer = service.call("POST", "/diagnose", json=request | {"learner_id": learners[0]})
            answers.show(answer, answers.diagnosis, as_json)
        else:
            request["learners"] = [{"learner_id": name} for name in learners]
            answer = service.call("POST", "/diagnose/batch", json=request)
            answers.show(answer, lambda found: answers.diagnoses(learners, found), as_json)


@group.command()
@click.argument("job_id", type=int, required=False, metavar="[ID]", help="One job. Without it, the latest.")
@option("--wait", bool, "Follow the job to its end, and fail if it does.", is_flag=True)
@option("--cancel", bool, "Cancel the job.", is_flag=True)
@option("--limit", int, "How many jobs to list.", default=20, show_default=True)
@options.json
def jobs(wait: bool, cancel: bool, limit: int, as_json: bool, job_id: int | None = None) -> None:
    """List jobs, or show, follow or cancel one."""
    if job_id is None and (wait or cancel):
        raise click.UsageError("--wait and --cancel need a job's ID.")
    with connected() as service:
        if job_id is None:
            answers.show(service.call("GET", "/jobs", params={"limit": limit})["items"], answers.jobs, as_json)
            return
        job = service.call("POST", f"/jobs/{job_id}/cancel") if cancel else service.call("GET", f"/jobs/{job_id}")
        if wait and not cancel:
            with bars() as start:
                job = service.follow(job, start("Training"))
        answers.show(job, answers.fields, as_json)


@group.command()
@click.argument("name", required=False, help="One model, to list its versions.")
@option("--release", int, "Make this version live.", metavar="VERSION")
@options.json
def models(as_json: bool, name: str | None = None, release: int | None = None) -> None:
    """List models or one model's versions, or release a version."""
    if name is None and release is not None:
        raise click.UsageError("--release needs a model's NAME.")
    with connected() as service:
        if name is None:
            answers.show(service.every("/models"), answers.models, as_json)
            return
        path = f"/models/{segment(name)}"
        if release is not None:
            service.call("PUT", f"{path}/aliases/live", json={"version": release})
        aliases, versions = service.call("GET", path)["aliases"], service.every(f"{path}/versions")
        for version in versions:
            version["aliases"] = [alias for alias, number in aliases.items() if number == version["version"]]
        answers.show(versions, answers.versions, as_json)


@group.command()
@model_argument
@options.out
@option("--json as_json", bool, "Describe the file that was written as JSON.", is_flag=True)
@option("--concepts/--no-concepts with_concepts", bool, "Give each concept columns.", default=None)
@concept_option
@option("--predict", INPUT, "Export predictions for these records, or pairs of learner and exercise.")
@options.answers
@options.no_header
@options.reading
def export(as_json: bool, out: Path | None = None, predict: Path | None = None, **query: Any) -> None:
    """Export every learner's diagnosis, or predictions for a file."""
    if as_json and out is None:
        raise click.UsageError("--json needs --out, since the export itself takes standard output.")
    with connected() as service, files.output(out, predict) as file:
        query["format"] = files.format_of(out)
        if predict is None:
            call = service.http.stream("GET", "/exports/diagnoses", params=query)
        else:
            from app.cli.client.uploads import needed_for_prediction

            body, query = needed_for_prediction(service, predict, query)
            call = service.http.stream("POST", "/exports/predictions", params=query, content=body)
        with call as answer:
            size = sum(map(file.write, checked(answer).iter_bytes()))
    if out:
        answers.show({"file": str(out), "format": query["format"], "bytes": size}, answers.fields, as_json)
