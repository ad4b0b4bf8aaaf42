"""From the optimizer's reply to a candidate. There is no way to say a model in it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from experiments.optimizer import changes
from experiments.optimizer.blocks import DECORATION, Block, header, read_blocks
from experiments.optimizer.instructions import BLANKS
from experiments.pipelines.prompts import HyperparameterValue, VersionSpec

LONGEST_REASON = 2000
LONGEST_REPLY = 500_000
TRUTHS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
FILLER_WORDS = re.compile(r"(?:(?:to|in|the|template|hyperparameter) )+", re.IGNORECASE)
FOR = re.compile(r" for ", re.IGNORECASE)


class UnclearError(Exception):
    """A block that can't be applied. The message is for the optimizer."""


@dataclass(frozen=True)
class ReadProposal:
    candidate: VersionSpec
    reason: str
    faults: list[str]
    is_ended: bool


def read_proposal(reply: str, parent: VersionSpec, categories: Collection[str]) -> ReadProposal:
    """`categories` are those that guidance may be given for. Never raises: what is wrong is in `faults`."""
    if len(reply) > LONGEST_REPLY:
        return ReadProposal(parent, "", ["The reply is far too long."], is_ended=False)
    preface, *blocks = read_blocks(reply)
    draft = _Draft(parent, categories)
    faults = []
    for block, following in zip(blocks, [*blocks[1:], preface], strict=False):
        try:
            draft.apply(block, following)
        except UnclearError as error:
            faults.append(str(error))
    keywords = [block.keyword for block in blocks]
    reason = next((block.text for block in blocks if block.keyword == "REASON" and block.text), preface.text)
    if set(keywords) <= {"REASON", "END"}:
        name = next(iter(parent.templates))
        faults.append(f'The reply has no change. Write a line such as "=== APPEND {name} ===" and the text under it.')
    if keywords.count("WITH") > keywords.count("REPLACE"):
        faults.append("A WITH block must follow a REPLACE IN block.")
    if any(blank in block.text for block in blocks for blank in BLANKS):
        faults.append("Put your own words in place of the form's words in brackets.")
    if not reason.strip():
        faults.append('The reply has no reason. Write the line "=== REASON ===" and the reason under it.')
    candidate = replace(changes.with_texts(parent, draft.texts), hyperparameters=draft.hyperparameters)
    return ReadProposal(candidate, reason.strip()[:LONGEST_REASON], list(dict.fromkeys(faults)), "END" in keywords)


class _Draft:
    def __init__(self, parent: VersionSpec, categories: Collection[str]) -> None:
        self.parent = parent
        self.categories = categories
        self.texts = changes.texts(parent)
        self.hyperparameters = dict(parent.hyperparameters)

    def apply(self, block: Block, following: Block) -> None:
        match block.keyword:
            case "APPEND":
                for place in self._places(block.target):
                    if block.text not in (old := self.texts.get(place, "")):
                        self.texts[place] = f"{old.rstrip()}\n\n{block.text}".lstrip("\n")
            case "GUIDANCE" if not FOR.search(block.target):
                raise UnclearError("GUIDANCE needs a template and a category: === GUIDANCE NAME FOR CATEGORY ===")
            case "TEMPLATE" | "GUIDANCE":
                for place in self._places(block.target):
                    self._rewrite(place, block.text)
            case "REPLACE":
                if following.keyword != "WITH":
                    raise UnclearError("A REPLACE IN block must be followed by a WITH block.")
                for place in self._places(block.target):
                    self._replace(place, block.text, following.text)
            case "SET":
                name, _, value = block.target.partition("=")
                name = _named(name, self.hyperparameters, "hyperparameter")
                self.hyperparameters[name] = _value(name, value.strip() or block.text, self.hyperparameters[name])
            case "MODEL":
                raise UnclearError("Only a person changes the models.")

    def _places(self, target: str) -> list[changes.Place]:
        name, *scope = FOR.split(target, maxsplit=1)
        name = _named(name, changes.names(self.parent), "template")
        if not scope:
            return [(name, None)]
        listed = scope if scope[0] in self.categories else scope[0].split(",")
        return [(name, _named(category, self.categories, "category")) for category in listed]

    def _rewrite(self, place: changes.Place, text: str) -> None:
        old = self.texts.get(place, "")
        if any(map(header, old.split("\n"))):
            raise UnclearError(f"A line in {changes.place(*place)} looks like a header. Edit it by REPLACE or APPEND.")
        if text != old.strip():  # Models often repeat what they leave alone.
            self.texts[place] = text

    def _replace(self, place: changes.Place, passage: str, wording: str) -> None:
        old = self.texts.get(place, "")
        if not passage or old.count(passage) != 1:
            raise UnclearError(f"The passage to replace must occur exactly once in {changes.place(*place)}.")
        self.texts[place] = old.replace(passage, wording).rstrip()


def _named(written: str, names: Collection[str], what: str) -> str:
    if written in names:
        return written
    plain = written.strip(DECORATION + "<>").casefold()
    filler = FILLER_WORDS.match(plain)
    short = plain[filler.end() if filler else 0 :].strip(DECORATION).removesuffix(".md")
    for spelling in (plain, short):
        if len(matches := [name for name in names if name.casefold() == spelling]) == 1:
            return matches[0]
    raise UnclearError(f"There is no {what} {written[:60]!r}. Choose from: {', '.join(sorted(names)[:30]) or 'none'}.")


def _value(name: str, written: str, current: HyperparameterValue) -> HyperparameterValue:
    if isinstance(current, str):
        return written.strip().strip('"`')
    text = written.strip().partition("\n")[0].removeprefix(name).strip(DECORATION).rstrip(".")
    try:
        if isinstance(current, bool):
            return TRUTHS[text.casefold()]
        number = float(text)
    except (KeyError, ValueError):
        raise UnclearError(f"{name} takes {'true or false' if isinstance(current, bool) else 'a number'}.") from None
    return int(number) if isinstance(current, int) and number.is_integer() else number
