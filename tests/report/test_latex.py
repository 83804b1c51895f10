import shutil
import subprocess

import pytest

from qverdict.report.latex import escaped, latex
from qverdict.report.tables import Table


def test_special_characters_are_escaped():
    assert escaped(r"$x^$ a_b% \input{f}") == (
        r"\$x\textasciicircum{}\$ a\_b\% \textbackslash{}input\{f\}"
    )


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="LaTeX is not installed"
)
@pytest.mark.parametrize("rows_each", [1, 10])
def test_a_table_of_hostile_names_compiles_and_shows_them(hostile, tmp_path, rows_each):
    names = [*hostile, "[1]", "*a&b#", r"\input{f}", "a--b"]
    groups = {name: [["m", "\N{MINUS SIGN}0.5 ± 0.1"] for _ in range(rows_each)] for name in names}
    table = latex(Table("t", "one\n\\fail", ["model", "MCC"], groups))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}"
        f"\\begin{{document}}\n{table}\\end{{document}}",
        encoding="utf-8",
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "paper.pdf", "-"], text=True)
    assert text.count("0.5") == rows_each * len(names)
    # LaTeX's default font draws "_" as a rule and "^" as an accent, which cannot be read back.
    assert all(name in text for name in names if not {"_", "^"} & set(name))
