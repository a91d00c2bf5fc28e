"""Render `.j2` sources, and trace each line of the result to its template's line."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import TOKEN_DATA, TOKEN_VARIABLE_BEGIN, Token, TokenStream

from cholkit.bundle.size import SizeLimit
from cholkit.bundle.text import TEMPLATE_SUFFIX, Line, decode, join, split
from cholkit.bundle.timelimit import cpu_limit
from cholkit.errors import Location, SourceError

TIME_LIMIT_S = 3  # Of CPU. A template that writes a megabyte needs a fraction of it.

# Jinja keeps no source map. So a second rendering puts a mark, the index of an origin, ahead of
# each line's text. A filter could see the marks, so only the first rendering's text is used.
_MARK = "\0{}\1"
_MARKS = re.compile("(?:\0(\\d+)\1)+")
_LINE_START = re.compile(r"^[^\S\n]*(?=\S)", re.MULTILINE)


def template_error(error: Exception, names: Mapping[str, str], default: str) -> SourceError:
    """`error` at its line. `names` maps the file names of Jinja's frames to those to show."""
    # Jinja rewrites tracebacks so that their frames hold the template's line numbers.
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in names]
    where = Location(names[frames[-1].filename], frames[-1].lineno) if frames else Location(default)
    if isinstance(error, jinja2.TemplateNotFound):
        cause = f"there is no {error.name}"
    elif isinstance(error, RecursionError):
        cause = "macros or includes are nested too deeply"
    else:
        cause = str(error.message if isinstance(error, jinja2.TemplateError) else error)
    return SourceError(where, f"template error: {cause}")


class Renderer:
    """Templates are named by their paths from the project's folder."""

    def __init__(
        self,
        find: Callable[[str, str], str | None],
        read: Callable[[str], list[Line]],
        values: dict[str, Any],
        size: SizeLimit,
    ) -> None:
        """`find` gives the file that a template means by a name, if there is one."""
        self._size = size
        self._files: dict[str, list[Line]] = {}
        self._origins: list[Location] = []
        self._steps = 0
        # A template may change a value, which must not happen twice to the same one.
        self._plain, self._marked = (
            _Environment(
                find, self._loader(read), tokens, {"range": self._range} | deepcopy(values)
            )
            for tokens in (self._tokens, self._marked_tokens)
        )

    def render(self, name: str) -> list[Line]:
        try:
            with cpu_limit(20 * TIME_LIMIT_S):  # Compiling a long template is the slower part.
                self._plain.get_template(name)
            with cpu_limit(TIME_LIMIT_S):
                text = self._generate(self._plain, name, is_counted=True)
        except SourceError:
            raise
        except Exception as error:  # An expression in a template may raise anything.
            raise template_error(error, {name: name for name in self._files}, name) from None
        # A variable may hold a carriage return or a NUL, as a file may.
        rows = [line.text for line in split(decode(text.encode(), name), name)]
        try:
            marked = self._generate(self._marked, name).removesuffix("\n").split("\n")
        except Exception:  # An expression has tripped over a mark.
            marked = []
        lines, origin = [], Location(name)
        for row, traced in zip(rows, marked if len(marked) == len(rows) else rows, strict=True):
            if found := _MARKS.search(traced):
                origin = self._origins[int(found[1])]
            lines.append(Line(row, origin))
        return lines

    def _generate(
        self, environment: jinja2.Environment, name: str, is_counted: bool = False
    ) -> str:
        parts, size, self._steps = [], 0, 0
        for part in environment.get_template(name).generate():
            parts.append(part)
            if is_counted:
                self._size.check(name, size := size + len(part))
        return "".join(parts)

    def _range(self, *arguments: int) -> range:
        """A macro keeps its text until it ends, so there only its loops can be counted."""
        self._steps += len(numbers := range(*arguments))
        if self._steps > self._size.limit:
            raise OverflowError(f"its ranges hold more than {self._size.limit:,} numbers")
        return numbers

    def _loader(self, read: Callable[[str], list[Line]]) -> jinja2.BaseLoader:
        def load(name: str) -> tuple[str, str, None]:
            lines = self._files[name] = read(name)
            return join(lines) + "\n" if name.endswith(TEMPLATE_SUFFIX) else "", name, None

        return jinja2.FunctionLoader(load)

    def _tokens(self, stream: TokenStream) -> Iterator[Token]:
        """A plain file that a template includes is one piece of text, whatever it holds."""
        name = stream.name or ""
        if name.endswith(TEMPLATE_SUFFIX):
            yield from stream
        else:
            yield Token(1, TOKEN_DATA, join(self._files[name]) + "\n")

    def _marked_tokens(self, stream: TokenStream) -> Iterator[Token]:
        def mark(line: int) -> str:
            self._origins.append(Location(stream.name or "", line))
            return _MARK.format(len(self._origins) - 1)

        for token in self._tokens(stream):
            if token.type == TOKEN_VARIABLE_BEGIN:
                yield Token(token.lineno, TOKEN_DATA, mark(token.lineno))
            elif token.type == TOKEN_DATA:
                rows = [
                    _LINE_START.sub(f"\\g<0>{mark(line)}", row)
                    for line, row in enumerate(token.value.split("\n"), token.lineno)
                ]
                token = Token(token.lineno, TOKEN_DATA, "\n".join(rows))
            yield token


class _TokenFilter(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        assert isinstance(self.environment, _Environment)
        return self.environment.tokens(stream)


class _Environment(jinja2.Environment):
    def __init__(
        self,
        find: Callable[[str, str], str | None],
        loader: jinja2.BaseLoader,
        tokens: Callable[[TokenStream], Iterator[Token]],
        values: Mapping[str, Any],
    ) -> None:
        super().__init__(
            loader=loader,
            extensions=[_TokenFilter, "jinja2.ext.do", "jinja2.ext.loopcontrols"],
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self.find, self.tokens = find, tokens
        self.globals.update(values)  # Unlike a context, globals reach imported macros.

    def join_path(self, template: str, parent: str) -> str:
        if (found := self.find(template, parent)) is None:
            raise jinja2.TemplateNotFound(template)
        return found
