"""Titled option groups in `--help`."""

from collections.abc import Callable
from typing import Any

import click

GENERAL_GROUP = "General"


class GroupedOption(click.Option):
    def __init__(self, *declarations: Any, group: str, **attributes: Any) -> None:
        super().__init__(*declarations, **attributes)
        self.group = group


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write one section per group, in order of first declaration, with `GENERAL_GROUP` last."""
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", GENERAL_GROUP), []).append(record)
        for title in sorted(groups, key=lambda title: title == GENERAL_GROUP):
            with formatter.section(f"{title} options"):
                formatter.write_dl(groups[title])


def create_option_group(title: str) -> Callable[..., Any]:
    """Return a replacement for `click.option` whose options are listed under `title`."""
    return lambda *flags, **attributes: click.option(*flags, cls=GroupedOption, group=title, **attributes)
