"""Noticing that a prompt states something which should outlast the conversation.

"Never" and "always" are as common in reports of faults as in rules. A rule has them in an order,
or said of the people who do the work, with a verb of something that people choose to do.
"""

import re
from collections.abc import Iterator

_READ_CHARACTERS = 4000
# Code, logs and other people's words.
_NOT_SAID = re.compile(r'(?ms)```.*?(?:```|\Z)|^(?:>|    |\t).*?$|"[^"\n]{12,}"|“[^”\n]*”')
_SENTENCE = re.compile(r"(?:[^.!?\n。？！]|[.!?](?=\S))+[.!?。？！]*")
_START = r"(?:^|[,;:—] ?|\b(?:and|but|so|please|also|just|btw|ok|okay|make sure (?:to|you)) )"
# What happens to people, and what programs do.
_BEFALLS = (
    r"(?:mind|seen?|saw|gets?|got|had|have(?! to)|has|been|was|were|is|hit|reach|receive|end|seem"
    r"|heard|knew|thought|said|the|a|an|on|true|false|null|call|\w+[^e]ed|\w+[^su]s|\w+ing)\b"
)
_WORK = (
    r"(?:use|commit|push|merge|deploy|write|run|edit|touch|modify|add|put|keep|store|name|allow"
    r"|support|mock|squash|rebase|ship|release|log|import|follow|prefer|require|do)"
)
# "Tests" or "new code" are a kind. "The test" or "it" is one thing, of which a fault is reported.
_KIND_OF_THING = r"(?!(?:th(?:e|is|at|ese|ose|ey|ere)|it|an?|my|your|i|we|you)\b)\w+(?: \w+)?"
_GOES_WRONG = r"(?:\w+ing|null|none|empty|zero|undefined|true|false|wrong|slow|broken|called|\d)"
_HERE = r"(?:in|for|on|across) (?:this|our|all|every|my) (?:repo\w*|project|code ?base|team)s?\b"
_MARKED = re.compile(
    r"\bfrom (?:now|here|today) on|(?:^|, )going forward|going forward[,.]|\bhenceforth"
    rf"|{_START}in (?:the )?future\b|\b(?:you|please|don't|do not|use)\b.* in (?:the )?future\b"
    r"|\bfor (?:future reference|the future|the record|next time|later[,:])|\bnow or later\b"
    r"|\bfrom this point (?:on|forward)|^(?:starting|as of) (?:today|now)\b|^moving forward"
    r"|\b(?:all|any|every) future \w|\b(?:goes|applies) (?:for|to) (?:all|every)|, period\b"
    r"|\bunless i (?:say|ask|tell)|\bmake (?:it|that|this) a (?:habit|rule)|\bnot how we\b"
    r"|\b(?:company|team|our) (?:policy (?:that|to|is)|(?:style ?guide|guidelines?) says?)\b"
    r"|\bas a (?:general )?rule\b|\brule of thumb|\bno exceptions\b|\bunder no circumstances"
    rf"|{_START}(?:remember(?: that| this|:|,| we| i | to always)|keep in mind|bear in mind"
    r"|(?:don't|do not) forget(?: that|:|,)|note (?:for later|to self)|next time(?:,| you| please))"
    r"|\b(?:our|my|the team's|house) (?:\w+ )?"
    r"(?:convention|rule|policy|preference|standard|style)s?"
    r" (?:is|are|here|that)\b|\bthe (?:rule|convention|policy)(?: here)?(?: is (?!\w+ing)|:)"
    r"|\bab (?:jetzt|sofort)\b|\bdésormais\b|à partir de maintenant|de ahora en adelante"
    r"|a partir de (?:ahora|agora)|d'ora in poi|отныне|впредь|以后都|从现在开始|今後は|앞으로는"
)
_RULE = re.compile(
    rf"{_START}(?:always|never),? (?!{_BEFALLS})\w"
    rf"|\b(?:we|you) (?:always|never) (?!{_BEFALLS})\w|\bi (?:always|never) (?:want|{_WORK})\b"
    rf"|\b(?:should|must) (?:always|never) \w|\b(?:don't|do not|not to|you to) ever\b|, ever\b"
    rf"|\bwe (?:don't|do not|no longer|only) {_WORK}\b"
    r"|\bwe (?:use|prefer) .*(?:\bnot\b|instead of|rather than|\bover\b|\bhere\b|\bfor\b)"
    r"|\b(?:our|my|the) team (?:uses|prefers|always|never)\b"
    r"|\bwe(?:'ve| have)? (?:decided|agreed|switched|standardi[sz]ed|settled) (?:to|on|that)\b"
    r"|\bi (?:prefer|hate|dislike) (?!(?:the|this|that|it|option|your)\b)|\bi like my\b"
    r"|\b(?:whenever|(?:every|any|each) ?time) you\b|\b(?:before|after) (?:every|each|any) "
    r"(?:commit|push|release|deploy|merge|pr|change|edit|task)\b"
    rf"|{_HERE},? (?:we|always|never|use)\b|^(?:use|prefer|no|avoid|don't) .*{_HERE}"
    r"|^(?:all|every|each|any) (?:new|future) .*\b(?:must|should|needs?|go(?:es)?)\b"
    r"|\b(?:don't|do not) .*\banymore\b|\b(?:don't|do not) like .*s\b|\bi'd rather you\b"
    rf"|^(?:by default|in general|generally|normally),? (?:i |we |please |prefer|{_WORK}\b)"
    r"|\b(?:is|are) (?:off[ -]limits|banned|forbidden)\b|\bwe (?:banned|forbid|ban)\b"
    rf"|\bstandardi[sz]e on\b|\bwe (?:moved|migrated) to\b|\bwe {_WORK} only\b"
    r"|^(?:note that |fyi,? |btw,? )?we (?:use|follow|write|keep|name) (?!this|that|it\b)[^,;]*$"
    rf"|{_HERE},? (?:all|every|no)\b|\b(?:always|never|must)\b.* {_HERE}"
    rf"|{_START}(?:all|every|any) [\w -]+ (?:must|should|needs?|ha(?:s|ve) to)\b"
    rf"|^{_KIND_OF_THING} (?:(?:always|never) )?(?:go(?:es)?|lives?|belongs?) (?:in|under|next)"
    rf"|^{_KIND_OF_THING} (?:(?:is|are) (?:always|never)|must|should) (?!{_GOES_WRONG})"
)
_REPEATED = re.compile(
    r"\bi(?:'ve| have)? (?:already |just )?(?:told|asked) you\b|\b(?:as|like) i (?:said|told you)"
    r"|\bi already said|\bi keep (?:telling|saying)|\bhow many times\b.*\b(?:say|tell|told)"
    r"|\b(?:second|third|last) time (?:you|i'm|i've)|\byou keep \w+ing|^(?:once )?again[,:] "
    rf"|{_START}stop (?:using|adding|putting|writing|making|creating|doing|changing|asking)\b"
)
_FAULT = re.compile(r"\b(?:but (?:it|they)|for now|this time|just this once|bug|why)\b")
_CORRECTION = re.compile(
    rf"^(?:no|nope|wrong)\b[,.!]|{_START}(?:don't|do not|stop) \w|, not \w|\binstead\b"
)
_BAN = re.compile(r"\b(?:never|don't|(?:do|must|should) not|avoid|stop|no(?= \w))\b")


