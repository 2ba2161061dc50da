"""Ontologies in OBO 1.2 and 1.4: the is_a and part_of edges that always hold, within each namespace.

The tags are read here, since obonet drops the qualifiers that limit an edge, and fastobo refuses lines of comment.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from orderwood.datasets.labels.ontology import Edge, Ontology
from orderwood.errors import InputError, counted, quoted, some

# The values of a frame by tag, each with its qualifiers.
Frame = dict[str, list[tuple[str, str]]]

_TAGS = "id|is_a|namespace|name|default-namespace|alt_id|relationship|is_obsolete|replaced_by|xref"
# The start of a frame, or one of those tags with the rest of its line.
_LINE = re.compile(rf"\n[^\S\n]*+(?:\[([^\]\n]*+)|({_TAGS})[^\S\n]*+:(.*))")
_NO_TAG = re.compile(r"\n[^\S\n]*+([^\s:!\[][^:\n]*+)(?!:)")
# A value, its qualifiers in braces, and a comment. A backslash escapes any character.
_VALUE = re.compile(r'((?:[^\\!{]++|\\.?|\{(?!\s*[\w:.-]+\s*=))*+)(\{(?:[^"}]++|"(?:[^"\\]++|\\.)*+")*+\})?')
_LIMITED = re.compile(r'\b(?:gci_relation|gci_filler|all_only)\s*=|\b(?:maxC|c)ardinality\s*=\s*"?0')
_ESCAPES = {"n": " ", "t": " ", "W": " "}
_PART_OF = re.compile(r"(?:.*[#/:])?part[_ ]of|(?:.*/)?BFO[:_]0000050")


def read_obo(name: str, content: bytes, namespace: str | None) -> Ontology:
    header, terms, relations = _frames(name, content)
    default = _first(header, "default-namespace")
    spaces = {key: _first(term, "namespace") or default for key, term in terms.items()}
    if namespace is not None and namespace not in spaces.values():
        offered = some(sorted(filter(None, set(spaces.values()))))
        raise InputError(f"{name} has no namespace {quoted(namespace)}. Give one of: {offered}.")
    left_out = {key: "obsolete" for key, term in terms.items() if _first(term, "is_obsolete") == "true"}
    left_out |= {key: "other-namespace" for key in terms if namespace not in (None, spaces[key])}
    current = {key: term for key, term in terms.items() if key not in left_out}
    if not current:
        raise InputError(f"{name} has no [Term] in use. Give an ontology such as go-basic.obo.")
    primary = {other: key for key, term in terms.items() for other, _ in term.get("alt_id", ())}
    wholes, dropped = _part_of_relations(relations), Counter[str]()
    edges: list[Edge] = []
    tops = set()
    for key, term in current.items():
        parents, above = [], [own if own in current else primary.get(own, own) for own in _above(term, wholes, dropped)]
        for own in above:
            if own not in terms or left_out.get(own) == "obsolete":
                dropped["to terms that are obsolete or not defined"] += 1
            elif own not in current or (spaces[own] != spaces[key] and None not in (spaces[own], spaces[key])):
                dropped["between namespaces"] += 1
            else:
                parents.append(own)
        edges += [(parent, key) for parent in parents] or [(None, key)]
        tops |= {key} if not above else set()
    aliases = {key: _successors(key, terms, primary, current) for key in (*primary, *left_out) if key not in current}
    left_out |= {other: left_out[key] for other, key in primary.items() if key in left_out}
    counts = ", ".join(f"{number:,} {why}" for why, number in dropped.most_common())
    return Ontology(
        name,
        edges,
        {key: title for key, term in current.items() if (title := _first(term, "name"))},
        {key: own for key, own in aliases.items() if own},
        left_out,
        roots=frozenset(tops & {parent for parent, _ in edges}),
        tops={key: space for parent, key in edges if parent is None and (space := spaces[key])},
        set_aside=(f"{counted(dropped.total(), 'edge')} of {name} ({counts})",) if dropped else (),
    )


def _frames(name: str, content: bytes) -> tuple[Frame, dict[str, Frame], dict[str, Frame]]:
    """The header, the terms and the relations. Frames with one id are one."""
    frames: list[tuple[str, Frame]] = [("", defaultdict(list))]
    text = "\n" + content.decode().replace("\r\n", "\n").replace("\r", "\n")
    if bad := _NO_TAG.search(text):
        number = text.count("\n", 0, bad.end())
        raise InputError(
            f"{name}, line {number}: {quoted(bad[1].strip())} is no tag with a value. Correct it, or start it with !."
        )
    kind, frame = "", frames[0][1]
    for opened, tag, rest in _LINE.findall(text):
        if not tag:
            kind, frame = opened.strip(), defaultdict(list)
            frames.append((kind, frame))
        elif tag != "xref" or kind == "Typedef":
            frame[tag].append(_value(rest) if "\\" in rest or "{" in rest else (rest.partition("!")[0].strip(), ""))
    by_kind: dict[str, dict[str, Frame]] = defaultdict(dict)
    for at, (kind, frame) in enumerate(frames[1:]):
        if len(ids := {key for key, _ in frame.get("id", ())}) != 1:
            number = text.count("\n", 0, [found.end() for found in _LINE.finditer(text) if not found[2]][at])
            raise InputError(f"{name}, line {number}: the [{kind}] has {counted(len(ids), 'id')}. Give it one.")
        if (merged := by_kind[kind].setdefault(ids.pop(), frame)) is not frame:
            for tag, values in frame.items():
                merged[tag] += values
    return frames[0][1], by_kind["Term"], by_kind["Typedef"]


def _value(text: str) -> tuple[str, str]:
    found = _VALUE.match(text)
    assert found is not None
    value = re.sub(r"\\(.)", lambda one: _ESCAPES.get(one[1], one[1]), found[1]) if "\\" in text else found[1]
    return value.strip(), found[2] or ""


def _first(frame: Frame, tag: str) -> str | None:
    return frame[tag][0][0] if tag in frame else None


def _part_of_relations(relations: Mapping[str, Frame]) -> set[str]:
    """The ids that are part_of by their Typedef, whatever they are called, and its subrelations."""
    found = {"part_of", "BFO:0000050"} | {
        key
        for key, frame in relations.items()
        if any(_PART_OF.fullmatch(value) for tag in ("id", "name") for value, _ in frame.get(tag, ()))
        or any(_PART_OF.fullmatch(value.partition(" ")[0]) for value, _ in frame.get("xref", ()))
    }
    while (
        below := {key for key, frame in relations.items() if found & {own for own, _ in frame.get("is_a", ())}} - found
    ):
        found |= below
    return found


def _above(term: Frame, wholes: set[str], dropped: Counter[str]) -> Iterator[str]:
    stated = dict.fromkeys(((value.split() or [""])[0], limits) for value, limits in term.get("is_a", ()))
    others = dict.fromkeys((*[*value.split(), "", ""][:2], limits) for value, limits in term.get("relationship", ()))
    for relation, parent, limits in (*(("is_a", *own) for own in stated), *others):
        if relation != "is_a" and relation not in wholes:
            dropped["of other relations than is_a and part_of"] += 1
        elif limits and _LIMITED.search(limits):
            dropped["that hold only in some cases, as with gci_relation"] += 1
        else:
            yield parent


def _successors(
    key: str, terms: Mapping[str, Frame], primary: Mapping[str, str], current: Mapping[str, Frame]
) -> tuple[str, ...]:
    """The terms in use that an alternative or obsolete ID leads to."""
    reached = [key]
    for own in reached:
        if own not in current:
            onward = [other for other, _ in terms.get(own, {}).get("replaced_by", ())]
            reached += [other for other in (*onward, primary.get(own)) if other and other not in reached]
    return tuple(own for own in reached if own in current)
