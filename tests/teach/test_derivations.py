"""A derivation checked line by line, conventions, and answers that cannot be read."""

import json
import random

import pytest

import fullcond as fc
from fullcond.cli import main
from teach.test_reading import ANSWERS, MODELS, model_named

ALIGN = r"""We start from Bayes' rule, with $\theta_j \sim N(\mu, \tau^2)$.
\begin{align*}
p(\theta_j \mid \mu, \sigma^2, y) &\propto p(y \mid \theta, \sigma^2)\, p(\theta_j \mid \mu, \tau^2) \\
  &\propto \prod_{i: g_i = j} N(y_i \mid \theta_j, \sigma^2) \, N(\theta_j \mid \mu, \tau^2) \\ % independence
  &\propto \exp\left\{-\frac{1}{2\sigma^2} \sum_{i: g_i = j} (y_i - \theta_j)^2\right\}
     \exp\left\{-\frac{(\theta_j - \mu)^2}{2\tau^2}\right\} \\
  &\propto \exp\left[-\frac12 \left(Q \theta_j^2 - 2 \theta_j (n_j \bar y_j / \sigma^2 + \mu / \tau^2)\right)\right]
\end{align*}
where $Q = n_j / \sigma^2 + 1 / \tau^2$. Hence
\[ \theta_j \mid \text{rest} \sim N\left((n_j \bar y_j / \sigma^2 + \mu / \tau^2) / Q, Q^{-1}\right). \]
"""


def test_a_right_derivation_passes():
    verdict = model_named("hoff").check_derivation("theta[j]", ALIGN, general=True, notation="hoff")
    assert (verdict.ok, verdict.line) == (True, None)
    assert "5 in all" in verdict.headline


@pytest.mark.parametrize(
    ("old", "new", "line", "why"),
    [
        (r"\, p(\theta_j \mid \mu, \tau^2)", "", 3, "left out the prior"),
        (r"\prod_{i: g_i = j} N(y_i \mid \theta_j, \sigma^2) \,", "", 4, "left out `y[i]`"),
        (r"\frac{1}{2\sigma^2}", r"\frac{1}{\sigma^2}", 5, "a half is lost"),
        (r"- 2 \theta_j", r"+ 2 \theta_j", 7, "last line is right"),
        ("Q^{-1}", "Q", 10, "variance"),
    ],
)
def test_the_first_line_that_does_not_follow_is_named(old, new, line, why):
    verdict = model_named("hoff").check_derivation("theta[j]", ALIGN.replace(old, new), notation="hoff")
    assert (verdict.ok, verdict.line) == (False, line)
    assert why in " ".join(verdict.findings)


@pytest.mark.parametrize(
    "steps",
    [
        "p(y | q) p(q)\nq^sum(y) (1 - q)^sum(n - y) q^(a-1) (1-q)^(b-1)\nq ~ Be(a + sum(y), b + sum(n - y))",
        "p(q | y) = p(y | q) p(q) / p(y) ∝ L(q) Beta(q | a, b) ∝ prod_i q^y_i (1-q)^(n_i - y_i) * q^(a-1) (1-q)^(b-1)",
        "log p(q | y) = (a - 1 + sum y_i) log q + (b - 1 + sum (n_i - y_i)) log(1 - q) + const\n= log p(y, q)",
        "p(q | y) ∝ prod_i Bin(y_i | n_i, q) p(q)\n∝ prod_i p(y_i | q) Be(a, b)",
    ],
)
def test_steps_may_be_written_in_many_ways(steps):
    assert model_named("coin").check_derivation("q", steps).ok
    assert not model_named("coin").check_derivation("q", f"{steps}\n∝ q^a").ok


