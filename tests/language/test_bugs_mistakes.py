"""What the parser says about wrong models."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullcond.errors import ModelError
from fullcond.frontends import parse_bugs, parse_term, read_model


def error_in(text):
    with pytest.raises(ModelError) as caught:
        parse_bugs(text)
    return caught.value


@pytest.mark.parametrize(
    ("line", "underlined", "words"),
    [
        ("y ~ dnorm(0, 1", "(", "not closed"),
        ("y ~ dnorm(m[1, 1)", "[", "not closed"),
        ("y ~ dnorm(0, 1))", ")", "closes nothing"),
        ("x <\u2013 1", "\u2013", "en dash"),
        ("y \u223c dexp(1)", "\u223c", "in place of `~`"),
        ("x <- \u03b2", "\u03b2", "beta"),
        ("if (a > 1) { x <- 1 }", "if", "ifelse"),
        ("x <- 2 y", "y", "`*`"),
        ("x <- 2e", "e", "`*`"),
        ("x <- 2(a + b)", "(", "`*`"),
        ("y ~ dnorm(mu tau)", "tau", "comma"),
        ("y[i] dnorm(0, 1)", "dnorm", "`~` is missing"),
        ("x < + 1", "<", "write `<-`"),
        ("x <- 1L", "1L", "Leave out the L"),
        ("x <- TRUE", "TRUE", "Write 1"),
        ("y ~ dexp(1) T(0, NA)", "NA", "blank"),
        ("y ~ dexp(1) T(0)", ")", "comma"),
        ("y <- dexp(1) T(0, )", "T", "needs `~`"),
        ("log(y) ~ dnorm(0, 1)", "log", "left of `~`"),
        ("sqrt(y) <- 2", "sqrt", "cloglog"),
        ("x <- 1<2<3", "<", "do not chain"),
        ("x <- step(a<-1)", "<-", "cannot come here"),
        ("x <- 0,5", ",", "point"),
        ("x <- A[1][2]", "[", "x[i, j]"),
        ("for i in 1:3 { x <- 1 }", "for", "for (i in 1:N)"),
        ("x <- 1e999", "1e999", "too large"),
        ("/* open", "/*", "never ends"),
    ],
)
def test_mistakes_are_pointed_at_and_named(line, underlined, words):
    error = error_in(f"model {{\n  {line}\n  z <- 1\n}}")
    assert error.place.line == 2
    assert error.place.text[error.place.column - 1 :][: error.place.width] == underlined
    assert words in error.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" # nothing\n", "empty"),
        ("model { }", "empty"),
        ("models/rates.bug", "Path('models/rates.bug')"),
        ("y ~ dnorm(0, 1)", "model { ... }"),
        ("data { int N; } parameters { real mu; } model { mu ~ normal(0, 1); }", "Stan"),
        ("model { x <- 1 }\nlist(N = 3)", "holds data"),
        ("model { x <- 1 }\ny <- 2", "after the model"),
        ("model { x <-\n y <- 2 }", "Finish the relation"),
        ("\u201cmodel { x <- 1 }\u201d", "\u201c"),
        ('a <- "model { x <- 1 }"; b <- "model { x <- 2 }"', "one model"),
        ("model { x <- " + "(" * 100 + "1" + ")" * 100 + "}", "limit of 60"),
        ("model { x <- " + "-" * 5000 + "1 }", "limit of 60"),
        ("model { x <- " + "1/" * 5000 + "1 }", "limit of 60"),
        ("model { " + "for (i in v) " * 2000 + "x <- 1 }", "limit of 60"),
        (" " * 1_000_001, "limit of 1,000,000"),
    ],
    ids=lambda value: value[:25],
)
def test_whole_texts(text, words):
    assert words in str(error_in(text))


def test_unreadable_files(tmp_path):
    with pytest.raises(ModelError, match="Cannot read"):
        read_model(tmp_path / "absent.bug")
    (tmp_path / "wide.bug").write_text("model { x <- 1 }", encoding="utf-16")
    assert "UTF-8" in error_in(read_model(tmp_path / "wide.bug")).message


PIECES = st.sampled_from(
    [
        *[
            "model",
            "var",
            "data",
            "for",
            "in",
            "T",
            "I",
            "log",
            "dexp",
            "x",
            "y[i]",
            "f(x)",
            "T(0,)",
            "1",
            ".5",
            "1e",
            "<-",
            "%*%",
            "%_%",
            "&&",
            "/*",
            "*/",
            "\\n",
            "function()",
        ],
        *"(){}[],;:~=+-*/^<!#\"' \n\u2013",
    ]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(PIECES, max_size=12).map(" ".join) | st.text(max_size=20))
def test_only_model_errors_come_out(text):
    for parse, wrapper in [(parse_term, "@"), (parse_bugs, "@"), (parse_bugs, "{ @ }"), (parse_bugs, "{ a <- @ }")]:
        with suppress(ModelError):
            parse(wrapper.replace("@", text))
