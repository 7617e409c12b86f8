"""The client of a running service. FAIRDIAG_URL says where it is, and FAIRDIAG_KEY holds the key."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.commands import options
from app.cli.commands.options import Given, option, taking

cli = typer.Typer()

PANEL = "With a running service (FAIRDIAG_URL, FAIRDIAG_KEY)"

Model = Annotated[str, typer.Argument(help="maths, maths@3 or maths@alias.")]
CONCEPTS = {"concept": option(list[str], "A concept to report. Repeat it for more. All if not given.")}


@cli.command(rich_help_panel=PANEL)
@taking(options.TRAINING, options.TRAINING_DATA)
def upload(
    given: Given,
    file: options.File,
    dataset: Annotated[
        str | None, typer.Option(help="The dataset to create or append to. By default, the file's name.")
    ] = None,
    train: Annotated[bool, typer.Option("--train", help="Then run a pipeline, and wait for it.")] = False,
    model: Annotated[str | None, typer.Option(help="The model to train. By default, the dataset's name.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the file is read, and store nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Upload a response log or records. Columns that would be dropped are never sent."""
    from app.cli.client import connection, uploads
    from app.cli.output import answers, progress

    name, settings = (
        dataset or file.name.split(".")[0],
        {key: given.pop(key) for key in options.TRAINING if key in given},
    )
    if (settings or model) and not train:
        raise typer.BadParameter("--model, --backbone and --max-relative-auc-loss need --train.")
    with connection.connected() as service:
        with progress.bars() as start:
            answer: dict[str, Any] = {
                "dataset": name,
                **uploads.send_file(service, file, name, given, start, dry_run=dry_run),
            }
            if train and not dry_run:
                request: dict[str, Any] = {"kind": "pipeline", "dataset": name, "model": model or name, **settings}
                job = service.follow(service.call("POST", "/jobs", json=request), start("Training"))
                answer |= {"model": request["model"], "job": job["id"], **job["result"]}
        answers.show(answer, answers.receipt, as_json)


@cli.command(rich_help_panel=PANEL)
@taking(CONCEPTS)
def diagnose(
    given: Given,
    model: Model,
    learners: Annotated[list[str], typer.Argument(help="One id for a diagnosis by concept, or several for a list.")],
    as_json: options.Json = False,
) -> None:
    """Diagnose learners from their logged responses."""
    from app.cli.client import connection
    from app.cli.output import answers

    request: dict[str, Any] = {"model": model, "concepts": given.get("concept")}
    with connection.connected() as service:
        if len(learners) == 1:
            answer = service.call("POST", "/diagnose", json=request | {"learner_id": learners[0]})
            answers.show(answer, answers.diagnosis, as_json)
        else:
            request["learners"] = [{"learner_id": name} for name in learners]
            answer = service.call("POST", "/diagnose/batch", json=request)
            answers.show(answer, lambda found: answers.diagnoses(learners, found), as_json)


@cli.command(rich_help_panel=PANEL)
def jobs(
    job_id: Annotated[int | None, typer.Argument(metavar="[ID]", help="One job. Without it, the latest.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end, and fail if it does.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the job.")] = False,
    limit: Annotated[int, typer.Option(help="How many jobs to list.")] = 20,
    as_json: options.Json = False,
) -> None:
    """List jobs, or show, follow or cancel one."""
    from app.cli.client import connection
    from app.cli.output import answers, progress

    if job_id is None and (wait or cancel):
        raise typer.BadParameter("--wait and --cancel need a job's ID.")
    with connection.connected() as service:
        if job_id is None:
            answers.show(service.call("GET", "/jobs", params={"limit": limit})["items"], answers.jobs, as_json)
            return
        job = service.call("POST", f"/jobs/{job_id}/cancel") if cancel else service.call("GET", f"/jobs/{job_id}")
        if wait and not cancel:
            with progress.bars() as start:
                job = service.follow(job, start("Training"))
        answers.show(job, answers.fields, as_json)


@cli.command(rich_help_panel=PANEL)
def models(
    name: Annotated[str | None, typer.Argument(help="One model, to list its versions.")] = None,
    release: Annotated[int | None, typer.Option(metavar="VERSION", help="Make this version live.")] = None,
    as_json: options.Json = False,
) -> None:
    """List models or one model's versions, or release a version."""
    from app.cli.client import connection
    from app.cli.output import answers

    if name is None and release is not None:
        raise typer.BadParameter("--release needs a model's NAME.")
    with connection.connected() as service:
        if name is None:
            answers.show(service.every("/models"), answers.models, as_json)
            return
        path = f"/models/{connection.segment(name)}"
        if release is not None:
            service.call("PUT", f"{path}/aliases/live", json={"version": release})
        aliases, versions = service.call("GET", path)["aliases"], service.every(f"{path}/versions")
        for version in versions:
            version["aliases"] = [alias for alias, number in aliases.items() if number == version["version"]]
        answers.show(versions, answers.versions, as_json)


@cli.command(rich_help_panel=PANEL)
@taking(
    CONCEPTS,
    options.NO_HEADER,
    options.ANSWERS,
    options.READING,
    predict=option(Path, "Export predictions for these records, or pairs of learner and exercise."),
    with_concepts=option(bool, "Give each concept columns.", None, "--concepts/--no-concepts"),
)
def export(
    given: Given,
    model: Model,
    out: options.Out = None,
    as_json: Annotated[bool, typer.Option("--json", help="Describe the file that was written as JSON.")] = False,
) -> None:
    """Export every learner's diagnosis, or predictions for a file."""
    from app.cli.client import connection
    from app.cli.output import answers, files

    if as_json and out is None:
        raise typer.BadParameter("--json needs --out, since the export itself takes standard output.")
    predict = given.pop("predict", None)
    with connection.connected() as service, files.output(out, predict) as file:
        query = given | {"model": model, "format": files.format_of(out)}
        if predict is None:
            call = service.http.stream("GET", "/exports/diagnoses", params=query)
        else:
            from app.cli.client.uploads import needed_for_prediction

            body, query = needed_for_prediction(service, predict, query)
            call = service.http.stream("POST", "/exports/predictions", params=query, content=body)
        with call as answer:
            size = sum(map(file.write, connection.checked(answer).iter_bytes()))
    if out:
        answers.show({"file": str(out), "format": query["format"], "bytes": size}, answers.fields, as_json)
