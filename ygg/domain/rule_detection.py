"""Noticing that a prompt states something which should outlast the conversation.

"Never" and "always" are as common in reports of faults as in rules. A rule has them in an order,
or said of the people who do the work, with a verb of something that people choose to do.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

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
# A decision outlasts the conversation if it names its choice. "Go with that" or "with option 2"
# only answers the agent, and "switch to the main branch" is a step of the task.
_NAMED = (
    r"(?!(?:th(?:is|at|ese|ose|em)|it|your\w*|wh\w+|both|either|option|plan|number|my gut|\w)\b"
    r"|the (?:\w+ )?(?:first|second|third|last|former|latter|other|next|wrong|same|flow|one|option"
    r"|approach|plan|suggestion|branch|file|ticket|task)\b)\w"
)
_WE = r"\b(?:we|i)(?:'ll| will|'re| are|'m| am|'ve| have)?"
_DECISION = re.compile(
    rf"(?:\blet'?s|{_WE}) (?:just |now )?"
    r"(?:(?:go(?:ing)?|went|gone|stick(?:ing)?|stay(?:ing)?) with|settl(?:e|ed|ing) on"
    rf"|opt(?:ed|ing)? for|adopt(?:ed|ing)?|chosen?|picked) {_NAMED}"
    rf"|\bwe(?:'re| are) (?:switching|moving|migrating) (?:from|to|away|off) {_NAMED}"
    rf"|{_WE} (?:dropp(?:ed|ing) support|no longer (?:using|want))"
    r"|\bi(?:'ve| have)? decided (?:on|against|that|(?:not )?to (?:drop|use|keep|go with|switch))\b"
    rf"|\blet'?s (?:switch to|use(?= \S+ (?:instead of|rather than))) (?!(?:the|an)\b){_NAMED}"
    r"|^(?:(?:final )?decision|(?:it's |it is )?decided)[:,] \w"
)
# "We must" is as often a task ("fix this") or a guess ("have missed it"). A lasting duty has a verb
# for how work is done, or forbids, and is not about the thing at hand.
_UPHOLD = (
    r"(?:always|only|use|keep(?! \w+ing\b)|stay|remain|support|comply|follow|maintain|preserve"
    r"|avoid|ensure|encrypt|validate|sanitize|sanitise|escape|pin|sign|store|log(?! in)|retain)\b"
)
_OBLIGATION = re.compile(
    rf"\bwe(?: must| have to| need to|(?:'re| are) (?:required|obliged) to) (?:{_UPHOLD}"
    r"(?! (?:th(?:is|at|ese|ose)|it)\b| (?:an?|the) \w+ to\b)|\w+ (?:every|each)\b)"
    r"|\bwe(?: must not| mustn't| may not|(?:'re not| are not| aren't) allowed to) (?!have|be\b)\w"
    r"|\bwe must (?!have|be\b)\w+ (?!the\b).*"
    r"\b(?:before|after|whenever) (?:\w+ing|every|each|any)\b"
)
_RETRACTION = re.compile(
    rf"(?:{_START}|\b(?:i|we)(?:'ve| have)? )(?:changed (?:my|our) minds?|reconsidered)\b"
    r"|\bon second thoughts?\b|\bhaving thought about it\b|\bchange of (?:plans?|heart)\b"
    rf"|{_START}(?:scratch that|new plan[:,])|\bi take (?:that|it) back\b"
    r"|\b(?:forget|ignore|disregard) what i (?:said|told you)\b"
)
# What follows a retraction is about the task in hand if it is a step, or points at something.
_NEXT_STEP = re.compile(
    r"\b(?:undo|revert|show|run|try|leave it|bother|go (?:back|ahead)|th(?:is|ese)|one|first)\b"
    r"|\b(?:it|that)\W*$"
)
_FEWEST_NEW_WORDS = 2
_REPLACEMENT = re.compile(
    rf"{_WE} (?:no longer|switch(?:ed|ing)|(?:mov|migrat)(?:ed|ing)"
    r" (?:to|from|away|off))\b|\b(?:don't|do not) .*\bany ?more\b"
)
_PASSING = re.compile(
    r"\b(?:today|tonight|right now|asap|for the moment|and see|here|by (?:noon|tomorrow|\w+day))\b"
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
    for sentence, plain in _statements(prompt):
        is_question = plain.endswith(("?", "？"))
        if _REPEATED.search(plain):
            return sentence
        if _MARKED.search(plain) and (not is_question or re.search(r"(?:can|could) you", plain)):
            return sentence
        if is_question or _FAULT.search(plain):
            continue
        if _RULE.search(plain) or (_settles(plain) and not _PASSING.search(plain)):
            return sentence
    return ""


def is_change_of_mind(sentence: str) -> bool:
    """Whether what `lasting_sentence` found takes back an earlier rule or decision."""
    plain = _plain(sentence)
    return bool(_RETRACTION.search(plain) or _REPLACEMENT.search(plain))


def correction(prompt: str) -> str:
    """The sentence that tells the agent to do otherwise. Said twice, it is a rule."""
    return next((said for said, plain in _sentences(prompt) if _CORRECTION.search(plain)), "")


def forbids(text: str) -> bool:
    """`Use pnpm, not npm` does not: it is the same rule as `use pnpm`."""
    return any(_BAN.search(plain) for _, plain in _sentences(text))


def _settles(plain: str) -> bool:
    """Whether it is a decision, an obligation, or a change of mind that says what holds now."""
    if _DECISION.search(plain) or _OBLIGATION.search(plain):
        return True
    retraction = _RETRACTION.search(plain)
    new = plain[retraction.end() :].strip(" .!,:;-—") if retraction else ""
    return len(new.split()) >= _FEWEST_NEW_WORDS and not _NEXT_STEP.search(new)


def _statements(prompt: str) -> Iterator[tuple[str, str]]:
    """The sentences. `I changed my mind. Use tabs.` is also tried as one."""
    for (sentence, plain), (following, _) in pairwise([*_sentences(prompt), ("", "")]):
        yield sentence, plain
        if following and _RETRACTION.search(plain):
            yield f"{sentence} {following}", f"{plain.rstrip('.!')}, {_plain(following)}"


def _plain(sentence: str) -> str:
    lower = sentence.lower().replace("’", "'").replace("dont", "don't")
    return " ".join(lower.split()).lstrip("-*• ")


def _sentences(prompt: str) -> Iterator[tuple[str, str]]:
    """Each as it was written, and in plain lower case."""
    for sentence in _SENTENCE.findall(_NOT_SAID.sub(" ", prompt[:_READ_CHARACTERS])):
        yield sentence.strip(), _plain(sentence)
