"""From a student's text to BUGS statements. Text that is BUGS already is left exactly as BUGS means it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fullcond.distributions.base import by_name
from fullcond.errors import FullcondError, ModelError, Place
from fullcond.frontends import parse_bugs, syntax
from fullcond.frontends.syntax import Assignment, Call, Loop, Name, Statement, Stochastic, Term
from fullcond.graph.build.builtins import FUNCTIONS, density_function
from fullcond.graph.build.declare import Written, statements_in
from fullcond.teach.reading import building as b
from fullcond.teach.reading.building import KERNEL, call, is_call, name, value_of
from fullcond.teach.reading.calls import PROBABILITIES
from fullcond.teach.reading.draws import as_dirichlet, has_draw, law_of, truncated
from fullcond.teach.reading.grammar import factors_of, kind, lone_word, parsed, words_in
from fullcond.teach.reading.notation import Notation
from fullcond.teach.reading.sheet import MOST_CHARACTERS, Claim, Sheet
from fullcond.teach.reading.terms import Reader
from fullcond.teach.reading.vocabulary import Vocabulary

_CONSTANTS = ("const", "constant", "C", "c", "K", "Z")  # in a kernel, unless the model has the name


@dataclass(frozen=True)
class Reading:
    """What was claimed about a `node`: a statement, in `loops`, that may use the definitions in `block`."""

    node: Term
    statement: Stochastic
    block: Sequence[Statement] = ()
    loops: tuple[Loop, ...] = ()
    place: Place | None = None  # None for BUGS, whose terms have places of their own
    notes: Sequence[str] = ()  # conventions that were taken for granted
    is_normalised: bool = False  # it says that a kernel equals the probabilities


def require_short(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise FullcondError(f"This is longer than the limit of {MOST_CHARACTERS:,} characters.")


def answer_in(
    text: str, node: Term, vocabulary: Vocabulary, notation: Notation, is_log_kernel: bool, is_about_node: bool = True
) -> Reading:
    """The one answer that a text gives for a node. Unless `is_about_node`, it is for something of another size: a
    block that holds the node, or a new observation like it.
    """
    require_short(text)
    code = f"{KERNEL}({text}\n)" if is_log_kernel else text
    has_left_side = bool(re.search(r"^[^#\n]*~", code, re.MULTILINE))
    if found := as_bugs(code if has_left_side else f"node ~ {code}", vocabulary, node):
        _require_one(len(found))
        head = _agreed(found[0].node, node, vocabulary)[0] if has_left_side else node
        return _unshifted(_for_all(replace(found[0], node=head), node), vocabulary)
    sheet = Sheet(text, vocabulary, notation)
    claims = [claim for claim in sheet.claims if not claim.head or sheet.nodes_in(claim.head)] or sheet.claims
    asked = set(vocabulary.unknowns_in(node))
    claims = [claim for claim in claims if not claim.head or asked.intersection(sheet.nodes_in(claim.head))] or claims
    laws = [claim for claim in claims if claim.relation in ("~", "<-")]
    if not (claims := laws or claims[-1:] or sheet.bare[-1:]) and sheet.unread:
        raise sheet.unread[0].error or FullcondError("")
    _require_one(len(claims))
    return _for_all(read(sheet, claims[0], node, is_log_kernel, is_about_node), node)


def _for_all(reading: Reading, asked: Term) -> Reading:
    """The question says which nodes are meant. If it means all, the answer's loops are kept, to see that they do."""
    is_whole = isinstance(asked, Name) and not asked.indices and isinstance(reading.node, Name) and reading.node.indices
    return reading if is_whole else replace(reading, loops=())


def _require_one(count: int) -> None:
    if count != 1:
        raise FullcondError(f"An answer has one `~`, but this has {count}. `fullcond check` marks whole files.")


def statements_of(text: str) -> Sequence[Statement]:
    """BUGS relations, with or without `model { }` round them."""
    is_wrapped = re.search(r"^[^#\n]*\bmodel\s*\{", text, re.MULTILINE)
    return parse_bugs(text if is_wrapped else f"model {{ {text}\n}}").model


