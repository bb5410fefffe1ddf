"""When two names are one person's."""

import re
import unicodedata

import pandas as pd


def one_spelling(name: str) -> str:
    """Equal for `P01`, `p_1` and `p1`; for `001`, `1` and `1.0`; and for any form of an accent."""
    text = "".join(c for c in _folded(name) if unicodedata.category(c) != "Cf").strip()
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    text = re.sub(r"^(\d+)[.,]0*$", r"\1", text)  # a spreadsheet took it for a number
    text = re.sub(r"(?<!\d)0+(?=\d)", "", text)
    # Between digits a separator must stay, or 1-11 would be 11-1.
    return re.sub(
        r"(?<=([^\W_]))[\s_.-]+(?=([^\W_]))",
        lambda gap: "-" if gap[1].isdigit() and gap[2].isdigit() else "",
        text,
    )


def spelt_alike(names: pd.Series) -> pd.Series:
    """Each person under one of the spellings that they have, in lower case."""
    spellings = {name: one_spelling(name) for name in sorted(names.unique(), key=_folded)}
    first = {spelling: _folded(name) for name, spelling in reversed(spellings.items())}
    return names.map({name: first[spelling] for name, spelling in spellings.items()})


def _folded(name: str) -> str:
    """macOS writes an accent as a character of its own, and other systems do not."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
