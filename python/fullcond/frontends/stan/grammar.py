"""The grammar of Stan, old and new, and what to say about text that it does not fit."""

from __future__ import annotations

import re
from functools import partial

from fullcond.errors import FullcondError, ModelError
from fullcond.frontends.grammars import Grammar, ParseTree
from fullcond.frontends.text import Text, blank

BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)

_RULES = r"""
program: (FUNCTIONS functions)? (BLOCK block)*
functions: "{" function* "}"
function: unsized NAME "(" (argument ("," argument)*)? ")" block
        | unsized NAME "(" (argument ("," argument)*)? ")" ";"                  -> announcement
argument: _DATA? unsized NAME
unsized: [_ARRAY RANK] (TYPE | VOID) [RANK]
block: "{" (statement | ";")* "}"

?statement: [_ARRAY sizes] TYPE [limits] [sizes] declared ("," declared)* ";"   -> declaration
          | term (EQUALS | UPDATE) term ";"                                     -> assignment
          | term "~" call [truncation] ";"                                      -> sampling
          | _FOR "(" NAME _IN term ":" term ")" statement                       -> loop
          | _FOR "(" NAME _IN term ")" statement                                -> foreach
          | _WHILE "(" term ")" statement                                       -> while
          | _IF "(" term ")" statement [_ELSE statement]                        -> if
          | JUMP [term] ";"                                                     -> jump
          | call ";"                                                            -> action
          | block
declared: NAME [sizes] [EQUALS term]
sizes: "[" term ("," term)* "]"
limits: LESS limit ("," limit)* GREATER
limit: NAME EQUALS bound
?bound: product | bound SIGN product                   -> operation
truncation: _TRUNCATED [term] "," [term] "]"

?term: either | either "?" term ":" term               -> choice
?either: both | either OR both                         -> operation
?both: equality | both AND equality                    -> operation
?equality: comparison | equality SAME comparison       -> operation
?comparison: sum | comparison (LESS | GREATER | OR_EQUAL) sum   -> operation
?sum: product | sum SIGN product                       -> operation
?product: quotient | product TIMES quotient            -> operation
?quotient: signed | quotient OTHER_DIVISION signed     -> operation
?signed: power | (SIGN | NOT) signed                   -> prefix
?power: atom | atom POWER signed                       -> operation
?atom: NUMBER                                          -> number
     | NAME                                            -> name
     | call
     | "(" term ")"
     | atom "[" index ("," index)* "]"                 -> indexed
     | atom "'"                                        -> transposed
     | "[" term ("," term)* "]"                        -> row
     | _ARRAY_OPEN term ("," term)* "}"                -> array
call: NAME "(" (term (("," | "|") term)*)? ")"
?index: term | [term] ":" [term]                       -> range
      |                                                -> everything

BLOCK.2: /((transformed\s+)?(data|parameters)|model|generated\s+quantities)\b/
TYPE.2: /(int|real|(row_|unit_|sum_to_zero_)?vector|(corr_|cov_)?matrix|simplex|(positive_)?ordered)\b/
      | /cholesky_factor_co(rr|v)\b/
FUNCTIONS.2: /functions\b/
VOID.2: /void\b/
RANK: /\[[\s,]*\]/
JUMP.2: /(return|break|continue)\b/
_DATA.2: /data\b/
_IF.2: /if\b/
_ELSE.2: /else\b/
_WHILE.2: /while\b/
_ARRAY.2: /array\b/
_FOR.2: /for\b/
_IN: /in\b/
_TRUNCATED: /T\s*\[/
EQUALS: /=(?!=)/
UPDATE.2: /\.?[-+*\/]=/
LESS: "<"
GREATER: ">"
_ARRAY_OPEN: "@"
NAME: /[A-Za-z]\w*/
NUMBER: /(\d+(\.(?![*\/^])\d*)?|\.\d+)([eE][-+]?\d+)?/
OR: "||"
AND: "&&"
SAME: /[=!]=/
OR_EQUAL: /[<>]=/
SIGN: /[-+]/
NOT: /!(?!=)/
TIMES: /\.?[*\/]|%(?!\/%)/
OTHER_DIVISION: "%/%" | "\\"
POWER: /\.?\^/
%ignore /\s+/
"""

_UNREAD_TYPE = r"\b(tuple|complex(_(row_)?vector|_matrix)?|sum_to_zero_matrix|(row|column)_stochastic_matrix)\b"
_GRAMMAR = Grammar(_RULES, start="program", propagate_positions=True)


def parse_stan(text: Text) -> list[tuple[str, ParseTree]]:
    """The name and parse tree of each block."""
    if include := re.search(r"(?m)^[^\S\n]*(#include)", text.string):
        raise text.error("`#include` is not read. Paste the file's text here.", *include.span(1))
    code = re.sub(r'(?s)//[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', _without_words, text.string)
    code = re.sub(r"\bprofile\s*\(\s*0\s*\)", blank, code)
    if "{" not in code:
        raise ModelError("No Stan program was found. To read a file, pass its `Path`, from `pathlib`, not its name.")
    if found := re.search(_UNREAD_TYPE, code):
        raise text.error(f"Stan's type `{found[0]}` is not read.", *found.span())
    text.check_characters(code)
    text.check_brackets(code)
    code = re.sub(
        r"(?<=[;{})])(\s*(?:else\s+)?\w+\s*(?:\[[^;]{0,200}?\]\s*)?)<-", r"\1= ", code
    )  # as Stan wrote it until 2016
    code = _with_array_braces_marked(code)
    parts: list[ParseTree] = _GRAMMAR.parse(code, partial(_diagnosis, text, code)).children
    blocks = [(" ".join(name.split()), block) for name, block in zip(parts[::2], parts[1::2], strict=True)]
    for (before, _), (name, _), token in zip(blocks, blocks[1:], parts[2::2], strict=False):
        if BLOCKS.index(name) <= BLOCKS.index(before):
            raise text.error(f"Blocks come once each, in this order: {', '.join(BLOCKS)}.", token.start_pos)
    return blocks


def _without_words(match: re.Match[str]) -> str:
    """Blanks for a comment, and 0 for a string, which only `print`, `reject` and `profile` take."""
    return "0".ljust(len(match[0])) if match[0].startswith('"') else blank(match)


def _with_array_braces_marked(code: str) -> str:
    """Replace `{` by `@` where a value is due, since there it opens an array and not a block."""
    characters = list(code)
    for match in re.finditer(r"([=(\[,|?:]|\b(return|in))\s*\{[\s{]*", code):
        characters[match.start() : match.end()] = match[0].replace("{", "@")
    return "".join(characters)


def _diagnosis(text: Text, code: str, stuck: int) -> FullcondError:
    """The likeliest reason why the parser stopped at this position."""
    before, word = code[:stuck].rstrip(), re.compile(r"\w{1,40}|\S").match(code, stuck)
    if word is None:
        return text.error("The program ends before it is complete.", max(0, len(before) - 1))
    if before.count("{") + before.count("@") == before.count("}"):
        return text.error(f"A block must start here: one of {', '.join(BLOCKS)}.", *word.span())
    if re.search(r"\bd(norm|gamma|unif|pois|bin|bern|beta|exp)\s*\(", code):
        return text.error("This looks like BUGS, not Stan. Read it with `Model.from_bugs`.", *word.span())
    is_new_statement = word[0] == "}" or "\n" in text.string[len(before) : stuck]
    if is_new_statement and before[-1] not in ";{}":
        return text.error("A `;` is missing after this.", len(before) - 1)
    return text.error(f"`{text.string[slice(*word.span())]}` cannot come here.", *word.span())
