"""docs/cli.md lists the real options. Run this file to write its tables anew."""

import re
from pathlib import Path

import click

from g3p.cli.learner_commands import monotonic_options
from g3p.cli.main import COMMANDS, main
from g3p.cli.options import budget_options, data_options, pick_option, run_options, split_options

PAGE = Path(__file__).parents[2] / "docs/cli.md"
BLOCK = re.compile(r"(<!-- options: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
ROOT = click.Context(main, info_name="g3p", **main.context_settings)
SHARED = {
    "reading": data_options,
    "learning": run_options,
    "splitting": split_options,
    "monotonic": monotonic_options,
    "picking": pick_option,
    "resource": budget_options,
}


def rows_of(command, context):
    return [row(each, context) for each in command.params if isinstance(each, click.Option)]


def row(option, context):
    spelling, _ = option.get_help_record(context)
    assert option.help, f"{spelling} has no help"
    meaning = re.sub(r"(?<!\w)'(\S[^']*)'(?!\w)", r"`\1`", option.help)
    meaning = re.sub(r"\s+\[default: (.*)]", r" Default: \1.", meaning)
    if default := option.get_help_extra(context).get("default", "").strip("()"):
        meaning += f" Default: {default}."
    entries = [f"`{re.sub('INTEGER( RANGE)?', 'N', spelling)}`", meaning + " Required." * option.required]
    return "| " + " | ".join(entry.replace("|", "\\|") for entry in entries) + " |\n"


def block(name):
    """A command's usage and its own options. Those that it shares with others are listed once, by group."""
    groups = {group: click.command(group)(decorator(lambda: None)) for group, decorator in SHARED.items()}
    command = groups.pop(name, None) or main.get_command(ROOT, name)
    context = click.Context(command, ROOT, name)
    rows = rows_of(command, context)
    taken = [group for group in groups if set(rows_of(groups[group], context)) <= set(rows)]
    inherited = {each for group in taken for each in rows_of(groups[group], context)}
    parts = []
    if name in COMMANDS:
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
        links = re.sub(r", ([^,]*)$", r" and \1", ", ".join(f"[{each}](#{each}-options)" for each in taken))
        parts.append(f"`{usage}` takes the {links} options.\n")
    if own := [each for each in rows if each not in inherited]:
        parts.append("| Option | Meaning |\n|---|---|\n" + "".join(own))
    return "\n" + "\n".join(parts) + "\n"


def refreshed(text):
    return BLOCK.sub(lambda found: found[1] + block(found[2]) + found[3], text)


def test_the_reference_has_every_command_with_its_real_options():
    text = PAGE.read_text("utf-8")
    assert {name for _, name, _ in BLOCK.findall(text)} == {*COMMANDS, *SHARED}
    assert text == refreshed(text), "run: python tests/cli/test_reference.py"


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
