"""Pairs plurals with their singulars, for top words and names. The lists are model-written."""

from collections.abc import Collection, Iterator

# A plural's ending, its singular's, and how many letters must come before them.
_ENDINGS = (
    ("s", "", 3),
    ("ies", "y", 2),
    *((f"{end}es", end, 2) for end in ("s", "x", "z", "ch", "sh", "o")),
    *((f"{end}ves", f"{end}f", 1) for end in ("l", "ea", "oa", "ie", "ar")),
    ("ives", "ife", 1),
    ("ses", "sis", 3),
    ("ices", "ex", 3),
    ("ices", "ix", 3),
    ("ae", "a", 3),
    ("i", "us", 4),
    ("a", "um", 5),
    ("men", "man", 2),
    # Spanish, Portuguese and French
    ("iones", "ión", 2),
    ("ões", "ão", 2),
    ("aux", "al", 3),
    ("eaux", "eau", 1),
    ("es", "", 5),
)
_IRREGULAR = {
    "men": "man",
    "children": "child",
    "feet": "foot",
    "teeth": "tooth",
    "mice": "mouse",
    "geese": "goose",
    "criteria": "criterion",
    "phenomena": "phenomenon",
    "automata": "automaton",
    "tori": "torus",
}
# They only look like the plurals of other words.
_NO_PLURALS = (
    "news goods means arms customs odds ethics economics politics physics statistics mechanics "
    "sales savings earnings glasses premises windows species series lens mars bias atlas canvas "
    "moses paris texas aids lives"
)


def singulars(words: Collection[str]) -> dict[str, str]:
    """Returns the singular of each plural, where both are among `words`."""
    known, found = set(words), {}
    for word in known.difference(_NO_PLURALS.split()):
        if singular := next(filter(known.__contains__, _possible_singulars(word)), None):
            found[word] = singular
    return found


def _possible_singulars(word: str) -> Iterator[str]:
    if word in _IRREGULAR:
        yield _IRREGULAR[word]
    if word.endswith(("s", "ae", "i", "a", "men", "x")) and not word.endswith("ss"):
        for plural, singular, least in _ENDINGS:
            if word.endswith(plural) and len(word) - len(plural) >= least:
                yield word.removesuffix(plural) + singular
