"""What these commands add to click's: help under headings, and options that may be left out."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import click

GENERAL = "Options"


class HeadedOption(click.Option):
    def __init__(self, spellings: Sequence[str], heading: str, **settings: Any) -> None:
        super().__init__(spellings, **settings)
        self.heading = heading


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        """Passes on only what was given, so that defaults are the API's, and what does not apply can be refused."""
        ctx.params = {name: value for name, value in ctx.params.items() if value not in (None, ())}
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict[str, list[tuple[str, str]]](list, {GENERAL: []})
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                sections[getattr(option, "heading", GENERAL)].append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class Section(click.Group):
    """Commands that `fairdiag --help` lists together, under this group's help."""

    command_class = Command


class SectionedGroup(click.Group):
    def __init__(self, sections: Sequence[Section], **settings: Any) -> None:
        super().__init__(commands=[one for section in sections for one in section.commands.values()], **settings)
        self.sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in self.sections:
            with formatter.section(section.help or ""):
                formatter.write_dl([(name, command.help or "") for name, command in section.commands.items()])
