"""Cutting text into words, phrases and fragments of words."""

import re
import unicodedata
from itertools import pairwise

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words: each character is a token.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# `\w` lacks the combining marks of Latin, Hebrew, Arabic and Indic scripts.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(rf"(?:[^\W{UNSPACED}]|[{_MARKS}]){{1,40}}|\S")
_ASCII_TOKEN = re.compile(r"\w{1,40}|\S", re.ASCII)  # the same tokens, found sooner
_THREE_UNSPACED = re.compile(f"(?=([{UNSPACED}]{{3}}))")
_ONE_UNSPACED = re.compile(f"[{UNSPACED}]")

FRAGMENT_MARK = "\t"  # starts a fragment's term; no token holds white space


def count_words(text: str) -> float:
    """Where there are no spaces, about two characters make a word."""
    rest, n_unspaced = _ONE_UNSPACED.subn(" ", text)
    return len(rest.split()) + n_unspaced / 2


def words_and_phrases(text: str) -> tuple[list[str], list[str]]:
    """The tokens, and their pairs; where there are no spaces, their triples too."""
    if text.isascii():
        words, triples = _ASCII_TOKEN.findall(text.lower()), []
    else:
        text = unicodedata.normalize("NFKC", text).casefold()
        words, triples = _TOKEN.findall(text), _THREE_UNSPACED.findall(text)
    return words, [*map(" ".join, pairwise(words)), *map(" ".join, triples)]


def fragments(word: str) -> list[str]:
    """Runs of two to five characters, with a space at each end of the word."""
    if len(word) == 1:
        return []
    padded = f" {word} "
    return [
        FRAGMENT_MARK + padded[start : start + length]
        for length in range(2, 6)
        for start in range(len(padded) - length + 1)
    ]


def display(term: str) -> str:
    """`refund`, `top up`, or for a fragment `‹ref…` and `…fun…`."""
    if not term.startswith(FRAGMENT_MARK):
        return term
    marked = f"…{term[1:]}…"
    return marked.replace("… ", "‹").replace(" …", "›")