def test_files_are_checked_line_by_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.bug").write_text(MODELS["hoff"][0])
    (tmp_path / "data.json").write_text(json.dumps(MODELS["hoff"][1]))
    command = ["check", "model.bug", "data.json", "answer.tex", "--notation", "hoff"]
    twice = "S = sum((theta - mu)^2)\ntau2 ~ IG(a + m/2, b + S/2)\nS = sum((y - theta[g])^2)\n"
    for text, status, words in [
        (ALIGN, 0, "1 of 1"),
        (twice + "1/sigma2 ~ Ga((nu0 + N)/2, (nu0 s20 + S)/2)", 0, "right  right"),
        (ALIGN.replace(r"2\tau^2", r"\tau^2"), 1, "line 5 does not follow from line 4"),
        ("p(mu | rest) ∝ p(theta | mu) p(mu)", 1, "not derived"),
    ]:
        (tmp_path / "answer.tex").write_text(text, encoding="utf-8")
        assert main(command) == status
        assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("node", "answer", "right", "wrong"),
    [
        ("mu", "N((p m + tau sum(y))/(p + n tau), p + n tau)", "normal=precision", "normal=variance"),
        ("mu", "N((p m + tau sum(y))/(p + n tau), (p + n tau)^-0.5)", {"normal": "sd"}, "bugs"),
        ("tau", "Ga(a + n/2, 1/(b + sum((y - mu)^2)/2))", "hoff, gamma=scale", "hoff"),
        ("tau", "Gamma(a + n/2, b + 1/2 S), where S = sum((y - mu)^2)", "division=(a/2)b", "division=a/(2b)"),
    ],
)
def test_a_convention_is_set_or_asked_about(node, answer, right, wrong):
    model = model_named("normal")
    assert model.check(node, answer, notation=right).ok
    assert not model.check(node, answer, notation=wrong).ok
    with pytest.raises(fc.FullcondError, match=r"\?"):
        model.check(node, answer)


DOUBLING = "x0 = a\n" + "".join(f"x{k + 1} = x{k} + x{k}\n" for k in range(60)) + "tau ~ Gamma(x60, b)"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("Gamma(a, b" + " + b" * 10_000 + ")", "limit of 20,000 characters"),
        ("Gamma(a, " + "(" * 50 + "b" + ")" * 50 + ")", "limit of 30 levels"),
        ("Gamma(a, " + r"\sqrt " * 600 + "b)", "nested too deeply"),
        ("Gamma(a, " + "mean(y[y > " * 9 + "1" + "])" * 9 + ")", "limit of 3 levels"),
        (DOUBLING, "limit of 4,000 symbols"),
        (r"Gamma(a, \frac{b}{2)", "not closed"),
        ("Gamma(a, b + y_i)", "nothing sums over"),
        ("Gamma(a, b + sum(y[i] - mu)^2)", "each term raised, or the total"),
        ("Gamma(alpha, b)", "`alpha` is in neither"),
        ("tau <- system('ls')", "cannot be read"),
        ("mu ~ Gamma(a, b)", "about `mu`"),
        ("tau <- rgamma(1, a, b + sum(y[y > 2] - y))", "same test"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unreadable_answer_gets_a_clear_error(answer, words):
    with pytest.raises(fc.FullcondError, match=words):
        model_named("normal").check("tau", answer)


def garbled(rng):
    """A right answer with a few pieces cut, repeated or taken from another."""
    name, node, answer, _ = rng.choice(ANSWERS)
    for _ in range(rng.randint(1, 3)):
        other, at = rng.choice([answer, rng.choice(ANSWERS)[2], ALIGN]), rng.randrange(len(answer) + 1)
        start = rng.randrange(len(other) + 1)
        answer = answer[:at] + other[start : start + rng.choice([0, 1, 1, 2, 6])] + answer[at + rng.randint(0, 3) :]
    return name, node, answer


def test_a_garbled_answer_gets_a_verdict_or_an_error_and_never_a_traceback():
    rng, outcomes = random.Random(1), set()
    for _ in range(300):
        name, node, answer = garbled(rng)
        try:
            outcomes.add(model_named(name).check(node, answer, notation="hoff").ok)
        except fc.FullcondError:
            outcomes.add(None)
    assert outcomes == {True, False, None}