def as_bugs(text: str, vocabulary: Vocabulary, node: Term | None = None) -> list[Reading] | None:
    """The text's `~` statements, if all of it is BUGS in the model's names and its own."""
    try:
        block = statements_of(text)
    except FullcondError:
        return None
    statements = list(statements_in(block))
    defined = [w.statement.target for w in statements if isinstance(w.statement, Assignment)]
    known = vocabulary.shapes.keys() | {target.name for target in defined}
    whole = [w.statement.target.name for w in statements if isinstance(w.statement, Assignment) and _defines_all(w)]
    if len(set(whole)) < len(whole) or not all(_is_bugs(written, known, vocabulary, node) for written in statements):
        return None
    drawn = ((w.statement, w.loops) for w in statements if isinstance(w.statement, Stochastic))
    return [Reading(statement.target, statement, block, loops) for statement, loops in drawn]


def _defines_all(written: Written) -> bool:
    """Whether a statement defines a name from its first element on. BUGS allows no second such statement."""
    firsts = {loop.counter.name: syntax.parts_of(loop.values)[:1] for loop in written.loops}
    slots = written.statement.target.indices or ()
    return all(isinstance(slot, Name) and [*map(value_of, firsts.get(slot.name, ()))] == [1] for slot in slots)


def _is_bugs(written: Written, known: set[str], vocabulary: Vocabulary, node: Term | None) -> bool:
    statement, registry = written.statement, vocabulary.graph.registry
    known, roots = known | written.counters, syntax.sides_of(statement)
    if isinstance(statement, Assignment) and not statement.target.indices:
        if any(b.is_name(term, statement.target.name) for term in syntax.terms_in(statement.value)):
            return False  # a <- a + n / 2
    elif isinstance(statement, Stochastic):
        known |= vocabulary.own_counters(statement.target) | (vocabulary.own_counters(node) if node else set())
        if statement.distribution.function not in (KERNEL, *by_name(registry)):
            return False
        roots = (*statement.distribution.arguments, *roots[2:])
    return all(_is_bugs_term(term, known, vocabulary) for term in syntax.terms_in(*roots))


def _is_bugs_term(term: Term, known: set[str], vocabulary: Vocabulary) -> bool:
    """Whether BUGS has this function, or knows this name and can index it so."""
    if isinstance(term, Call):
        return term.function in (*FUNCTIONS, ":") or bool(density_function(term.function, vocabulary.graph.registry))
    if not isinstance(term, Name):
        return True
    slots = term.indices or ()
    indexes_a_number = bool(slots) and vocabulary.shapes.get(term.name) == () and value_of(slots[0]) != 1
    selects = any(is_call(s, "-", *b.TESTS) or (is_call(s, ":") and vocabulary.unknowns_in(s)) for s in slots)
    return term.name in known and not indexes_a_number and not selects


@contextmanager
def within_limits(place: Place | None) -> Iterator[None]:
    """Point errors at the line of a rewritten answer, whose terms have no places. Refuse one too deep for the stack."""
    try:
        yield
    except RecursionError:
        raise ModelError("This is nested too deeply. Write it with fewer operations in a row.", place) from None
    except FullcondError as error:
        error.place = error.place if error.place not in (None, b.NOWHERE) else place
        raise


def text_of(node: Term | None) -> str:
    """A left side, such as `theta[j]` or `1 / sigma2`."""
    if isinstance(node, Name):
        return node.name + (f"[{','.join(map(text_of, node.indices))}]" if node.indices else "")
    if not isinstance(node, Call):
        return f"{node.value:g}" if node else ""
    parts = [f"({text_of(part)})" if is_call(part, "+", "/") else text_of(part) for part in node.arguments]
    is_operator = len(parts) > 1 and not node.function[-1].isalpha()
    return f" {node.function} ".join(parts) if is_operator else f"{node.function}({', '.join(parts)})"


def readings_in(text: str, vocabulary: Vocabulary, notation: Notation) -> list[Reading]:
    """Every claim of a text, each about the node that it names."""
    require_short(text)
    if (found := as_bugs(text, vocabulary)) is not None:
        return found
    sheet = Sheet(text, vocabulary, notation)
    return [read(sheet, claim) for claim in sheet.claims]


