"""Finding the BUGS code in what was pasted. All else is blanked, never cut, so lines and columns stay the user's."""

from __future__ import annotations

import re

from fullcond.frontends.text import Text, blank

_COMMENT = r"#[^\n]*|/\*.*?(?:\*/|\Z)"
_STRING = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'"""
_COMMENT_OR_INVISIBLE = re.compile(rf"{_COMMENT}|[\ufeff\u200b]", re.DOTALL)
_R_PIECE = re.compile(rf"{_COMMENT}|(?P<string>{_STRING})|\{{", re.DOTALL)
_FUNCTION_HEAD = re.compile(r"\A\s*(?:[\w.]+\s*(?:<-|=)\s*)?function\s*\(\s*\)")
_NIMBLE_HEAD = re.compile(r"(?<![\w.])(?:nimbleCode|quote)\s*\(\s*(?:code\s*=\s*)?(?=\{)")


def model_code(text: Text) -> str:
    """The model without its comments, and without the R string, `function()` or `nimbleCode()` around it."""
    if head := nimble_head(text):
        code = without_comments(text, text.string)
        if second := _NIMBLE_HEAD.search(code, head.end()):
            raise text.error("A second model starts here. Pass one model, in one piece.", *second.span())
        return " " * head.end() + code[head.end() : closing(code, head.end())]
    return _FUNCTION_HEAD.sub(blank, without_comments(text, _inside_r_string(text)))


def nimble_head(text: Text) -> re.Match[str] | None:
    """The `nimbleCode(` that opens the model, if there is one."""
    return _NIMBLE_HEAD.search(_COMMENT_OR_INVISIBLE.sub(blank, text.string))


def closing(code: str, opener: int) -> int:
    """The position just after the bracket that closes the one at `opener`, or the end if none does."""
    depth = 0
    for bracket in re.compile("[{}]" if code[opener] == "{" else "[()]").finditer(code, opener):
        depth += 1 if bracket[0] == code[opener] else -1
        if not depth:
            return bracket.end()
    return len(code)


def without_comments(text: Text, code: str) -> str:
    def blank_if_closed(comment: re.Match[str]) -> str:
        if comment[0].startswith("/*") and not comment[0][2:].endswith("*/"):
            raise text.error("This comment never ends. Close it with `*/`.", comment.start(), comment.start() + 2)
        return blank(comment)

    return _COMMENT_OR_INVISIBLE.sub(blank_if_closed, code)


def _inside_r_string(text: Text) -> str:
    """The contents of the R string that holds a brace, or the whole text if a brace comes before any such string."""
    strings: list[re.Match[str]] = []
    for piece in _R_PIECE.finditer(text.string):
        if piece[0] == "{" and not strings:
            break
        if piece["string"] and "{" in piece[0]:
            strings.append(piece)
    if not strings:
        return text.string
    if len(strings) > 1:
        raise text.error("A second string of model code starts here. Pass one model, in one piece.", strings[1].start())
    escapes = {"\\n": "\n ", "\\r": "\n ", "\\t": "  "}
    inside = re.sub(r"\\.", lambda escape: escapes.get(escape[0], escape[0]), strings[0][0][1:-1])
    return " " * (strings[0].start() + 1) + inside
