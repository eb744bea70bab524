"""What a column's name says about it, in the many ways that labs and their software spell it."""

import re
from functools import lru_cache

_NUMBERING = "seq|n|no|nr|num|number|nummer|idx|ix|index|count|counter|i"
_IDENTIFYING = "id|ids|pid|uuid|guid|identifier|code|key|tag|name|label|initials|hash"
_QUALIFYING = (
    "private|public|external|unique|anon|anonymous|anonymised|anonymized|src|study|exp|lab|"
    "original|new|old|random|test|full|first|last|ear"
)
_PERSON = (
    "sub|subj|sbj|subject|participant|partic|pp|ppt|ppn|ptp|pid|sid|uid|person|people|patient|"
    "respondent|volunteer|worker|turker|mturk|prolific|sona|user|alias|rfid|individual|"
    "vp|vpn|proband|probanden|versuchsperson|teilnehmer|proefpersoon|sujet|sujeto|soggetto|participante|"
    "被试|被試|受试者|被験者|参加者"
)
# In some tasks these are stimuli, responses or opponents.
_CREATURE = (
    "animal|mouse|mice|rat|monkey|macaque|marmoset|nhp|bird|pigeon|fish|zebrafish|fly|bee|dog|"
    "ferret|pig|rodent|kid|child|infant|baby|student|player|observer|listener|rater|client|who"
)
_NUMBERED_BLOCK = (
    "block|miniblock|subblock|blk|run|session|sess|ses|day|week|wave|period|round|game|episode"
)
_BLOCK = f"{_NUMBERED_BLOCK}|phase|part|stage|practice|practise|date"
_TRIAL = "trial|trl|ntrial|itrial|beep|prompt|essai|durchgang|ensayo|试次|試行"
_DESIGN = (
    f"{_BLOCK}|{_TRIAL}|visit|condition|cond|stim|stimulus|stimuli|item|image|img|picture|face|"
    "word|sound|tone|video|movie|odor|odour|cue|target|probe|question|task|list|set|pair|option|"
    "choice|response|answer|context|state|level|type|category|group|version|order|sequence|"
    "file|filename|time|timestamp|screen|node|event|zone|scene|room|box|cage|rig|site|arm|deck|"
    "bandit|dose|drug|treatment|partner|opponent|experimenter|experiment|protocol|schedule|map|"
    "env|environment|world|maze|"
    "channel|electrode|unit|cell|roi|location|position|reward|rule|pre|post|main|train|training"
)
_DURATION = (
    "rt|response|resp|reaction|decision|choice|movement|duration|dur|latency|since|delta|diff|"
    "exposure|iti|isi|soa|hold|dwell|viewing|reading|"
    "left|remaining|limit|max|min|mean|to|until|delay|wait|error|prev|previous|lag|next|birth|zone"
)
_VOCABULARY = "|".join(
    [_NUMBERING, _IDENTIFYING, _PERSON, _CREATURE, _DESIGN, "reaction|onset|unique|p"]
)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """`SubjectID`, `subject.id` and `SUBJECTID` are the same two words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+", spaced.casefold()):
        joined = re.fullmatch(f"({_VOCABULARY})({_NUMBERING}|{_IDENTIFYING}|time|编号|番号)", word)
        words += joined.groups() if joined and not _is(word, _VOCABULARY) else [word]
    return tuple(words)


def _is(word: str, *kinds: str) -> bool:
    return bool(re.fullmatch(f"(?:{'|'.join(kinds)})s?", word))


def _has(name: str, *kinds: str) -> bool:
    return any(_is(word, *kinds) for word in _words(name))


def _only(name: str, *kinds: str) -> bool:
    return all(_is(word, *kinds) for word in _words(name))


def _labels(name: str, kind: str) -> bool:
    """Whether the name is that of a thing of this kind, or of its number or ID."""
    return _has(name, kind) and _only(
        name, kind, _NUMBERING, _IDENTIFYING, _QUALIFYING, "编号|番号"
    )


@lru_cache(maxsize=4096)
def names_people(name: str) -> bool:
    return _words(name) == ("id",) or _labels(name, _PERSON)


@lru_cache(maxsize=4096)
def names_creatures(name: str) -> bool:
    return _labels(name, f"{_CREATURE}|{_PERSON}")


@lru_cache(maxsize=4096)
def names_design(name: str) -> bool:
    """Whether the column describes the task, as `block`, `item_id` and `condition` do."""
    personal = _has(name, _PERSON, "part") and _has(name, "id")
    return _has(name, _DESIGN) and not personal


@lru_cache(maxsize=4096)
def names_identifier(name: str) -> bool:
    """Whether the column would tell people apart, if each of its values had a run of rows."""
    return (
        _words(name)[-1:] in {("id",), ("pid",), ("uuid",), ("guid",)}
        or _labels(name, "id|name|initials|code|email|case|dyad|ss")
        or (
            _words(name)[:1] in {("p",), ("s",)}
            and _words(name)[1:] in {("num",), ("no",), ("nr",)}
        )
        or _has(name, "subject|subj|participant|patient|respondent|prolific")
    )


@lru_cache(maxsize=4096)
def names_counter(name: str) -> bool:
    if name.endswith((".thisN", ".thisTrialN")):  # PsychoPy's loops
        return True
    within = "in|within|of|per|total|overall|global|abs|absolute|cum|cumulative|current|this"
    total = any(word.endswith("trials") for word in _words(name))  # n_trials is a block's length
    counts_trials = _has(name, _TRIAL) and not total
    return counts_trials and _only(
        name, _TRIAL, _NUMBERING, _BLOCK, within, "order|sequence|exp|task|番号"
    )


@lru_cache(maxsize=4096)
def names_possible_counter(name: str) -> bool:
    """Whether the column counts trials in some tasks, and in others names a stimulus or a block."""
    kinds = f"{_TRIAL}|round|step|timepoint|day|order"
    return _has(name, kinds) and _only(name, kinds, _NUMBERING, "id|presentation")


@lru_cache(maxsize=4096)
def names_block(name: str) -> bool:
    """Whether a count or a clock may begin again where this column changes."""
    return names_numbered_block(name) or _labels(name, f"{_BLOCK}|is|type")


@lru_cache(maxsize=4096)
def names_numbered_block(name: str) -> bool:
    if name.endswith((".thisN", ".thisRepN")):
        return True
    in_trial_block = _words(name) == ("trial", "block")
    return in_trial_block or (
        _has(name, _NUMBERED_BLOCK) and _only(name, _NUMBERED_BLOCK, _NUMBERING)
    )


@lru_cache(maxsize=4096)
def names_condition(name: str) -> bool:
    return _labels(name, "condition|cond|task")


@lru_cache(maxsize=4096)
def names_clock(name: str) -> bool:
    """Whether the column can only tell when a trial took place."""
    certain = _has(name, "timestamp|stamp|datetime|date|utc|unix|clock|datum|zeitstempel")
    certain |= _words(name) in {("onset",), ("time", "elapsed")}  # BIDS and jsPsych
    return certain and not _has(name, "birth|since|zone|prev|previous|next")


@lru_cache(maxsize=4096)
def names_time(name: str) -> bool:
    """Whether the column may tell when a trial took place, or else how long something lasted."""
    timed = "time|onset|elapsed|started|sent|created|submitted|recorded|scheduled|zeit"
    maybe = _has(name, timed) or _words(name) in {("t",), ("when",), ("ts",), ("trial", "start")}
    return names_clock(name) or (maybe and not _has(name, _DURATION))


@lru_cache(maxsize=4096)
def names_time_step(name: str) -> bool:
    return bool(re.fullmatch(r"dt|delta ?t(ime)?|time ?(step|delta|diff)", " ".join(_words(name))))


@lru_cache(maxsize=4096)
def names_rt(name: str) -> bool:
    measure = r"rts?|latency|(response|resp|reaction|decision|choice) times?"
    found = re.fullmatch(rf"(.* )?({measure})( (m?s|m?secs?|seconds))?", " ".join(_words(name)))
    return bool(found) and not _has(name, "mean|median|prev|previous|lag|max|min")


@lru_cache(maxsize=4096)
def names_accuracy(name: str) -> bool:
    return _words(name)[-1:] in {("correct",), ("corr",), ("acc",), ("accuracy",), ("iscorrect",)}
