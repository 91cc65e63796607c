import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from reference.core import InputError


def init(
    broker: Annotated[str, typer.Option(metavar="HOST:PORT", help="Kafka's address.")],
    topic: Annotated[str, typer.Option(help="The topic with the model's predictions.")],
    responses: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="If that holds only requests: their responses.")
    ] = None,
    registry_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The schema registry, if there is one.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(metavar="FILE", help="Labeled rows, if you have any.")] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the settings.")] = Path("monitor.toml"),
) -> None:
    """Look at a topic, say what it holds, and write settings that run. Credentials come from HARDNESS_* variables."""
    from monitor.cli.init.settings_file import settings_text
    from monitor.cli.init.survey import print_survey, survey
    from monitor.settings.loading import settings_from
    from monitor.transport.kafka import KafkaTransport

    if out.exists():
        raise InputError(f"{out} exists already. Move it away, or name another file with --out.")
    if reference and not reference.exists():
        raise InputError(f"--reference {reference} does not exist.")
    tables: dict[str, Any] = {"kafka": {"bootstrap_servers": broker}, "topics": {"input": topic}, "input": {}}
    if responses:
        tables["topics"]["responses"], tables["input"]["format"] = responses, "oip-v2"
    if registry_url:
        tables["input"] = {"format": "registry", "registry_url": registry_url}
    settings = settings_from(tables, "the flags and the environment")
    with closing(KafkaTransport(settings.kafka)) as transport:
        found = survey(settings, transport)
    print_survey(found)
    out.write_text(settings_text(found, reference), encoding="utf-8")
    print(
        f"Wrote {out}. Read it, and then start the monitor:\n\n  hardness-monitor run --config {shlex.quote(str(out))}"
    )
