"""The text of a search: clauses such as `status IN (FAILED, TIMED_OUT)`, joined by AND."""

import re
from dataclasses import dataclass, field

from headrace.errors import InvalidArgument
from headrace.statuses import WorkflowStatus

_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s,()'"]+)"""
_CLAUSE = re.compile(
    rf"""(?P<field>\w+)
    (?: \s*(?P<sign>[<>]=?|=) \s*(?P<value>{_VALUE})
      | \s+IN\s*\( (?P<values>\s*{_VALUE}(?:\s*,\s*{_VALUE})*) \s*\) )
    (?: \s+AND\s+ | \Z )""",
    re.IGNORECASE | re.VERBOSE,
)
_FIELDS = ("workflowType", "status", "workflowId", "correlationId", "version")
_END_OF_TIME = 253_402_300_799_000


@dataclass
class Query:
    values: dict[str, set[str]] = field(default_factory=dict)
    """For each field that is asked about, those that match."""
    since: int = 0
    until: int = _END_OF_TIME
    """Of the start, in milliseconds since 1970. `until` itself is left out."""
    words: list[str] = field(default_factory=list)
    """In lower case. All must occur in the workflow's summary."""

    def allows(self, name: str, value: object) -> bool:
        return name not in self.values or (value is not None and str(value) in self.values[name])

    def require(self, name: str, values: set[str]) -> None:
        self.values[name] = self.values.get(name, values) & values

    def bound(self, sign: str, time: int) -> None:
        if sign in (">", ">=", "="):
            self.since = min(max(self.since, time + (sign == ">")), _END_OF_TIME)
        if sign in ("<", "<=", "="):
            self.until = min(self.until, time + (sign != "<"))


def read_query(text: str, free_text: str = "") -> Query:
    query, text, at = Query(words=_words(free_text)), text.strip(), 0
    while at < len(text) and text != "*":
        if not (clause := _CLAUSE.match(text, at)):
            raise InvalidArgument(
                f"the query cannot be read from {text[at:]!r:.100}; "
                "join clauses such as workflowType = 'orders' or status IN (FAILED, TIMED_OUT) with AND"
            )
        given = re.findall(_VALUE, clause["value"] or clause["values"])
        _add(
            query,
            clause["field"],
            clause["sign"],
            [one.strip(one[0]) if one[0] in "'\"" else one for one in given],
        )
        at = clause.end()
    return query


def _add(query: Query, name: str, sign: str | None, values: list[str]) -> None:
    if name == "startTime":
        if not (sign and re.fullmatch(r"[0-9]{1,19}", values[0])):
            raise InvalidArgument(
                "compare startTime with milliseconds since 1970, as in startTime > 1700000000000"
            )
        query.bound(sign, int(values[0]))
    elif name not in _FIELDS:
        raise InvalidArgument(
            f"Headrace cannot search by {name!r:.100}; use {', '.join(_FIELDS)} or startTime"
        )
    elif sign not in (None, "="):
        raise InvalidArgument(f"{name} cannot be compared with {sign}; use = or IN")
    elif name == "status" and (unknown := set(values) - set(WorkflowStatus)):
        raise InvalidArgument(f"there is no status {min(unknown)!r:.100}; use {', '.join(WorkflowStatus)}")
    else:
        query.require(name, set(values))


def _words(free_text: str) -> list[str]:
    """A phrase in double quotes is one word. Any word may be part of a longer one, so a * adds nothing."""
    found = re.findall(r'"([^"]*)"|(\S+)', free_text)
    if any(word in ("OR", "NOT") for _, word in found):
        raise InvalidArgument("freeText has no OR and no NOT; give words that must all occur")
    return [kept for phrase, word in found if word != "AND" and (kept := (phrase or word.strip("*")).lower())]
