"""Labels and numbers as people read them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

from rich.cells import cell_len, set_cell_size

EMPTY = "–"
CURVES = {"sqrt": "square root", "log": "logarithm", "logit": "log-odds"}
"""The curved scales on which a target may be modelled."""
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp")


def printable(text: str) -> str:
    """One line, without the characters that would steer a terminal or break an SVG."""
    if text.isprintable():
        return text
    return "".join(
        " " if c.isspace() else "�" if unicodedata.category(c) in _UNPRINTABLE else c for c in text
    )


def clip(text: str, columns: int) -> str:
    """Shortened in the middle, since the labels of a grid differ at their ends."""
    text = printable(text)
    if cell_len(text) <= columns:
        return text
    start = set_cell_size(text, (columns - 1) // 2).rstrip()
    end = set_cell_size(text[::-1], columns // 2).rstrip()[::-1]
    return f"{start}…{end}"


def name(label: str) -> str:
    """A label, for a sentence or a title."""
    return clip(label.strip(), 64)


def with_article(label: str) -> str:
    """As in "a GP" and "an SVM". Any other name reads best without one."""
    article = "an" if label[0] in "AEFHILMNORSX" else "a"
    return f"{article} {name(label)}" if label.isalpha() and label.isupper() else name(label)


def listed(items: Iterable[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    shown = list(items)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names(labels: Iterable[str], most: int = 4) -> str:
    return listed(map(name, labels), most)


def places(labels: Iterable[str], most: int = 4) -> str:
    """Datasets, with a grid's variants as one: "a and b[n=1, 2]"."""
    values: dict[str, list[str]] = {}
    for label in labels:
        if variant := re.fullmatch(r"(.*\[.*=)([^=]*)\]", label):
            values.setdefault(variant[1], []).append(variant[2])
        else:
            values[label] = []
    return names((f"{s}{', '.join(own)}]" if own else s for s, own in values.items()), most)


def left_out(shown: int, total: int, what: str, where: str) -> list[str]:
    """A sentence on what a bound cut off, if it cut off anything."""
    if total <= shown:
        return []
    return [f"Showing {shown:,} of {total:,} {what}; {where} has them all."]


def number(value: float, digits: int = 3) -> str:
    """With `digits` significant digits, and all those before the point."""
    if math.isnan(value):
        return EMPTY
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    if -3 <= int(power) < 7:
        return f"{value:,.{max(digits - 1 - int(power), 0)}f}"
    return f"{mantissa}e{int(power)}"


def fixed(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if abs(value) < 1e6 else number(value)


def interval(low: float, high: float, spelled: Callable[[float], str] = number) -> str:
    """Empty where there is none, or where its ends read the same."""
    ends = spelled(low), spelled(high)
    return "" if math.isnan(low + high) or ends[0] == ends[1] else f"({', '.join(ends)})"


def rounded(value: float) -> str:
    """Two significant digits, for a factor or an interpolated size."""
    return number(float(f"{value:.2g}"), 2)


def about(value: float) -> str:
    """One significant digit."""
    return size(float(f"{value:.1g}"))


def percent(share: float) -> str:
    """Never rounded to all or to nothing, unless it is."""
    if math.isnan(share):
        return EMPTY
    if 0 < share < 0.0995:
        return "<0.1%" if share < 0.0005 else f"{share:.1%}"
    return ">99%" if 0.995 <= share < 1 else f"{share:z.0%}"


def p_value(p: float) -> str:
    return "<1e-15" if p < 1e-15 else number(p, 2)


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return EMPTY
    return f"{number(1000 * seconds)} ms" if seconds < 1 else f"{number(seconds)} s"


def size(value: float) -> str:
    return f"{value:,.0f}"


def broken(label: str, most: float, width: Callable[[str], float], slack: float = 1) -> list[str]:
    """Into lines: after a space or a sign, and within a word only if it is `slack` times `most`."""
    lines = [""]
    for word in re.split(r"(?<=[ \-_/,=:])|(?=\[)", label):
        for piece in [word] if width(word.rstrip()) <= slack * most else word:
            if lines[-1] and width((lines[-1] + piece).rstrip()) > most:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]
