"""Tables in LaTeX, cut and shrunk to fit a page."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# In characters and lines of \scriptsize. An article's page takes about 90 by 66 unshrunk.
_WIDTH, _CELL_WIDTH, _HEADING_WIDTH, _HEIGHT = 120, 34, 12, 60
_NOTE_WIDTH = 80

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ or a rule, a leading [ or * would be read as an argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "†": r"\dag{}",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "λ": r"$\lambda$",
    "γ": r"$\gamma$",
    "δ": r"$\delta$",
}


@dataclass(frozen=True)
class Bold:
    text: str

    def __str__(self) -> str:
        return self.text


Row = Sequence[str | Bold]


def latex_floats(title: str, rows: Sequence[Row], notes: Sequence[str], rule: int | None) -> str:
    """`rows` start with the headings. A rule follows the first `rule` of the others.

    Columns that do not fit go into further blocks, and lines that do not into further floats.
    """
    widths = [_column_width(column) for column in zip(*rows, strict=True)]
    pages: list[list[str]] = [[]]
    left = _HEIGHT
    for keys, columns in _blocks(rows, widths):
        shown = [*keys, *columns]
        heading, *lines_of_rows = (_line([(row[i], widths[i]) for i in shown]) for row in rows)
        # A row with nothing in this block is left out of it.
        kept = [n for n, row in enumerate(rows[1:]) if any(str(row[i]) for i in columns or keys)]
        ruled = next((n for n in kept if rule and n >= rule), None)
        body = [
            ((r"\midrule " if n == ruled else "") + lines_of_rows[n][0], lines_of_rows[n][1])
            for n in kept
        ]
        while body:
            if pages[-1] and left < heading[1] + 3 + sum(height for _, height in body):
                pages.append([])
                left = _HEIGHT
            left -= heading[1] + 3
            lines: list[str] = []
            while body and (not lines or body[0][1] <= left):
                text, height = body.pop(0)
                lines.append(text)
                left -= height
            pages[-1] += _tabular(len(shown), heading[0], lines)
    for note in notes:
        for text in textwrap.wrap(note, _NOTE_WIDTH * (_HEIGHT - 2), break_on_hyphens=False):
            if (left := left - (height := len(text) // _NOTE_WIDTH + 1)) < 0:
                pages.append([])
                left = _HEIGHT - height
            pages[-1].append(rf"{{\raggedright {escape(text)}\par}}\smallskip")
    # LaTeX gives a table a number of its own.
    caption = re.sub(r"^Table (?=\d)", "The article's table ", title)
    floats = (_float(caption, page, number > 0) for number, page in enumerate(pages))
    # LaTeX can hold back only so many floats.
    return "".join("\\clearpage\n" + each if n % 10 == 9 else each for n, each in enumerate(floats))


def _column_width(column: Row) -> int:
    heading, *cells = map(str, column)
    longest_word = max(
        (len(word) for cell in (heading, *cells) for word in cell.split()), default=1
    )
    widest = max((min(len(cell), _CELL_WIDTH) for cell in cells), default=0)
    return max(min(longest_word, 2 * _CELL_WIDTH), widest, min(len(heading), _HEADING_WIDTH))


def _blocks(rows: Sequence[Row], widths: Sequence[int]) -> Iterator[tuple[range, range]]:
    """The leading columns that name a row, and the others of each block, of about equal width."""
    unique = (n for n in range(1, 5) if len({tuple(row[:n]) for row in rows}) == len(rows))
    keys = range(min(next(unique, 1), len(widths)))
    spaced = [width + 2 for width in widths]
    room = max(_WIDTH - sum(spaced[: len(keys)]), _WIDTH // 3)
    total = sum(spaced[len(keys) :])
    share, start, used = total / max(1, -(-total // room)), len(keys), 0
    for index in range(len(keys), len(widths)):
        if used >= share:
            yield keys, range(start, index)
            start, used = index, 0
        used += spaced[index]
    yield keys, range(start, len(widths))


def _line(cells: Sequence[tuple[str | Bold, int]]) -> tuple[str, int]:
    """One row, and its height in lines."""
    texts, height = [], 1
    for cell, width in cells:
        lines = textwrap.wrap(str(cell), width, break_on_hyphens=False)
        text = r"\\".join(map(escape, lines))
        if len(lines) > 1:
            text = rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{text}\end{{tabular}}"
        texts.append(rf"\textbf{{\boldmath {text}}}" if isinstance(cell, Bold) else text)
        height = max(height, len(lines))
    return " & ".join(texts) + r" \\", height


def _tabular(columns: int, heading: str, lines: Sequence[str]) -> list[str]:
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * columns}}}",
        *(r"\toprule", heading, r"\midrule", *lines, r"\bottomrule"),
        r"\end{tabular}}\par\medskip",
    ]


def _float(caption: str, content: Sequence[str], continued: bool) -> str:
    lines = [
        r"\begin{table}[tp]",
        r"\providecommand{\resizebox}[3]{#3}% without graphicx nothing is shrunk",
        *([r"\addtocounter{table}{-1}"] if continued else []),
        rf"\caption{{{escape(caption)}{' (continued)' if continued else ''}}}\smallskip",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        *content,
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    return "".join(_character(character) for character in " ".join(text.split()))


def _character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    # pdfLaTeX stops at characters outside its default fonts, so those show their code point.
    typesets = " " <= character < "\x7f" or ("À" <= character <= "ÿ" and character not in "ÐðÞþ")
    return character if typesets else f"(U+{ord(character):04X})"
