"""The roles that conventional column titles indicate."""

import re
from typing import Literal

type Role = Literal["label", "sequence", "source", "position", "start", "end", "count", "ignored"]

TITLES_BY_ROLE: dict[Role, str] = {
    "label": "label call syllable symbol token tag pos upos event behavior behaviour annotation note element "
    "word sound gesture state action category class code phone phoneme unit type signal",
    "sequence": "sequence seq bout song sentence sent utterance trial phrase string form",
    "source": "individual animal subject participant speaker singer caller session recording file filename "
    "observation day date site group condition id",
    "position": "position order index rank step",
    "start": "start begin onset time timestamp datetime t seconds",
    "end": "end stop offset",
    "count": "count counts frequency freq n occurrences",
    "ignored": "notes comment comments remarks duration",
}
ROLE_BY_TITLE = {title: role for role, titles in TITLES_BY_ROLE.items() for title in titles.split()}
TITLE_SUFFIX = re.compile(r"(?:id|no|nr|num|number|type|label|name|time|times|s|sec|secs|seconds|ms)$")
MONTH = re.compile(r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


def infer_role(title: str) -> Role | None:
    """Return the role that the column `title` conventionally has, or None if it is unknown."""
    word = re.sub(r"\(.*?\)|[\W_]", "", title.casefold())
    if word in ROLE_BY_TITLE:
        return ROLE_BY_TITLE[word]
    stem = TITLE_SUFFIX.sub("", word)
    role = ROLE_BY_TITLE.get(stem) or ROLE_BY_TITLE.get(TITLE_SUFFIX.sub("", stem))
    if role == "label" and word.endswith("time"):
        return "start"
    if role == "label" and word.endswith(("id", "no", "nr", "num", "number")):
        return None  # `call_id` may identify either a call or a call type
    if role is None and re.search(r"[ _.-]id$", title.casefold()):
        return "source"
    return role


def is_conventional_title(title: str) -> bool:
    """Check that `title` has a role and is not short: `n` and `pos` are as likely to be symbols."""
    return len(title) > 3 and infer_role(title) is not None


def get_series_pattern(title: str) -> str | None:
    """Replace the numbers and months in a title such as `t12` or `Jul.93`. Give None if it has none."""
    pattern, replacement_count = re.subn(f"(?:[0-9]+|{MONTH.pattern})", "#", title.casefold())
    return pattern if replacement_count else None


def find_single_title(head: str) -> str:
    """Return the first line of `head` if it is the title of a single column of symbols or sequences."""
    first_line, _, body = head.strip().partition("\n")
    title = first_line.strip(' \t\r,;"')
    if not (title.isalpha() and is_conventional_title(title) and infer_role(title) in ("label", "sequence")):
        return ""
    tokens = re.findall(r'[^\s,;"]+', body)
    return title if len(tokens) > 1 and title not in tokens else ""
