"""Letting a learner's options, and further learners, follow `--learner NAME` without quotes."""

import difflib
import os
import re

import click

_FLAG = "--learner"
_LEARNER = re.compile(r"(rule|rich|dd|boosted-dd|scorecard|forest)([:(].*)?")
_OPTION = re.compile(r"--[\w-]+(=.*)?|[\w-]+=.*")
_TYPO = 0.85  # how like one of the command's own options a word must be, to be left for click to correct


class LearnersWithOptions(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = [name for param in self.get_params(ctx) for name in param.opts]
        words: list[str] = []
        for word in args:
            if word.startswith(f"{_FLAG}="):
                words += word.split("=", 1)
            elif words[-2:-1] == [_FLAG]:
                words[-1:] = _continued(words[-1], word, own)
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def _continued(learner: str, word: str, own: list[str]) -> list[str]:
    """What takes the place of a learner's text and of the word after it."""
    key, equals, value = word.partition("=")
    open_option = re.search(r" (--[\w-]+)$", learner)
    if open_option and open_option[1] == "--grammar":  # the one value that can be a file
        return [f"{learner} {_quoted(word)}"]
    if open_option and open_option[1] in ("--increasing", "--decreasing"):  # its commas part no options
        return [f'{learner} "{word}"']
    if os.path.isfile(word):  # noqa: PTH113 (Path raises on a long word, such as a seed rule)
        return [learner, word]
    if word.startswith("-") and difflib.get_close_matches(key, own, cutoff=_TYPO):
        return [learner, word]
    if _LEARNER.fullmatch(word):
        return [learner, _FLAG, word]
    if _OPTION.fullmatch(word):
        return [f"{learner} {key}{equals}{_quoted(value)}"]
    return [f"{learner} {_quoted(word)}"] if open_option else [learner, word]


def _quoted(value: str) -> str:
    mark = "'" if '"' in value else '"'
    return f"{mark}{value}{mark}" if " " in value else value