def read(
    sheet: Sheet, claim: Claim, asked: Term | None = None, is_log: bool = False, is_about_node: bool = True
) -> Reading:
    """One claim as a statement: about the node that is `asked` for, or else about the one that it names."""
    with within_limits(claim.place):
        if claim.error:
            raise claim.error
        vocabulary = sheet.vocabulary
        head = _Head.of(claim.head, vocabulary, sheet.notation)
        node, indices = _agreed(head.node, asked, vocabulary)
        unknowns = vocabulary.unknowns_in(node)
        reader = sheet.reader(claim.position, unknowns[0] if unknowns else "", claim.style)
        reader.set_free(vocabulary.own_counters(node) | {loop.counter.name for loop in claim.loops})
        reader.scope |= indices
        if head.value[:1].isalpha():
            reader.scope[head.value] = node
        is_log = is_log or head.is_log
        constants = [word for word in _CONSTANTS if claim.relation == "=" and not reader.is_known(word)]
        reader.scope |= dict.fromkeys(constants, b.term_of(0 if is_log else 1))
        term = reader.formula(claim.right)
        reader.require_bound(term)
        target = _subject(node, vocabulary)
        is_for_one = not head.node and not reader.free.isdisjoint(b.names_in(term))  # as `rgamma(1, a + y[i], b)` is
        if not target.indices and not is_for_one and (head.node or is_about_node):
            _require_one_each(reader.counts, target.name, vocabulary, has_left_side=bool(head.node))
        law = _supported(_law(term, claim, head, node, reader, is_log), claim, node, reader)
        if claim.style == "R":
            law = replace(law, arguments=tuple(b.rewritten(argument, _recycled) for argument in law.arguments))
        is_normalised = head.value.isalpha() and claim.relation == "=" and words_in(claim.right).isdisjoint(constants)
        statement, notes = Stochastic(target, law, None), list(dict.fromkeys(reader.notes))
        return _unshifted(Reading(node, statement, (), claim.loops, claim.place, notes, is_normalised), vocabulary)


def _require_one_each(counts: Sequence[Term], word: str, vocabulary: Vocabulary, has_left_side: bool) -> None:
    """Refuse R code that asks for another count of random numbers than an array has elements."""
    size, data = math.prod(vocabulary.shapes.get(word, ())), vocabulary.graph.data.arrays
    unknown = sum(factor.elements.size for factor in vocabulary.factors(word) if factor.is_unknown)
    for term in counts if size > 1 else ():
        is_datum = isinstance(term, Name) and term.name in data and not data[term.name].ndim
        count = float(data[text_of(term)]) if is_datum else value_of(term)
        if count not in (None, size) and (has_left_side or count != unknown):  # it may be for the missing ones
            drawn = "one random number" if count == 1 else f"{count:g} random numbers"
            raise FullcondError(f"This draws {drawn}, but `{word}` needs one for each element.")


def _recycled(term: Term) -> Term | None:
    return call(b.RECYCLED, term) if is_call(term, "+", "*", "/") else None


def _supported(law: Call, claim: Claim, node: Term, reader: Reader) -> Call:
    """Put in the bounds that follow a claim about a number, as in `..., theta > max(y)`."""
    if not b.is_name(node, reader.node) or any(factor.event for factor in reader.vocabulary.factors(node.name)):
        return law
    for test in map(reader.formula, claim.support):
        if node.name not in b.names_in(test):
            continue
        reader.require_bound(test)
        if law.function == KERNEL:
            law = call(KERNEL, call("+", *law.arguments, call(b.LOG, test)))
        else:
            law = truncated(law, test, node.name)
    return law


def _law(term: Term, claim: Claim, head: _Head, node: Term, reader: Reader, is_log: bool) -> Call:
    """The distribution that a right side gives, or else its log kernel."""
    if is_call(term, KERNEL):
        return term
    if head.value.isdigit():  # P(z = 1 | rest) = ...
        if claim.relation != "=" or head.value not in ("0", "1") or not reader.vocabulary.is_binary(reader.node):
            raise FullcondError(
                f"The chance of one value does not give the distribution. Write P({reader.node} = k | rest)."
            )
        return call("dbern", term if head.value == "1" else b.minus(1, term))
    is_kernel = is_log or claim.relation == "∝" or (claim.relation == "=" and claim.style != "R")
    is_kernel |= not claim.relation and not has_draw(term) and reader.node in reader.vocabulary.unknowns_in(term)
    if not is_kernel or (has_draw(term) and not is_log and is_call(term, b.DRAW, b.SHIFTED, "+")):
        if not has_draw(term):
            raise FullcondError("This names no distribution. Write one, such as Gamma(a, b), or a kernel after `∝`.")
        shares = as_dirichlet(term, reader.registry) if len(reader.draws) == 1 else None
        return shares or law_of(term, reader.node, reader.registry)

    def at_node(part: Term) -> Term | None:
        if is_call(part, b.DRAW):
            return call("exp", call(b.LOG_DENSITY, node, *part.arguments))
        return None

    term = b.rewritten(term, at_node)
    if any(factor.event for factor in reader.vocabulary.factors(reader.node)):
        term = _for_every_element(term)
    return call(KERNEL, term if is_log else call(b.LOG, term))


