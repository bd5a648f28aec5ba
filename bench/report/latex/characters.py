"""Any text as LaTeX that prints it, and the room that it takes."""

import re
import string
import unicodedata
from functools import lru_cache

from bench.report.text import printable

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)) | {
    **{"±": "pm", "∞": "infty", "→": "to", "≥": "geq", "≤": "leq", "·": "cdot", "µ": "mu"},
    **{"†": "dagger", "‡": "ddagger", "×": "times", "~": "sim", "\\": "backslash"},
}
_COMMANDS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, the \\ before it would take [ and * for its own arguments.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {character: f"$\\{name}$" for character, name in _SYMBOLS.items()}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
    | {"^": r"\textasciicircum{}", "–": "--", "—": "---", "…": r"\ldots{}"}
    | {"²": "$^2$", "³": "$^3$", "°": r"$^\circ$"}
)
_ACCENTED = frozenset("àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœšžčćńřłÀÁÂÄÅÆÇÈÉÊÍÑÓÔÖØÚÜŠŽČŁ")
"""Letters that pdflatex can set without a package."""
_LONGEST_WORD = 24

_EMS = {
    **dict.fromkeys(string.ascii_lowercase, 0.64),
    **dict.fromkeys(string.digits + "aog/*?", 0.575),
    **dict.fromkeys("cersz", 0.52),
    **dict.fromkeys("ft()-_ ", 0.45),
    **dict.fromkeys("ijl.,:;'[]", 0.36),
    **dict.fromkeys("BCEFIJLPSTZ", 0.83),
    **dict.fromkeys("ADGHKNOQRUVXYmw±=+", 0.95),
    "…": 1.55,
}
"""At least each character's width in Computer Modern at 7 pt, the widest of the sizes used."""
_WIDEST, _BOLD = 1.35, 1.15


def escaped(text: str) -> str:
    pieces, before = [], ""
    for character in unicodedata.normalize("NFC", printable(text)):
        # Two hyphens would be set as a dash, and two apostrophes as a quotation mark.
        pieces += ["{}"] if character == before and character in "-'" else []
        pieces.append(_command(character))
        before = character
    return "".join(pieces)


def _command(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isascii() or character in _ACCENTED:
        return character
    # pdflatex would stop at it. The other engines set it, given a font that has it.
    return rf"\ifdefined\pdftexversion?\else{{{character}}}\fi{{}}"


def prose(text: str) -> str:
    """Escaped, and with places at which a line may break within a long label."""
    pieces = re.split(rf"(?<=\S{{{_LONGEST_WORD}}})(?=\S)", text)
    return r"\hspace{0pt}".join(map(escaped, pieces))


@lru_cache(maxsize=4096)
def ems(text: str, bold: bool = False) -> float:
    """Its width, in multiples of the font's size, or a little more."""
    return sum(_EMS.get(character, _WIDEST) for character in text) * (_BOLD if bold else 1)
