"""How prominent each term is in an entry: its id, keywords, summary, headings and body."""

import os
import re
from collections import Counter
from contextlib import suppress

from ygg.loadout import vocabulary
from ygg.loadout.model import Entry
from ygg.system.files import textfiles

# How much a term counts, by the best place that it stands in.
NAME, KEYWORD, SUMMARY, HEADING, KEYWORD_PART, BODY = 1.0, 1.0, 0.75, 0.7, 0.65, 0.5
# Reached by a word that stands in most of those places.
SUBJECT = 1.65
# One word of a longer name is seldom its subject: "lab" in "Lab Results".
_NAME_PART = 0.5
_EACH_FURTHER_PLACE = 0.12
_EACH_MENTION, _MENTIONS = 0.15, 4
# With one or two keywords, the author has left no doubt about what each one means.
_FEW_KEYWORDS, _FEW_KEYWORDS_GAIN = 2, 1.5
# In a longer text than this, in words, one mention says less.
_USUAL_BODY = 120
# A longer list was mostly gathered from headings, everyday words and all.
_USUAL_KEYWORDS = 8
_MAX_BODY_BYTES = 32 * 1024

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_DESCRIPTION = re.compile(r"^(?:name|description):(.*(?:\n[ \t]+.*)*)", re.M)
_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.S | re.M)
_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(.*)", re.M)


def _text_of(file: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(file):
            with open(file, "rb") as opened:
                return textfiles.decode_prose(opened.read(_MAX_BODY_BYTES))
    return ""


def weights_of(entry: Entry) -> dict[str, float]:
    text, described = _text_of(entry.file), ""
    if front := _FRONT_MATTER.match(text):
        described, text = "\n".join(_DESCRIPTION.findall(front[1])), text[front.end() :]
    headings = _HEADING.findall(_FENCED.sub("", text))
    summary = "\n".join([entry.summary.removeprefix("Memory: "), described, *entry.patterns])
    name = vocabulary.features(entry.id)
    is_phrase = any(" " in term for term in name)
    places = [
        _keyword_weights(entry.keywords),
        dict.fromkeys(vocabulary.features(summary), SUMMARY),
        dict.fromkeys(vocabulary.features("\n".join(headings)), HEADING),
    ]
    counts = Counter(vocabulary.features(body := _HEADING.sub("", text)))
    dilution = max(1.0, len(body.split()) / _USUAL_BODY) ** 0.5
    weights = _body_weights(counts, dilution)
    for place in places:
        for term, weight in place.items():
            known = weights.get(term)
            weights[term] = max(weight, known) + _EACH_FURTHER_PLACE if known else weight
    # Keywords that were gathered from the title and headings are in alphabetical order.
    chosen = () if list(entry.keywords) == sorted(entry.keywords) else places[0]
    for term in name:
        known = weights.get(term)
        weights[term] = max(NAME, known) + _EACH_FURTHER_PLACE if known else NAME
        if is_phrase and " " not in term and term not in chosen:
            weights[term] *= _NAME_PART
    # A word of its name that the text keeps returning to is the entry's subject, however common.
    for term in name:
        weights[term] += _EACH_MENTION * min(counts[term] / dilution, _MENTIONS)
    return weights


def _keyword_weights(keywords: tuple[str, ...]) -> dict[str, float]:
    whole = KEYWORD * (_FEW_KEYWORDS_GAIN if len(keywords) <= _FEW_KEYWORDS else 1)
    dilution = max(1.0, len(keywords) / _USUAL_KEYWORDS) ** 0.5
    weights: dict[str, float] = {}
    for keyword in keywords:
        features = vocabulary.features(keyword)
        is_phrase = any(" " in feature for feature in features)
        for term in features or vocabulary.terms(keyword):
            weight = KEYWORD_PART if is_phrase and " " not in term else whole
            if term in vocabulary.COMMON or term in vocabulary.EMPTY:
                weight /= dilution
            weights[term] = max(weight, weights.get(term, 0))
    return weights


def _body_weights(counts: Counter[str], dilution: float) -> dict[str, float]:
    by_count = {n: BODY * 1.4 * n / (n + 0.4 * dilution**1.5) for n in set(counts.values())}
    weights = {term: by_count[count] for term, count in counts.items()}
    # A long text holds most everyday words by chance.
    for term in vocabulary.COMMON.intersection(weights):
        weights[term] /= dilution
    return weights
