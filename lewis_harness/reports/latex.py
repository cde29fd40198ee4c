"""Tables as LaTeX, in which any text is printed as it is."""

import re
import unicodedata
from collections.abc import Sequence

from lewis_harness.jobs.labels import one_line

PAGE_ROWS = 36
_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)),
    **{"±": "pm", "×": "times", "·": "cdot", "→": "to", "←": "gets", "≤": "leq", "≥": "geq"},
    **{"≈": "approx", "∞": "infty", "√": "surd", "†": "dagger", "‡": "ddagger", "µ": "mu"},
}
_WORDS = {
    **{"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"},
    **{"<": "textless", ">": "textgreater", "'": "textquotesingle", "`": "textasciigrave"},
    **{"…": "dots", "–": "textendash", "—": "textemdash", "§": "S", "°": "textdegree"},
    **{"‘": "textquoteleft", "’": "textquoteright"},
    **{"“": "textquotedblleft", "”": "textquotedblright"},
    **{"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O"},
    **{"ł": "l", "Ł": "L", "ı": "i"},
}
_COMMANDS = {
    **{character: rf"$\{name}$" for character, name in _MATH.items()},
    **{character: rf"\{name}{{}}" for character, name in _WORDS.items()},
    **{character: rf"\{character}" for character in "&%$#_{}"},
    **{"[": "{[}", "*": "{*}"},  # after \\ they would be its arguments
    **{'"': r"\texttt{\char34}", "−": "$-$", "²": "$^2$", "³": "$^3$", "\xa0": "~"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def tabular(header: list[str], rows: list[list[str]], names: int) -> str:
    """The first `names` columns are words, and the rest numbers."""
    head, *body = (_line(row, names) for row in (header, *rows))
    begin = rf"\begin{{tabular}}{{{'l' * names}{'r' * (len(header) - names)}}}"
    return "\n".join(
        [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


def fitted(
    header: list[str], rows: list[list[str]], caption: str, notes: Sequence[str], names: int
) -> str:
    """What is too wide for the page is shrunk, and what is too long goes on in another tabular."""
    blocks = [escape(caption) + r"\par\nopagebreak"] if caption else []
    for start in range(0, max(1, len(rows)), PAGE_ROWS):
        page = tabular(header, rows[start : start + PAGE_ROWS], names)
        blocks.append(f"{_SHRUNK}{{%\n{page}}}\\par")
    if notes:
        blocks.append(rf"{{\footnotesize {escape(' '.join(notes))}\par}}")
    lines = [rf"\smallskip\noindent {block}" for block in blocks]
    return "\n".join([r"\par % Needs \usepackage{booktabs,graphicx}", *lines, ""])


def escape(text: str) -> str:
    """A character that plain LaTeX lacks is shown by its code point."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # two would be joined into one sign


def _line(row: list[str], names: int) -> str:
    numbers = (re.sub(r"(?<!\w)-(?=\d)", "−", cell) for cell in row[names:])
    return " & ".join(map(escape, [*row[:names], *numbers])) + r" \\"


def _character(character: str) -> str:
    if character in _COMMANDS or character.isascii():
        return _COMMANDS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        base = r"\i" if letter == "i" else letter
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}]"
