"""Words and IDs that are spelt in more than one way."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from ..errors import DataError

_ROUNDED = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d{2,3}")
_SPREADSHEET_DATE = re.compile(r"\d\d?-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)")
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|NUM!|DIV/0!|N/A|#+)")


@lru_cache(maxsize=4096)
def folded(text: str) -> str:
    """What all spellings of a word share: `No-go` and `nogo `, or `77.0` and `77`."""
    plain = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    plain = re.sub(r"(?<=[^\W\d])([-_](?=[^\W\d])|\.$)", "", plain)
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain)


def lookalikes(levels: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The pairs of levels that are two spellings of one word."""
    seen: dict[str, str] = {}
    for level in levels:
        if (other := seen.setdefault(folded(level), level)) != level:
            yield other, level


def other_spellings(words: Collection[str], levels: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each level that is none of the words but spells one of them, after that word."""
    meant = {folded(word): word for word in words}
    for level in levels:
        if level not in words and folded(level) in meant:
            yield meant[folded(level)], level


def respelling(column: str, level: str, word: str) -> str:
    return (
        f"If they are the same, set `recode: {{{column}: {{{level!r}: {word!r}}}}}`, or replace it "
        "in the DataFrame. If not, give one a name that is less alike."
    )


def doubtful_ids(ids: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each ID that may be several people's, or only one of a person's IDs, with the reason."""
    for name in ids:
        if any(form.fullmatch(name) for form in (_ROUNDED, _SPREADSHEET_DATE, _SPREADSHEET_ERROR)):
            problem = (
                f"a spreadsheet seems to have rewritten the ID as {name!r}, which several people "
                "may now share. Export the IDs again as text; if it is one person's, `recode` it."
            )
            yield name, problem
    for one, other in lookalikes(ids):
        problem = f"{one!r} and {other!r} would be two people. {respelling('subject', other, one)}"
        yield from ((one, problem), (other, problem))


def spelt_as(ids: Iterable[str], subjects: Collection[str]) -> list[str]:
    """A participants table's IDs as the trial table spells them, where it has them."""
    ids, known = list(ids), set(subjects)
    free = {_bare(name): name for name in sorted(known.difference(ids))}
    spelt = [name if name in known else free.get(_bare(name), name) for name in ids]
    unpadded = {_bare(name).lstrip("0"): name for name in sorted(known.difference(spelt))}
    for name in spelt:
        if name not in known and (other := unpadded.get(_bare(name).lstrip("0"))):
            raise DataError(
                f"the participants table has {name!r} where the trials have {other!r}, as when a "
                f"spreadsheet drops zeros. {respelling('subject', name, other)}"
            )
    return spelt


def _bare(name: str) -> str:
    return folded(name.removeprefix("sub-"))
