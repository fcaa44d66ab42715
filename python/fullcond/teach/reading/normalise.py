"""LaTeX, Unicode and plain text to the one spelling that the grammar reads, split into statements."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate

from fullcond.errors import FullcondError, Place

LONGEST_ROW = 4000  # characters
INDEX, OPEN_BAR, CLOSE_BAR = "⟦", "⟨", "⟩"  # a `[` that subscripts, and the two sides of |x|
OPENERS, CLOSERS = f"([{{{INDEX}", ")]}"
OPERATORS = {"+": "plus", "-": "minus", "*": "times", "/": "over"}

_FONTS = (
    r"math(?:rm|it|bf|sf|tt|cal|bb|bbm|scr|op)|text(?:rm|it|bf|sf|tt|normal)?|operatorname\*?|boldsymbol|bm|mbox|pmb"
)
_LAYOUT = r"left|right|middle|[bB]igg?[lrm]?|(?:no)?limits|(?:display|text)style|q?quad|nonumber|notag|rm|bf|cal"
_ENVIRONMENT = r"(?:align|aligned|alignat|equation|eqnarray|gather|gathered|multline|split|displaymath)\*?"
_MATHEMATICS = re.compile(rf"\$\$?|(?<!\\)\\[\[\]()]|\\(?:begin|end)\{{{_ENVIRONMENT}\}}")
_BRACKETS = r" ?\((?:[^()\n]|\([^()\n]{0,80}\)){0,200}\)"
_HEADING = (
    rf"\bfor{_BRACKETS}(?: ?\{{)?|\b(?:model|else|repeat) ?\{{"
    rf"|\b(?:(?:else )?if|while|[\w.]{{1,40}} ?(?:<-|=) ?function){_BRACKETS} ?\{{"
)
_ENGLISH = re.compile(
    r"(?i)\b(?:the|of|is|are|its|it|we|this|that|then|has|which|from|them|was|were)\b(?![(\[_.]\w)|^[-=]{3,}$"
)
_COMMANDS = (
    {"sim": "~", "propto": "∝", "mid": "|", "vert": "|", "lvert": OPEN_BAR, "rvert": CLOSE_BAR, "gets": "<-"}
    | {"leftarrow": "<-", "cdot": "·", "bullet": "·", "times": "*", "ast": "*", "star": "*", "div": "/"}
    | {"le": "<=", "leq": "<=", "ge": ">=", "geq": ">=", "ne": "!=", "neq": "!=", "lt": "<", "gt": ">", "colon": ": "}
    | {"wedge": "&&", "vee": "||", "equiv": "=", "coloneqq": "=", "infty": "Inf", "ln": "log", "ell": "l"}
    | dict.fromkeys(("top", "intercal", "prime"), "\u22a4")
    | dict.fromkeys(("dots", "ldots", "cdots"), "...")
    | {"dfrac": r"\frac", "tfrac": r"\frac", "overline": r"\bar", "widehat": r"\hat", "widetilde": r"\tilde"}
    | {f"var{letter}": letter for letter in ("epsilon", "theta", "phi", "rho", "sigma", "pi")}
    | {same: f"\\{same}" for same in ("frac", "binom", "sum", "prod", "bar", "hat", "tilde", "sqrt")}
)
_CHARACTERS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u2032\u00b4", "'")
    | dict.fromkeys("\u223c\u02dc", "~")
    | dict.fromkeys("\u00d7\u2217", "*")
    | dict.fromkeys("\u22c5\u2219\u2022", "·")
    | dict.fromkeys("\u201c\u201d\u00ad\u200b\u2061\u2062\ufeff", "")
    | {"\u00f7": "/", "\u2215": "/", "\u2223": "|", "←": "<-", "≤": "<=", "≥": ">=", "≠": "!=", "∈": " in "}
    | {"∑": r"\sum ", "∏": r"\prod ", "√": r"\sqrt ", "∞": " Inf ", "½": r"\frac{1}{2}", "¼": r"\frac{1}{4}"}
)
_ACCENTS = {"\u0304": "bar", "\u0305": "bar", "\u0302": "hat", "\u0303": "tilde"}

# Each table is applied in order.
_LATEX = (
    # Comments and labels go. R's %*% is not a comment.
    (r"(?<![\\%*/o])%(?![*/o]?%).*", ""),
    (r"\\(?:label|tag|hspace)\*?\{[^{}\n]{0,80}\}", ""),
    (
        r"\\begin\{[pb]matrix\}([^\0]{0,2000}?)\\end\{[pb]matrix\}",
        lambda found: "(" + found[1].replace("\\\\", ",") + ")",
    ),
    (r"\\begin\{d?cases\}([^\0]{0,2000}?)\\end\{d?cases\}", lambda found: _cases(found[1])),
    # A line break, which may end a statement.
    (r"\\\\(?:\[\w{1,8}\])?", "\r"),
    # Bars and norms whose side is known.
    (r"\\left(?:\\\||\\Vert)|\\lVert", f"norm{OPEN_BAR}"),
    (r"\\left\||\\left\\lvert", OPEN_BAR),
    (r"\\right\||\\right\\\||\\right\\Vert|\\rVert", CLOSE_BAR),
    (r"\\\||\\Vert", "‖"),
    # Decoration and spacing.
    (r"\\(?:overset|stackrel)\{(?:[^{}]|\{[^{}]{0,20}\}){0,30}\}\{?(\\sim|\\propto|=)\}?", r"\1 "),
    (r"\\boxed ?\{(.{1,2000})\}", r"\1"),
    (r"\\#", " count "),
    (rf"\\(?:left|right)\.|\\(?:{_LAYOUT})(?![A-Za-z])|\\[,;:! ]|(?<!&)&(?!&)", " "),
    (r"\\([{}])", r" \1"),
    (r"\\_", "."),
    (r"\\math(?:bf|bb|bbm|ds) ?(?:\{1\}|1)", " Ind "),
    # \frac12 and \frac n2.
    (r"\\[dt]?frac ?(\d) ?(\w)?", lambda found: rf"\frac {found[1]} {found[2] or ''} "),
    (r"\\[dt]?frac ?([A-Za-z])(\w)", r"\\frac \1 \2 "),
    (r"(\^ ?[A-Za-z])(?=\w)|(_[A-Za-z])(?=[A-Za-z]_)", r"\1\2 "),  # TeX raises or lowers one letter
    # Fonts go, and then every other command becomes a word or a sign.
    (rf"\\(?:{_FONTS}) ?\{{([^{{}}\n]{{0,80}})\}}", r" \1 "),
    (rf"\\(?:{_FONTS})(?![A-Za-z])", " "),
    (r"(\\[A-Za-z]+|[_^]\w)\[", r"\1 ["),
    (r"\\([A-Za-z]+)", lambda found: f" {_COMMANDS.get(found[1], found[1])} "),
)
_INVERSE = r"(?:[Ss]caled?[- .]{0,3})?\b[Ii]nv(?:erse)?"
_PLAIN = (
    (r"\*\*", "^"),
    (r":=", "="),
    (r"(?m)^ ?([\w.]+) ?([-+*/])=(.*)", r"\1 = \1 \2 (\3)"),  # S += x
    (r"\b(?:everything|all) else\b", "rest"),
    (r"(?<=\))\[, ?, ?1\]", ""),  # after rWishart
    # A function as an argument: `function(j) body` becomes `j = body`, and a quoted one becomes a word.
    (r", ?FUN ?=", ","),
    (r", ?function ?\(([\w.]+)\)", r", \1 = "),
    (r""", ?(['"])([-+*/]|\w+)\1(?= ?\))""", lambda found: f", {OPERATORS.get(found[2], found[2])}"),
    (r"! ?is\.na\b", "is.observed"),
    (r"\bseq_(len|along)\b", r"seq.\1"),
    (r"\b([a-z]) ?_ ?\{ ?\(([1nN])\) ?\}", r"(sort(\1)[\2])"),  # the least and the greatest observation
    # The star of a*, and the limits of sum_i=1^n.
    (r"(?<=\w)\*(?= ?[,)=/])", "^*"),
    (r"\b(sum|prod) ?_ ?([a-z] ?= ?\d+)(?= ?\^)", r"\1_{\2}"),
    (
        r"\( ?([^(),\n]{1,80}),(?:[^(),.\n]{1,80},)? ?\.\.\. ?,([^(),\n]{1,80})\)",
        lambda found: _listed(*found.groups()) or found[0],
    ),
    (r"\b\w{1,30}::", ""),  # an R package
    (r"\bpropto\b", "∝"),
    # A raised star is part of a name, and a raised T is a transpose.
    (r"\^ ?\{ ?(?:\u22a4|\*) ?\}|\^ ?[\u22a4*]|\u22a4", lambda found: "_{star}" if "*" in found[0] else "'"),
    # The names of distributions, each made one word.
    (r"\bchi ?(?:\^ ?2|\^ ?\{ ?2 ?\}|[- ]?squared?|2)", "chisq"),
    (r"\bchi ?_ ?(\w+|\{[^{}]{1,80}\}) ?\^ ?(?:2|\{ ?2 ?\})", r"chisq_\1"),
    (rf"{_INVERSE}[- .]{{1,5}}(?=(?i:gam|ga\b|chi|wish|gauss|normal))", "Inv"),
    (r"\b(Gamma|Ga|W|Wishart|logit) ?\^ ?\{ ?-1 ?\}(?= ?\()", r"Inv\1"),
    (r"\b(?i:(multivariate|neg|negative|log|beta|truncated))-(?=(?i:normal|binom|bin\b))", r"\1"),
    (r"\binverse scale\b", "inverse.scale"),
    (r"\btruncated to ?\[", "T ["),
    (r", ?else\b", " else"),
    (r"(?:,|\bfor\b)(?: ?for)? ?[a-z] ?= ?1 ?,(?: ?2 ?,)? ?\.\.\. ?,? ?\w+", ""),  # j = 1, ..., J
    # `sum` as a sign, and not as a function or in a name such as sum_y.
    (r"\b(sum|prod)(?= ?_ ?(?:\{|\(|[a-z]{1,2}\b(?! ?(?:<-|=|[-+*/^,)\n]|$)))| [(\w\\])", r"\\\1"),
    (r"(?<!\\)\\\\(sum|prod)", r"\\\1"),
    # A `[` directly after a name is an index, but in exp[...] it only groups.
    (r"(\\(?:sum|prod) ?_\w+|\bexp|\blog)\[", r"\1 ["),
    (r"([A-Za-z][\w.]{0,80}|[)\]](?=\[[\w, =<>!]{1,40}\]))\[", rf"\1{INDEX}"),
    (
        r"([{(] ?[a-z]\w?'*(?: ?, ?[a-z]\w?'*){0,5}) ?:(?= |(?:[^{}()\n]|\{\w+\}){0,80}[=<>])",
        r"\1 |",
    ),
    # The colon of sum_{i = 1:n: ...} means "such that".
    (r"(= ?\w+:(?:\w+|\([^()\n]{1,40}\))): ", r"\1 | "),
    (
        r"\b(?i:(where|with|and|so|hence|thus|therefore|let))\b(?![.(_]\w)",
        lambda found: "\v" if found[1].lower() in ("where", "with") else ";",
    ),
)


@dataclass(frozen=True)
class Row:
    """One statement, a loop's heading, or the `}` that ends a loop. `is_aside` marks what follows a "where"."""

    text: str
    place: Place
    is_aside: bool = False
    error: FullcondError | None = None


def rows_of(text: str, names: Collection[str]) -> list[Row]:
    """The statements of a text about a model with these names. Unless one has "Sigma", a capital sigma is a sum."""
    lines = text.splitlines()
    text = re.sub(r"(?<!\\)#(?!\{\w ?:).*", "", "\n".join(lines)).replace("#", " count ").replace("\0", "?")
    is_latex = bool(re.search(r"\\[A-Za-z(\[]", text)) or text.lstrip().startswith("$")
    text = _without_iterations(text, names, is_latex)
    if is_latex:
        text = _replaced(_mathematics_in(_replaced(text, _LATEX[:1])), _LATEX[1:])
    else:
        text = "\n".join(_without_prose(text.split("\n")))
    text = _replaced(re.sub(r"[^\S\n\r\v]+", " ", _ascii(text, "Sigma" in "".join(names))), _PLAIN)
    rows: list[Row] = []
    for number, piece, is_joinable, is_aside in _pieces(text):
        if rows and is_joinable and _continues(rows[-1].text, piece, is_latex):
            rows[-1] = Row(f"{rows[-1].text} {piece}", rows[-1].place, rows[-1].is_aside)
        else:
            rows.append(Row(piece, Place(number + 1, 1, len(lines[number]), lines[number]), is_aside))
    return rows


def _replaced(text: str, table: tuple[tuple[str, object], ...]) -> str:
    for pattern, replacement in table:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    return text


def _without_iterations(text: str, names: Collection[str], is_latex: bool) -> str:
    """Drop the `^{(t + 1)}` that says when a value was drawn. If the letter means anything else, that is a power."""
    mark = re.compile(r"\^(\{)?\(([a-z])(?: ?[-+] ?1)?\)(?(1)\})")
    in_use = set(re.findall(r"(?<![A-Za-z])[a-z](?![A-Za-z])", mark.sub("", text))) - set("st" if is_latex else "")
    return mark.sub(lambda found: found[0] if found[2] in in_use or found[2] in names else "", text)


def _without_prose(lines: list[str]) -> Iterator[str]:
    """Blank out sentences and underlines, and the words that lead up to a formula."""
    is_unfinished = False
    for line in lines:
        line = re.sub(r"^ *(?:\d+[.)]|\([a-z\d]\)) ", "", line.replace("is proportional to", "∝"))
        if relation_in(line):
            line = re.sub(r"^[^=~∝(\n]{0,200}\b(?:is|get|have|gives)\b(?!\.\w):?", "", line)
        relation = None if line.startswith("===") else relation_in(line)
        is_prose = bool(_ENGLISH.search(line[: relation.start()] if relation and not is_unfinished else line))
        is_prose |= is_unfinished and not relation
        is_unfinished = is_prose and (is_unfinished or len(line) > 40) and not line.rstrip().endswith((".", ":"))
        yield "" if is_prose else line


def _mathematics_in(text: str) -> str:
    """Blank out the prose round LaTeX's formulas. A text with no `$` or environment is all formula."""
    kept, start, opened, sentence = [], 0, list[str](), ""
    for mark in _MATHEMATICS.finditer(text):
        between = text[start : mark.start()]
        if not opened:
            sentence = re.split(r"\n\s*\n|\.\s|\n(?=\W*$)", sentence[-200:] + between)[-1]
        if opened and not (opened in (["$"], ["\\("]) and _is_mention(between, sentence)):
            kept.append(between)
        else:
            kept.append("\n" * between.count("\n") + ("\v" if not opened and re.search(r"\bwhere\b", between) else ""))
        is_closing = mark[0].startswith(("\\end", "\\]", "\\)")) or (mark[0][0] == "$" and opened[-1:] == [mark[0]])
        opened, start = opened[:-1] if is_closing else [*opened, mark[0]], mark.end()
        kept.append("" if opened else ";")
    return "".join(kept) + (text[start:] if opened or not kept else "")


def _is_mention(formula: str, sentence: str) -> bool:
    """Whether a formula within a sentence only mentions something, and neither claims nor defines it."""
    if not re.search(r"[A-Za-z]", sentence) or re.search(r"\S\s*\\sim|\\propto|^\s*[pP]\(.*=", formula):
        return False
    if re.search(r"(?i)\b(?:is|get|have|answer)\W*$", sentence) and re.search(r"\(.*,.*\)", formula):
        return False
    defines = re.search(r"(?i)\b(where|let|with|define|set|write|so)\b", sentence)
    return not (defines and "=" in outside_brackets(formula))


def _ascii(text: str, has_sigma: bool) -> str:
    """Spell out Greek letters, accents, superscripts and subscripts."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFD", text.translate(_CHARACTERS).replace("ᵀ", "'").replace("\U0001d7d9", " Ind "))
    for sign, kind in (("^", "<super>"), ("_", "<sub>")):
        if letters := "".join(c for c in set(text) if unicodedata.decomposition(c).startswith(kind)):
            text = re.sub(f"[{letters}]+", rf"{sign}{{\g<0>}}", text)
    text = unicodedata.normalize("NFKD", text).translate(_CHARACTERS)
    text = re.sub(f"(\\w)([{''.join(_ACCENTS)}])", lambda found: rf" \{_ACCENTS[found[2]]} {found[1]}", text)
    text = re.sub(r"Σ(?=_\{?[i-l]\b)" if has_sigma else "Σ", r"\\sum ", text)
    text = re.sub(r"Π(?=_)", r"\\prod ", text)
    return re.sub(
        r"([\u0391-\u03a9\u03b1-\u03c9])(\d*)(\[?)",
        lambda found: f" {spelled(found[1])}{found[2]}{found[3] or ' '}",
        text,
    )


def _listed(first: str, last: str) -> str | None:
    """`(a_1 + n_1, ..., a_K + n_K)` as an array, if the ends differ only in a 1 that becomes a K."""
    ones, ends = (re.findall(r"\\?[A-Za-z]+|\d+|\S", text) for text in (first, last))
    changes = {pair for pair in zip(ones, ends, strict=False) if pair[0] != pair[1]}
    if len(ones) != len(ends) or len(changes) != 1 or (change := changes.pop())[0] != "1":
        return None
    body = " ".join(one if one == end else "kk0" for one, end in zip(ones, ends, strict=True)).replace(" [", "[")
    return f"(array_{{kk0 = 1:{change[1]}}}({body}))"


def _cases(rows: str) -> str:
    """The rows of LaTeX's `cases` as `a if test else b`. What no test covers has no value."""
    choices, line_breaks = "", "\n" * rows.count("\n")
    for row in filter(str.strip, rows.replace("\n", " ").split("\\\\")):
        value, _, test = row.partition("&")
        test = re.sub(r"\b(?:if|when|for)\b", "", test).strip(" ,.")
        choices += f"({value.strip(' ,')}) "
        if re.search(r"\b(?:otherwise|else)\b", test):
            return f"({choices}{line_breaks})"
        choices += f"if ({test}) else "
    return f"({choices} NaN{line_breaks})"


def spelled(letter: str) -> str:
    """The name of a Greek letter. Any other character stays as it is."""
    words = unicodedata.name(letter, "?").replace("LAMDA", "LAMBDA").split()
    if words[0] != "GREEK":
        return letter
    return words[-1].title() if letter.isupper() else words[-1].lower()


def depths(text: str) -> list[int]:
    """How many brackets are open after each character."""
    return list(accumulate((c in OPENERS) - (c in CLOSERS) for c in text))


def outside_brackets(text: str) -> str:
    """The text, with all that is in brackets blanked out."""
    return "".join(c if depth <= 0 else " " for c, depth in zip(text, depths(text), strict=True))


def relation_in(text: str) -> re.Match[str] | None:
    return re.search(r"~|∝|<-|(?<![<>=!])=(?!=)", outside_brackets(text))


def _pieces(text: str) -> Iterator[tuple[int, str, bool, bool]]:
    """Cut the text wherever a statement may end. Yield each piece's line, its text, whether it may continue the one
    before, and whether it follows a "where".
    """
    number, depth, start, is_joinable, is_aside, has_relation = 0, 0, 0, False, False, False
    for mark in re.finditer(rf"{_HEADING}|[][(){{}}{INDEX};,\n\r\v~∝=]|<-|\Z", text):
        sign = mark[0]
        if sign in ("~", "∝", "=", "<-"):
            has_relation = has_relation or not depth
            continue
        if len(sign) == 1 and (sign in OPENERS or (sign in CLOSERS and (depth or sign != "}"))):
            depth = depth + 1 if sign in OPENERS else max(depth - 1, 0)
            continue
        if sign == "," and not depth and re.match(r"[^,~∝\n]{1,40}=[^~∝\n]*(\n|$)", text[mark.end() :][:400]):
            has_relation = True
        if (sign == ";" and depth) or (sign == "," and (depth or not has_relation)):
            continue
        if piece := text[start : mark.start()].strip():
            yield number, piece, is_joinable, is_aside
        if len(sign) > 1 or sign == "}":
            yield number, sign, False, False
        if sign == "\n" and re.match(r"[^\n]{0,200}?(~|<-)", text[mark.end() : mark.end() + 210]):
            depth, is_aside = 0, False  # so that a lost bracket spoils one statement only
        is_joinable = sign in ("\n", "\r") and (is_joinable or bool(piece))
        is_aside = sign == "\v" or (is_aside and not re.search("[~∝]", text[mark.end() :][:200].partition("\n")[0]))
        number, start, has_relation = number + (sign == "\n"), mark.end(), has_relation and depth > 0


def _continues(before: str, piece: str, is_latex: bool) -> bool:
    """Whether a new line goes on with the statement before it."""
    if len(before) > LONGEST_ROW or re.match(rf"{_HEADING}|\}}", before):
        return False
    if re.search("~|<-", piece) and (relation_in(before) or (depths(before)[-1] > 0 and relation_in(piece))):
        return False
    if depths(before)[-1] > 0 or before.endswith(("+", "-", "*", "/", "=", "~", "∝", "%")):
        return True
    if relation := relation_in(piece):
        return is_latex and not relation.start() and not re.search("[~∝=<>]", outside_brackets(before))
    return is_latex or piece.startswith(("+", "-", "*", "/", "T(", "T ["))
