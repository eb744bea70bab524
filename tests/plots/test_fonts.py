import io
import warnings

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from compass_core.plots import fonts
from compass_core.plots.style import new_figure


@pytest.fixture
def installed(monkeypatch):
    """The paths of all the fonts that the machine seems to have."""
    paths = []
    monkeypatch.setattr(fonts, "_installed", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    fonts._family_with.cache_clear()
    yield paths
    fonts._family_with.cache_clear()


def write_font(path, letters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    builder, glyph, names = FontBuilder(1000), pen.glyph(), [".notdef", "peak"]
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "peak"))
    builder.setupGlyf(dict.fromkeys(names, glyph))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Peaks", "styleName": "Regular", "psName": "Peaks"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def draw(kind):
    figure, [[axes]] = new_figure()
    axes.bar(["左", "é"], [1, 2], label="みぎ")
    axes.legend()
    figure.savefig(io.BytesIO(), format=kind)


def test_an_installed_font_draws_what_ours_cannot(installed, tmp_path):
    installed.append(write_font(tmp_path / "peaks.ttf", "左みぎ"))
    with warnings.catch_warnings(action="error"):
        draw("png")
        draw("pdf")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_without_one_the_user_is_told_what_to_install(installed):
    with pytest.warns(UserWarning, match="ぎみ左.*Install.*Noto Sans CJK"):
        draw("png")
