"""Graphs from GraphML and edge-list files."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lewis_env.checks import InputError

if TYPE_CHECKING:
    import networkx as nx

GRAPHML = (".graphml", ".xml")
DELIMITERS = {".csv": ",", ".tsv": "\t"}
HEADERS = (["source", "target"], ["from", "to"])
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")  # "007" is a name
_WEIGHT = re.compile(r"([-+]?[0-9.]+(e[-+]?[0-9]+)?|\{.*\})?", re.IGNORECASE)

Rows = dict[int, list[str]]  # by the number of the line


def read_graph(path: Path, directed: bool) -> "nx.Graph":
    """`directed` is for an edge list; GraphML says it itself. Nodes may all spell integers."""
    from xml.etree.ElementTree import ParseError

    import networkx as nx

    path = path.expanduser()
    suffix = path.suffix.lower()
    try:
        if suffix in GRAPHML:
            graph = nx.read_graphml(path)
        else:
            edges = ("\n".join(row[:2]) for row in _checked_rows(path, suffix).values())
            kind = nx.DiGraph if directed else nx.Graph
            graph = nx.parse_edgelist(edges, None, "\n", kind, data=False)
    except (OSError, ValueError, KeyError, ParseError, csv.Error, nx.NetworkXError) as error:
        raise InputError(f"graph file {str(path)!r} cannot be read: {error}") from None
    return nx.relabel_nodes(graph, int) if _integers(graph) else graph


def _checked_rows(path: Path, suffix: str) -> Rows:
    """NetworkX's reader would pass over a line that is no edge, and take a header for one."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    if suffix in DELIMITERS:
        return _without_header(_table(lines, DELIMITERS[suffix]), needed=True)
    return _without_header(_edge_list(lines), needed=False)


def _integers(names: Iterable[str]) -> bool:
    return all(map(_INTEGER.fullmatch, names))


def _edge_list(lines: list[str]) -> Rows:
    rows = {}
    for number, line in enumerate(lines, start=1):
        fields = line.partition("#")[0].split(maxsplit=2)
        if not fields or fields[0].startswith("%"):
            continue
        weight = "".join(fields[2:]).strip()
        if len(fields) < 2 or not _WEIGHT.fullmatch(weight) or fields[0].endswith((",", ";")):
            raise _bad_line(number, line, "two nodes and perhaps a weight, with spaces between")
        rows[number] = fields
    return rows


def _table(lines: list[str], delimiter: str) -> Rows:
    rows: Rows = {}
    columns = [0, 1]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for number, row in enumerate(reader, start=1):
        fields = [field.strip() for field in row]
        if not any(fields) or fields[0].startswith("#"):
            continue
        titles = [field.lower() for field in fields]
        for header in HEADERS:
            if not rows and set(header) <= set(titles):
                columns = [titles.index(title) for title in header]
        edge = [fields[column] for column in columns if column < len(fields)]
        if len(edge) < 2 or not all(edge) or reader.line_num > number:
            raise _bad_line(number, lines[number - 1], f"two nodes with {delimiter!r} between")
        rows[number] = edge
    return rows


def _without_header(rows: Rows, needed: bool) -> Rows:
    if not rows:
        return rows
    (number, first), *others = rows.items()
    if [field.lower() for field in first[:2]] in HEADERS:
        return dict(others)
    numbered = others and _integers(node for _, row in others for node in row[:2])
    if (needed or numbered) and not _integers(first[:2]):
        raise _bad_line(number, " ".join(first), "an edge of integers or the header source, target")
    return rows


def _bad_line(number: int, line: str, allowed: str) -> InputError:
    return InputError(f"line {number} must be {allowed}, not {line[:60]!r}")
