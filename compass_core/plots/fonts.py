"""Fonts for the characters that the figures' own font lacks, such as Chinese and Japanese."""

import warnings
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

FONT = "DejaVu Sans"  # comes with matplotlib


def add_fallbacks(figure: Figure) -> None:
    """Give each label the installed fonts that it needs, or say what to install."""
    for axis in (own for axes in figure.axes for own in (axes.xaxis, axes.yaxis)):
        if not isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.get_ticklabels()  # which are otherwise written only as they are drawn
    undrawn = set()
    for text in figure.findobj(Text):
        families = {
            letter: _family_with(letter) for letter in text.get_text() if not letter.isascii()
        }
        undrawn |= {letter for letter, family in families.items() if family is None}
        if fallbacks := [own for own in dict.fromkeys(families.values()) if own and own != FONT]:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))
    if undrawn:
        warnings.warn(
            f"No installed font has {''.join(sorted(undrawn))}, so the figure shows boxes. Install "
            "one that does, such as Noto Sans CJK (fonts-noto-cjk on Debian and Ubuntu).",
            stacklevel=2,
        )


@cache
def _family_with(letter: str) -> str | None:
    own = font_manager.get_font(font_manager.findfont(FONT))
    if own.get_char_index(ord(letter)) or not letter.isprintable():
        return FONT
    for path in _installed():
        with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps
            font = FT2Font(path)
            if font.scalable and font.get_char_index(ord(letter)):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return None


@cache
def _installed() -> list[str]:
    """Read from the disk, since matplotlib's own list misses a font that was installed later."""
    paths = [path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower()]
    return sorted(paths, key=lambda path: ("sans" not in path.lower(), "Regular" not in path, path))