def lasting_sentence(prompt: str) -> str:
    """The first sentence that states a rule, a preference or a decision. Else nothing."""
    for sentence, plain in _sentences(prompt):
        is_question = plain.endswith(("?", "？"))
        if _REPEATED.search(plain):
            return sentence
        if _MARKED.search(plain) and (not is_question or re.search(r"(?:can|could) you", plain)):
            return sentence
        if _RULE.search(plain) and not (is_question or _FAULT.search(plain)):
            return sentence
    return ""


def correction(prompt: str) -> str:
    """The sentence that tells the agent to do otherwise. Said twice, it is a rule."""
    return next((said for said, plain in _sentences(prompt) if _CORRECTION.search(plain)), "")


def forbids(text: str) -> bool:
    """`Use pnpm, not npm` does not: it is the same rule as `use pnpm`."""
    return any(_BAN.search(plain) for _, plain in _sentences(text))


def _sentences(prompt: str) -> Iterator[tuple[str, str]]:
    """Each as it was written, and in plain lower case."""
    for sentence in _SENTENCE.findall(_NOT_SAID.sub(" ", prompt[:_READ_CHARACTERS])):
        plain = " ".join(sentence.lower().replace("’", "'").replace("dont", "don't").split())
        yield sentence.strip(), plain.lstrip("-*• ")
