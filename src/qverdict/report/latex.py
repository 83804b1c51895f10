"""A table as LaTeX."""

from qverdict.report.formats import MINUS, NOTHING, printable
from qverdict.report.tables import Table

ROWS_PER_PAGE = 40
_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\`{}",
        # At the start of a row, these would be read as arguments of the line break before.
        "[": "{[}",
        "*": "{*}",
        "-": "{-}",  # Two would join into a dash.
        "±": r"$\pm$",
        MINUS: "$-$",
        NOTHING: "--",
    }
)


def escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def latex(table: Table) -> str:
    """A `tabular` to put in a float of one's own, or a `longtable` if no page would hold that."""
    long = table.n_rows > ROWS_PER_PAGE
    kind = "longtable" if long else "tabular"
    lines = [
        f"% {printable(table.caption)}",
        rf"% Needs \usepackage{{booktabs{',longtable' * long}}}.",
        rf"\begin{{{kind}}}{{ll{'r' * (len(table.headings) - 1)}}}",
        r"\toprule",
        _row(["dataset", *table.headings]),
    ]
    for at, (dataset, rows) in enumerate(table.groups.items()):
        lines.append(r"\addlinespace" if at else r"\midrule" + r"\endhead" * long)
        lines += [_row([dataset if row is rows[0] else "", *row]) for row in rows]
    return "\n".join([*lines, r"\bottomrule", rf"\end{{{kind}}}", ""])


def _row(cells: list[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"