@dataclass(frozen=True)
class _Head:
    """The left side of a claim: `mu`, `p(mu | y)`, `log p(mu | y)` or `P(z_i = k | rest)`, whose `value` is k."""

    node: Term | None = None
    value: str = ""
    is_log: bool = False

    @staticmethod
    def of(text: str, vocabulary: Vocabulary, notation: Notation) -> _Head:
        if not text.strip():
            return _Head()
        tree, is_log = parsed(text).children[0], False
        while kind(tree) == "product":
            *before, last = factors_of(tree)
            words = [factor.word for factor in before]
            if not last.group or last.suffixes or not set(words) <= {"log", *PROBABILITIES} or last.operator:
                break
            if words == ["log"] and not (last.group.items[0] and re.match(r"\W*log\W+(p|P|f|pi)\b", text)):
                break  # the log of the node itself
            tree, is_log = last.group.items[0], is_log or "log" in words
        tree, value = (tree.children[0], lone_word(tree.children[-1])) if kind(tree) == "equation" else (tree, "")
        reader = Reader(vocabulary, lambda key, position: None, 0, "", notation, "BUGS")
        return _Head(reader.formula(tree), value, is_log)


def _agreed(named: Term | None, asked: Term | None, vocabulary: Vocabulary) -> tuple[Term, dict[str, Term]]:
    """The node that is meant, and what the left side's indices stand for. The question says which nodes are meant, but
    the left side may name their indices, or a function of them.
    """
    if named is None or asked is None:
        if (node := named or asked) is None:
            raise FullcondError("This does not say which node it is about. Start it with the node, as in `mu ~ ...`.")
        return node, {}
    left, right = _subject(named, vocabulary), _subject(asked, vocabulary)
    mine, theirs = (set(vocabulary.unknowns_in(name(each.name))) for each in (left, right))
    if not mine or mine != theirs:
        raise FullcondError(f"The answer is about `{left.name}`, but the question is about `{right.name}`.")
    is_general = all(slot is None or (isinstance(slot, Name) and not slot.indices) for slot in left.indices or ())
    if right.indices is None and is_general:
        return named, {}
    pairs = list(zip(left.indices or (), right.indices or (), strict=False))
    if any(None not in (values := {value_of(slot), value_of(wanted)}) and len(values) > 1 for slot, wanted in pairs):
        raise FullcondError(f"The answer is about `{text_of(left)}`, but the question is about `{text_of(right)}`.")
    indices = {slot.name: wanted for slot, wanted in pairs if isinstance(slot, Name) and wanted}
    return b.rewritten(named, lambda part: replace(left, indices=right.indices) if part is left else None), indices


def _for_every_element(kernel: Term) -> Term:
    """In the kernel of a vector, I(0 <= x) is one indicator: that all the elements pass."""
    if is_call(kernel, b.TIMES, b.BESIDE):
        return replace(kernel, arguments=tuple(map(_for_every_element, kernel.arguments)))
    return call("prod", kernel) if is_call(kernel, *b.TESTS) else kernel


def _subject(node: Term, vocabulary: Vocabulary) -> Name:
    """The name in a left side that is unknown, as N is in `N - x`; failing that, any."""
    names = [part for part in syntax.terms_in(node) if isinstance(part, Name)]
    return next((part for part in names if vocabulary.unknowns_in(name(part.name))), names[0] if names else name("?"))


def _unshifted(reading: Reading, vocabulary: Vocabulary) -> Reading:
    """`N - x ~ Poisson(m)` as `N ~ x + Poisson(m)`."""
    node, statement = reading.node, reading.statement
    if not is_call(node, "+") or statement.distribution.function == KERNEL or statement.bounds:
        return reading
    count, *rest = node.arguments
    if not isinstance(count, Name) or not any(f.distribution.support.whole for f in vocabulary.factors(count.name)):
        return reading
    law = call(b.SHIFTED, statement.distribution, call("-", call("+", *rest)))
    return replace(reading, node=count, statement=Stochastic(count, law, None))
