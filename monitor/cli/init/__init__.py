import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from reference.core import InputError
from reference.serving import PLATFORMS


def init(
    broker: Annotated[str, typer.Option(metavar="HOST:PORT", help="Kafka's address.")],
    topic: Annotated[str, typer.Option("--topic", metavar="TOPIC", help="The topic with the model's predictions.")],
    responses: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="If that holds only requests: their responses.")
    ] = None,
    registry_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The schema registry, if there is one.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(metavar="FILE", help="Labeled rows, if you have any.")] = None,
    layout: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"If it is not recognised: one of {', '.join(PLATFORMS)}.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Each class, in the model's order. Repeatable.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the settings.")] = Path("monitor.toml"),
) -> None:
    """Look at a topic, say what it holds, and write settings that run. Credentials come from HARDNESS_* variables."""
    from monitor.cli.init.settings_file import settings_text
    from monitor.cli.init.summary import print_survey
    from monitor.cli.init.survey import survey
    from monitor.settings.loading import settings_from
    from monitor.transport.kafka import KafkaTransport

    if out.exists():
        raise InputError(f"{out} exists already. Move it away, or name another file with --out.")
    if reference and not reference.exists():
        raise InputError(f"--reference {reference} does not exist.")
    tables: dict[str, Any] = {"kafka": {"bootstrap_servers": broker}, "topics": {"input": topic}, "input": {}}
    if responses:
        tables["topics"]["responses"], tables["input"]["format"] = responses, "json" if layout else "oip-v2"
    if registry_url:
        tables["input"] = {"format": "registry", "registry_url": registry_url}
    tables["input"] |= {key: value for key, value in (("layout", layout), ("classes", classes)) if value}
    settings = settings_from(tables, "the flags and the environment")
    with closing(KafkaTransport(settings.kafka)) as transport:
        found = survey(settings, transport, reference)
    print_survey(found)
    out.write_text(settings_text(found, reference), encoding="utf-8")
    print(
        f"Wrote {out}. Read it, and then start the monitor:\n\n  hardness-monitor run --config {shlex.quote(str(out))}"
    )
