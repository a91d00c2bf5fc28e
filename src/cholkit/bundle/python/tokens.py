"""What a syntax tree does not say. The tokenizer knows the server's syntax on any Python."""

import keyword
import re
from collections.abc import Iterator

from pytokens import Token, TokenType, tokenize

_LAYOUT = (TokenType.whitespace, TokenType.comment, TokenType.nl)
_OPENING = (TokenType.lparen, TokenType.lbracket, TokenType.lbrace)
_CLOSING = (TokenType.rparen, TokenType.rbracket, TokenType.rbrace)
_BEFORE_STATEMENT = (
    *(TokenType.newline, TokenType.indent, TokenType.dedent),
    *(TokenType.colon, TokenType.semicolon),
)


def string_rows(text: str) -> set[int]:
    """The rows, counted from 0, that start inside a string."""
    return {row for token, _ in _tokens(text) if _is_string(token) for row in _later_rows(token)}


def lone_strings(text: str) -> Iterator[slice]:
    """The plain strings that open a statement, among which are the docstrings."""
    previous = TokenType.newline
    for token, depth in _tokens(text):
        if token.type is TokenType.string and not depth and previous in _BEFORE_STATEMENT:
            yield slice(token.start_index, token.end_index)
        previous = token.type


def without_new_syntax(text: str) -> str:
    """A text that Python 3.11 can parse, with every statement in the same place.

    It has no type parameters, and its f-strings are empty.
    """
    characters, words, parameters = list(text), ["", ""], None
    for token, depth in _tokens(text):
        span = slice(token.start_index, token.end_index)
        word = text[span]
        if parameters is not None:
            if not depth:
                span = slice(parameters, span.stop)
                characters[span], parameters = _blank(text[span]), None
        elif word == "[" and words[0] in ("def", "class", "type") and _is_name(words[1]):
            parameters = span.start
        elif _is_string(token) and token.type is not TokenType.string:
            characters[span] = ['"', *_blank(word[1:-1]), '"']
        elif words[1] == "type" and _is_name(word):
            start = text.rindex("type", 0, span.start)
            characters[start : start + 4] = "_ = "
        words = [words[1], word]
    return "".join(characters)


def _tokens(text: str) -> Iterator[tuple[Token, int]]:
    """Each with the number of brackets around it. An f-string is one token."""
    depth, outer = 0, []
    for token in tokenize(text + "\n"):
        if token.type is TokenType.fstring_start:
            outer.append(token)
        elif token.type is TokenType.fstring_end:
            whole = outer.pop()
            whole.end_index, whole.end_line = token.end_index, token.end_line
            token = whole
        if not outer and token.type not in _LAYOUT:
            depth -= token.type in _CLOSING
            yield token, depth
            depth += token.type in _OPENING


def _is_string(token: Token) -> bool:
    return token.type in (TokenType.string, TokenType.fstring_start)


def _later_rows(token: Token) -> range:
    return range(token.start_line, token.end_line)


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def _blank(text: str) -> list[str]:
    return ["\\\n" if each == "\n" else each for each in re.sub(".", " ", text)]
