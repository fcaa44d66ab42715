"""The grammar of BUGS, and the step from its parse tree to statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from fullcond.distributions.links import LINKS
from fullcond.errors import ModelError, Place
from fullcond.frontends.bugs import nimble
from fullcond.frontends.bugs.lacking import refusal
from fullcond.frontends.bugs.mistakes import NO_IF, SINGLE_BAR, check_is_bugs, diagnose
from fullcond.frontends.bugs.wrapping import model_code, nimble_head, without_comments
from fullcond.frontends.grammars import Grammar, ParseTree
from fullcond.frontends.syntax import (
    BLANK,
    SUBSET,
    Assignment,
    Bounds,
    Call,
    Loop,
    Name,
    Number,
    Source,
    Statement,
    Stochastic,
    Term,
)
from fullcond.frontends.text import MAX_NESTING, Text, decode, read_bytes
from fullcond.frontends.translation import Translation

MAX_CHARACTERS = 1_000_000
# WinBUGS allows spaces in an exponent, as in `1.0E - 6` and `1.0 E-6`.
NUMBER = r"(?:\d+\.\d* +E|(?:\d+\.?\d*|\.\d+)[eE])\s*[-+]?\s*\d+|\d+\.?\d*|\.\d+"

# Line ends are only white space. The rules for terms run from the loosest operator to the tightest.
_RULES = r"""
source: (_MODEL NAME? | declarations | data | ";")* block ";"?
declarations: _VAR name ("," name)*
data: _DATA block
block: "{" (statement | ";")* "}"

?statement: target "~" distribution [bounds]         -> stochastic
          | target "~" BOUND "(" distribution "," slot ["," slot] ")" -> wrapped
          | target _ARROW term                       -> assignment
          | target LESS SIGN term                    -> spaced_arrow
          | IF "(" term ")" body [_ELSE body]        -> choice
          | "for" "(" NAME _IN term ")" body         -> loop
?body: block | statement
?target: name | call
distribution: NAME "(" (argument ("," argument)*)? ")"
argument: [NAME _IS] term
bounds: BOUND "(" slot "," slot ")"

?term: both | term OR both                           -> operation
?both: negation | both AND negation                  -> operation
?negation: comparison | NOT negation                 -> prefix
?comparison: sum | sum (COMPARE | LESS) sum          -> operation
?sum: product | sum SIGN product                     -> operation
?product: special | product TIMES special            -> operation
?special: range | special PERCENT range              -> operation
?range: signed | signed COLON signed                 -> operation
?signed: power | SIGN signed                         -> prefix
?power: atom | atom POWER signed                     -> operation
?atom: NUMBER | name | call | brackets | subset
subset: (call | brackets) "[" slot ("," slot)* CLOSE
brackets: "(" term ")"
name: NAME ("[" slot ("," slot)* CLOSE)?
call: NAME "(" (argument ("," argument)*)? ")"
slot: term?

