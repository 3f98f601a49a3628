"""docs/cli.md lists the real options. Run this file to write its tables anew."""

import re
import shlex
from pathlib import Path

import click
import pytest

from g3p.cli.data_options import data_options
from g3p.cli.main import COMMANDS, main
from g3p.cli.shared_options import budget_options, run_options

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"(<!-- options: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
ROOT = click.Context(main, info_name="g3p", **main.context_settings)


def flags(command):
    return [parameter.opts[0] for parameter in command.params if isinstance(parameter, click.Option)]


def shared_groups():
    groups = {"learning": run_options, "resource": budget_options, "reading": data_options}
    return {name: click.command(name)(decorator(lambda: None)) for name, decorator in groups.items()}


def row(option, context):
    spelling, _ = option.get_help_record(context)
    extra = option.get_help_extra(context)
    default = extra.get("default", "required" if option.required else "").strip("()")
    assert option.help, f"{spelling} has no help"
    meaning = re.sub(r"'(\S[^']*)'(?!\w)", r"`\1`", re.sub(r"(?<=\w)'(?=\w)", "’", option.help)).replace(
        "’", "'"
    )
    cells = [f"`{spelling.replace('INTEGER RANGE', 'N').replace('INTEGER', 'N')}`", default, meaning]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def block(name):
    groups = shared_groups()
    command = groups.pop(name, None) or main.get_command(ROOT, name)
    context = click.Context(command, ROOT, name)
    taken = [group for group in groups if set(flags(groups[group])) <= set(flags(command))]
    inherited = {flag for group in taken for flag in flags(groups[group])}
    own = [each for each in command.params if each.opts[0] in set(flags(command)) - inherited]
    parts = []
    if name in COMMANDS:
        parts.append(
            f"```text\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```\n"
        )
    if own:
        parts.append(
            "| option | default | meaning |\n|---|---|---|\n" + "".join(row(each, context) for each in own)
        )
    if taken and name in COMMANDS:
        parts.append(f"Its other options: {', '.join(f'[{each}](#{each}-options)' for each in taken)}.\n")
    return "\n" + "\n".join(parts) + "\n"


def refreshed(text):
    return BLOCK.sub(lambda found: found[1] + block(found[2]) + found[3], text)


def test_the_reference_has_every_command_with_its_real_options():
    text = (DOCS / "cli.md").read_text(encoding="utf-8")
    assert {name for _, name, _ in BLOCK.findall(text)} == {*COMMANDS, *shared_groups()}
    assert text == refreshed(text), "run: python tests/cli/test_reference.py"


@pytest.mark.parametrize("page", ["cli.md", "reports.md"])
def test_the_examples_use_real_flags(page):
    examples = re.findall(r"^g3p \w+ [^\[\n]*$", (DOCS / page).read_text(encoding="utf-8"), re.MULTILINE)
    assert examples
    for _, name, *words in (shlex.split(example, comments=True) for example in examples):
        assert {word for word in words if word.startswith("--")} <= set(flags(main.get_command(ROOT, name)))


if __name__ == "__main__":
    reference = DOCS / "cli.md"
    reference.write_text(refreshed(reference.read_text(encoding="utf-8")), encoding="utf-8")