NAME: /[A-Za-z][\w.]*/
BOUND.2: /[TIC](?=\s*\()/
_MODEL.2: /model(?![\w.]|\s*[\[~<=])/i
_DATA.2: /data(?![\w.]|\s*[\[~<=])/
_VAR.2: /var(?![\w.]|\s*[\[~<=])/
IF.2: /if(?=\s*\()/
_ELSE.2: /else(?![\w.])/
_IN: /in(?![\w.])/
_ARROW: /<-|=(?!=)/
_IS: /=(?!=)/
COMPARE: /[<>=!]=|>/
LESS: /<(?![-=])/
OR: /\|\|?/
AND: /&&?/
NOT: "!"
SIGN: /[-+]/
TIMES: /\*(?!\*)|\//
PERCENT: /%[*\/]?%/
COLON: ":"
POWER: /\^|\*\*/
CLOSE: "]"
BEFORE_BOUNDS.2: /(;|%_%)(?=\s*[TIC]\s*\()/
%ignore BEFORE_BOUNDS
%ignore /\s+/
"""

_GRAMMAR = Grammar(f"{_RULES}NUMBER: /{NUMBER}/", start=["source", "term"])
_RUNS = {"+": "+", "-": "+", "*": "*"}  # operators that join one flat Call, and its function
_SPELLINGS = {"**": "^", "&": "&&", "|": "||"}
_R_VALUES = {"TRUE": 1.0, "FALSE": 0.0, "Inf": float("inf")}
_R_CONSTANTS = {
    "TRUE": "Write 1.",
    "FALSE": "Write 0.",
    "NA": "Mark missing values in the data, and leave an absent bound blank, as in `T(0, )`.",
    "Inf": "Leave an absent bound blank, as in `T(0, )`, or use a large number.",
}


def read_model(path: Path) -> str:
    """The text of a model file."""
    return decode(read_bytes(path, MAX_CHARACTERS, ModelError))


def parse_bugs(text: str) -> Source:
    """Parse a model that is written for JAGS, WinBUGS, NIMBLE or R2jags, or is still inside its R string."""
    original = _text_of(text)
    code = model_code(original)
    check_is_bugs(original, code)
    source = _Builder(original, is_nimble=bool(nimble_head(original))).source(_parse(original, code, "source"))
    if not source.model:
        raise original.error("The model is empty. It needs a relation, such as `y ~ dnorm(mu, 1)`.", code.rindex("{"))
    return source


def parse_term(text: str) -> Term:
    """Parse one expression, such as `b[2] > 0`."""
    original = _text_of(text)
    return _Builder(original).term(_parse(original, without_comments(original, original.string), "term"), depth=0)


def _text_of(text: str) -> Text:
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"The text is longer than the limit of {MAX_CHARACTERS:,} characters. Use loops and data.")
    return text.located() if isinstance(text, Translation) else Text(text, ModelError)


def _parse(text: Text, code: str, start: str) -> ParseTree:
    text.check_characters(code)
    text.check_brackets(code)
    return _GRAMMAR.parse(code, partial(diagnose, text, code), start)


class _Builder:
    """Turns a parse tree into statements. It counts its depth, so as to stop before Python's stack overflows."""

    def __init__(self, text: Text, is_nimble: bool = False) -> None:
        self.text, self.is_nimble = text, is_nimble

    def source(self, tree: ParseTree) -> Source:
        *preamble, model = (child for child in tree.children if not isinstance(child, str))
        declared = [name for part in preamble if part.data == "declarations" for name in part.children]
        data = [line for part in preamble if part.data == "data" for line in self.body(part.children[0], 0)]
        return Source(tuple(self.name(name, 0) for name in declared), tuple(data), self.body(model, 0))

    def body(self, tree: ParseTree, depth: int) -> tuple[Statement, ...]:
        lines = tree.children if tree.data == "block" else [tree]
        return tuple(statement for line in lines for statement in self.statements(line, depth))

    def statements(self, tree: ParseTree, depth: int) -> Iterator[Statement]:
        self.check_depth(tree, depth)
        if tree.data == "loop":
            counter, values, body = tree.children
            name = Name(str(counter), None, self.place(counter))
            yield Loop(name, self.term(values, depth), self.body(body, depth + 1))
        elif tree.data == "choice":
            yield from self.choice(tree, depth)
        elif tree.data in ("stochastic", "wrapped"):
            yield from self.stochastic(tree, depth)
        else:
            target, *arrow, value = tree.children
            if arrow and arrow[1] != "-":
                raise ModelError("`<` compares. To define a node, write `<-`.", self.place(arrow[0]))
            yield _assignment(self.term(target, depth), self.term(value, depth))

    def choice(self, tree: ParseTree, depth: int) -> Iterator[Loop]:
        """NIMBLE's `if`, which the data decide. Each branch is a loop that runs once or not at all."""
        word, condition, *branches = tree.children
        place = self.place(word)
        if not self.is_nimble:
            raise ModelError(NO_IF.format(word), place)
        for comparison, branch in zip(("!=", "=="), branches, strict=True):
            if branch is not None:
                times = Call(comparison, (self.term(condition, depth), Number(0, place)), place)
                values = Call(":", (Number(1, place), times), place)
                yield Loop(Name(".if", None, place), values, self.body(branch, depth + 1))

    def stochastic(self, tree: ParseTree, depth: int) -> Iterator[Statement]:
        """A `~` statement. As in NIMBLE, `logit(p) ~ ...` gives the distribution to a new node, `logit_p`."""
        target = self.term(tree.children[0], depth)
        if tree.data == "wrapped":  # NIMBLE's T(dnorm(0, 1), lower, upper)
            _, letter, distribution, *slots = tree.children
        else:
            _, distribution, written = tree.children
            letter, *slots = written.children if written else [None]
        bounds = None
        if letter:
            lower, upper = self.slots(slots, depth)
            bounds = Bounds("T" if self.is_nimble and letter == "I" else letter.value, lower, upper, self.place(letter))
        match target:
            case Call(link, (Name() as node,)) if link in LINKS and self.is_nimble:
                linked = replace(node, name=f"{link}_{node.name}")
                yield _assignment(target, linked)
                target = linked
        if not isinstance(target, Name):
            remedy = "Give the distribution to a new node, `z ~ ...`, and define the link with an arrow, `log(m) <- z`."
            raise ModelError(f"A link or function cannot be on the left of `~`. {remedy}", target.place)
        yield Stochastic(target, nimble.with_defaults(self.call(distribution, depth)), bounds)

    def call(self, tree: ParseTree, depth: int) -> Call:
        function, *arguments = tree.children
        names = tuple(argument.children[0] and str(argument.children[0]) for argument in arguments)
        terms = tuple(self.term(argument.children[-1], depth + 1) for argument in arguments)
        return Call(str(function), terms, self.place(function), names if any(names) else ())

    def slots(self, slots: list[ParseTree], depth: int) -> tuple[Term | None, ...]:
        return tuple(self.term(slot.children[0], depth + 1) if slot and slot.children else None for slot in slots)

    def name(self, tree: ParseTree, depth: int) -> Name:
        word, *rest = tree.children
        place = self.place(word, tree.children[-1])
        if not rest and word in _R_CONSTANTS:
            raise ModelError(f"BUGS has no `{word}`. {_R_CONSTANTS[word]}", place)
        return Name(str(word), self.slots(rest[:-1], depth) if rest else None, place)

    def term(self, tree: ParseTree, depth: int) -> Term:
        while _is(tree, "brackets"):
            tree = tree.children[0]
        if isinstance(tree, str):
            if (value := float(re.sub(r"\s", "", tree))) == float("inf"):
                raise ModelError("This number is too large: the limit is about 1e308.", self.place(tree))
            return Number(value, self.place(tree))
        self.check_depth(tree, depth)
        if tree.data == "name" and self.is_nimble and tree.children[0] in _R_VALUES:
            return Number(_R_VALUES[tree.children[0]], self.place(tree.children[0]))
        if tree.data == "call":
            return nimble.as_in_r(self.call(tree, depth)) if self.is_nimble else self.call(tree, depth)
        if tree.data == "name":
            return self.name(tree, depth)
        if tree.data == "subset":
            array, *slots, close = tree.children
            place = self.place(close)
            indices = (slot or Call(BLANK, (), place) for slot in self.slots(slots, depth))
            return Call(SUBSET, (self.term(array, depth + 1), *indices), place)
        if tree.data == "operation":
            return self.operation(tree, depth)
        function, *operands = tree.children
        arguments = tuple(self.term(operand, depth + 1) for operand in operands)
        return arguments[0] if function == "+" else Call(str(function), arguments, self.place(function))

    def operation(self, tree: ParseTree, depth: int) -> Call:
        """A binary operation, or a whole run of `+` and `-`, or of `*`, which the parser has nested leftwards."""
        left, operator, right = tree.children
        if operator == "|" and not self.is_nimble:
            raise ModelError(SINGLE_BAR, self.place(operator))
        run = _RUNS.get(operator)
        steps = [(operator, right)]
        while run and _is(left, "operation") and _RUNS.get(left.children[1]) == run:
            left, operator, right = left.children
            steps.append((operator, right))
        arguments = [self.operand(left, depth + 1)]
        for sign, operand in reversed(steps):
            argument = self.operand(operand, depth + 1)
            arguments.append(Call("-", (argument,), self.place(sign)) if sign == "-" else argument)
        return Call(run or _SPELLINGS.get(operator, str(operator)), tuple(arguments), self.place(operator))

    def operand(self, tree: ParseTree, depth: int) -> Term:
        """One side of an operation. `(1:n) - 1` becomes `c(1:n) - 1`, which no dialect reads as `1:(n - 1)`."""
        term = self.term(tree, depth)
        is_range = _is(tree, "brackets") and isinstance(term, Call) and term.function == ":"
        return Call("c", (term,), term.place) if is_range else term

    def check_depth(self, tree: ParseTree, depth: int) -> None:
        if depth > MAX_NESTING:
            token = next(t for part in tree.iter_subtrees_topdown() for t in part.children if isinstance(t, str))
            message = f"Loops and operations are nested here past the limit of {MAX_NESTING} levels."
            raise ModelError(f"{message} Give part of the expression a name of its own.", self.place(token))

    def place(self, first: ParseTree, last: ParseTree | None = None) -> Place:
        return self.text.place(first.start_pos or 0, (last or first).end_pos or 0)


def _is(tree: ParseTree, rule: str) -> bool:
    return getattr(tree, "data", None) == rule


def _assignment(target: Term, value: Term) -> Assignment:
    """The statement `target <- value`. A link on the left becomes its inverse on the right."""
    match target:
        case Name():
            return Assignment(target, value)
        case Call(link, (Name() as node,), place) if link in LINKS:
            return Assignment(node, Call(LINKS[link].inverse_name, (value,), place))
        case Call("D" | "F" as function):
            raise ModelError(refusal(function), target.place)
    links = ", ".join(f"`{link}`" for link in LINKS)
    raise ModelError(f"The left of `<-` must be one node, alone or inside one of the links {links}.", target.place)
