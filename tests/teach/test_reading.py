"""Answers in LaTeX, plain mathematics and R."""

# ruff: noqa: E501, RUF001

from functools import cache

import pytest

import fullcond as fc
from teach import classroom

MODELS = {
    "hoff": (
        """model {
          for (i in 1:N) { y[i] ~ dnorm(theta[g[i]], 1 / sigma2) }
          for (j in 1:m) { theta[j] ~ dnorm(mu, 1 / tau2) }
          mu ~ dnorm(mu0, 1 / gamma20)
          sigma2 ~ dinvgamma(nu0 / 2, nu0 * s20 / 2)
          tau2 ~ dinvgamma(a, b)
        }""",
        {"y": [5.1, 7.2, 6.6, 9.3, 8.1, 4.4, 7.7], "g": [1, 1, 2, 2, 2, 3, 3], "N": 7, "m": 3, "mu0": 6.5}
        | {"gamma20": 5.5, "nu0": 3, "s20": 1.5, "a": 2.3, "b": 1.7},
    ),
    "regression": (
        """model {
          for (i in 1:n) { y[i] ~ dnorm(inprod(X[i, ], beta[]), tau) }
          beta[1:2] ~ dmnorm(beta0[], P[,])
          tau ~ dgamma(a, b)
        }""",
        {"y": [1.1, 2.3, 2.9, 4.4], "X": [[1, 0.2], [1, 1.3], [1, 2.1], [1, 3.5]], "n": 4, "beta0": [0.5, -1]}
        | {"P": [[2, 0.5], [0.5, 1.2]], "a": 2.3, "b": 1.7},
    ),
    "eggs": (
        "model { x ~ dbin(p, N); p ~ dbeta(a, b); N ~ dpois(lambda) }",
        {"x": 5, "a": 2.3, "b": 4, "lambda": 16},
    ),
    "change": (
        """model {
          for (i in 1:n) { y[i] ~ dpois(ifelse(i <= k, early, late)) }
          early ~ dgamma(a, b); late ~ dgamma(a, b); k ~ dcat(q[])
        }""",
        {"y": [4, 5, 3, 1, 0, 1], "n": 6, "q": [1, 1, 1, 1, 1, 1], "a": 2.3, "b": 1.7},
    ),
    "table": (
        """model {
          for (i in 1:I) { for (j in 1:J) { y[i, j] ~ dnorm(alpha[i] + beta[j], tau) }; alpha[i] ~ dnorm(0, p) }
          for (j in 1:J) { beta[j] ~ dnorm(0, p) }
          tau ~ dgamma(a, b)
        }""",
        {"y": [[2.1, 3.4, 0.7], [1.2, 4.4, 5.1], [0.3, 2.9, 1.8]], "I": 3, "J": 3, "p": 0.3, "a": 2.3, "b": 1.7},
    ),
    "series": (
        "model { for (t in 2:T) { y[t] ~ dnorm(phi * y[t - 1], tau) }; phi ~ dunif(-1, 1); tau ~ dgamma(a, b) }",
        {"y": [2.1, 3.4, 0.7, 1.2, -0.4], "T": 5, "a": 2.3, "b": 1.7},
    ),
    "signs": (
        "model { for (i in 1:n) { y[i] ~ dinterval(z[i], 0); z[i] ~ dnorm(b * x[i], 1) }; b ~ dnorm(0, 1) }",
        {"y": [0, 1, 1, 0], "x": [-1.2, 0.4, 2.3, 0.7], "n": 4},
    ),
    "votes": (
        "model { for (i in 1:2) { y[i, 1:K] ~ dmulti(p[], N[i]) }; p[1:K] ~ ddirch(alpha[]) }",
        {"y": [[3, 1, 4], [5, 9, 2]], "N": [8, 16], "K": 3, "alpha": [0.5, 0.7, 1.1]},
    ),
    "gaps": (
        "model { for (i in 1:n) { y[i] ~ dnorm(0, tau) }; tau ~ dgamma(a, b) }",
        {"y": [2.1, float("nan"), 0.7, 1.2], "n": 4, "a": 2.3, "b": 1.7},
    ),
    "uniform": (
        "model { for (i in 1:n) { y[i] ~ dunif(0, theta) }; theta ~ dpar(a, 1) }",
        {"y": [2, 7, 3], "n": 3, "a": 2.5},
    ),
    "waiting": ("model { t ~ dexp(r); late ~ dinterval(t, c) }", {"late": 1, "c": 2.5, "r": 0.4}),
    "positive": (
        "model { for (i in 1:n) { y[i] ~ dnorm(mu, 1) }; mu ~ dnorm(0, p) T(0, ) }",
        {"y": [0.4, -0.3, 1.1], "n": 3, "p": 0.3},
    ),
}


@cache
def model_named(name):
    return fc.Model.from_bugs(*MODELS[name]) if name in MODELS else classroom.model(name)


# Each answer is right. With its last field's first text replaced by the second, it has a slip.
ANSWERS = [
    ("change", "k", "lp <- cumsum(y) * log(early / late) + seq_len(n) * (late - early)\nk <- sample(1:n, 1, prob = q * exp(lp))", "cumsum(y)>y"),
    ("change", "late", "rgamma(1, a + sum(y[-(1:k)]), b + n - k)", "1:k>2:k"),
    ("uniform", "theta", r"p(\theta | y) \propto \theta^{-(a + n + 1)} I(\theta > y_{(n)})", "(n)>(1)"),
    ("hoff", "sigma2", r"IG((\nu_0 + N)/2, (\nu_0 s_0^2 + \sum_{j=1}^m \sum_{i=1}^{n_j} (y_{ij} - \theta_j)^2)/2)", r"\theta_j>\mu"),
    ("hoff", "sigma2", r"IG((\nu_0 + N)/2, (\nu_0 s_0^2 + \sum_i \sum_j (y_{i,j} - \theta_i)^2)/2)", r"\theta_i>\bar y_i"),
    ("hoff", "sigma2", "1 / rgamma(1, (nu0 + N)/2, (nu0 * s20 + sum(sapply(1:m, function(j) sum((y[g == j] - theta[j])^2))))/2)", "==>!="),
    ("hoff", "theta", "v <- 1/(table(factor(g, levels = 1:m))/sigma2 + 1/tau2)\ntheta <- rnorm(m, v * (sapply(split(y, g), sum)/sigma2 + mu/tau2), sqrt(v))", "sum)>mean)"),
    ("table", "alpha", "Q <- p + J * tau\nalpha <- rnorm(I, J * tau * (apply(y, 1, mean) - mean(beta))/Q, 1/sqrt(Q))", "y, 1>y, 2"),
    ("table", "beta", "Q <- p + I * tau\nbeta <- rnorm(J, tau * colSums(y - alpha)/Q, 1/sqrt(Q))", "y - alpha>t(t(y) - alpha)"),
    ("table", "tau", "rgamma(1, a + I * J/2, b + sum((y - outer(alpha, beta, '+'))^2)/2)", "alpha, beta>beta, alpha"),
    ("table", "tau", "rgamma(1, a + I * J/2, b + sum(sweep(y - matrix(beta, I, J, byrow = TRUE), 1, alpha, '-')^2)/2)", "TRUE>FALSE"),
    ("table", "tau", "E <- apply(y, 1, function(r) r - beta)\ntau <- rgamma(1, a + I * J/2, b + sum((t(E) - alpha)^2)/2)", "t(E)>E"),
    ("series", "tau", "rgamma(1, a + (T - 1)/2, b + sum((y[-1] - phi * y[-T])^2)/2)", "-T]>-2]"),
    ("series", "tau", "rgamma(1, a + (T - 1)/2, b + sum((tail(y, -1) - phi * head(y, T - 1))^2)/2)", "head>tail"),
    ("series", "phi", r"N(\sum_{t=2}^T y_{t-1} y_t / S, 1/(\tau S)) I(|\phi| < 1), where S = \sum_{t=1}^{T-1} y_t^2", "< 1>< 2"),
    ("signs", "z[i]", r"N(b x_i, 1) I(z_i \ge 0)^{y_i} I(z_i < 0)^{1 - y_i}", "^{y_i}>"),
    ("signs", "z[i]", r"z_i \sim \begin{cases} N(b x_i, 1) I(z_i > 0) & \text{if } y_i = 1 \\ N(b x_i, 1) I(z_i < 0) & \text{if } y_i = 0 \end{cases}", "y_i = 0>y_i = 2"),
    ("votes", "p", r"p(p | y) \propto \prod_k p_k^{\alpha_k + y_{\cdot k} - 1}", " - 1>"),
    ("votes", "p", "g <- rgamma(K, alpha + apply(y, 2, sum), 1)\np <- g / sum(g)", "2, sum>2, mean"),
    ("gaps", "tau", "rgamma(1, a + sum(!is.na(y))/2, b + sum(y^2, na.rm = TRUE)/2)", "sum(!is.na(y))>n"),
    ("gaps", "tau", "seen <- y[!is.na(y)]\ntau <- rgamma(1, a + length(seen)/2, b + sum(seen^2)/2)", "length(seen)>n"),
    ("waiting", "t", "t <- c + rexp(1, r)", "c + >"),
    ("positive", "mu", r"N(n \bar y/(n + p), 1/(n + p)) I(0 < \mu) I(-1 < \mu)", "0 <>1 <"),
    ("regression", "tau", r"Ga(a + n/2, b + \sum_i (y_i - \sum_k x_{ik} \beta_k)^2 / 2)", "b + >"),
    ("normal", "tau", r"\mathrm{Gamma}(a+n/2, b+\frac12\sum_i (y_i-\mu)^2)", r"\frac12>"),
    ("normal", "tau", r"$\tau \mid \mu, y \sim \text{Ga}\left(a + \frac{n}{2},\; b + \tfrac{1}{2}\sum_{i=1}^n \left(y_i - \mu\right)^{2}\right)$.", "i=1>i=2"),
    ("normal", "tau", "τ | rest ∼ Ga(a + n/2, b + ½ Σᵢ (yᵢ − μ)²)", "½>"),
    ("normal", "tau", "tau | ... ~ Gamma(a + n/2, b + 1/2 sum (y[i] - mu)^2)", "mu)>ybar)"),
    ("normal", "tau", "dgamma(a + n/2, b + sum((y[i] - mu)^2) / 2)", "n/2>n"),
    ("normal", "tau", "tau <- rgamma(1, shape = a + length(y)/2, scale = 1/(b + sum((y - mu)**2)/2))", "scale>rate"),
    ("normal", "tau", "tau = rgamma(n = 1, a + n/2, b + ((n - 1) * var(y) + n * (mean(y) - mu)^2)/2)", "(n - 1)>n"),
    ("normal", "tau", "tau <- rchisq(1, 2 * a + n) / (2 * b + sum((y - mu)^2))", "2 * b>b"),
    ("normal", "tau", r"p(\tau \mid \cdot) \propto \tau^{a + n/2 - 1} e^{-\tau [b + \frac12 \sum (y_i - \mu)^2]}", " - 1>"),
    ("normal", "tau", "1/tau ~ IG(a + n/2, b + S/2), where S = sum_i (y_i - mu)^2", "IG>Ga"),
    ("normal", "mu", r"\mu \sim \mathcal{N}\left(\frac{pm + \tau n\bar{y}}{p + n\tau}, (p + n\tau)^{-1}\right)", "^{-1}>"),
    ("normal", "mu", "N((p m + nτȳ)/(p + nτ), 1/(p + nτ))", "p m + >"),
    ("normal", "mu", "v <- 1/(p + n * tau)\nmu <- rnorm(1, v * (p * m + tau * sum(y)), sqrt(v))", "sqrt>"),
    ("normal", "mu", "Q = p + n*tau; mu = (p*m + tau*sum(y))/Q + rnorm(1)/sqrt(Q)", "sqrt>"),
    ("normal", "mu", r"$\mu \sim N(\mu_n, \tau_n^2)$ where $\mu_n = \tau_n^2 (pm + \tau\sum y_i)$ and $1/\tau_n^2 = p + n\tau$", "1/>"),
    ("normal", "mu", "Normal(precision = p + n tau, mean = (p m + tau sum_i y[i]) / (p + n tau))", "precision>sd"),
    ("hoff", "theta[j]", r"\theta_j \mid \text{rest} \sim N\left(\frac{n_j \bar y_j/\sigma^2 + \mu/\tau^2}{n_j/\sigma^2 + 1/\tau^2}, [n_j/\sigma^2 + 1/\tau^2]^{-1}\right)", r"y_j>y"),
    ("hoff", "theta", r"V_k = (n_k \sigma^{-2} + \tau^{-2})^{-1} \\ \theta_k \sim N(V_k (\sum_{i: g_i = k} y_i / \sigma^2 + \mu/\tau^2), V_k)", r"= k>\ne k"),
    ("hoff", "theta[2]", "theta_k ~ N(V (n_k ybar_k / sigma2 + mu / tau2), V); V = 1 / (n_k / sigma2 + 1 / tau2)", "ybar_k>ybar_1"),
    ("hoff", "theta[j]", "Q <- 1/tau2 + sum(g == j)/sigma2; theta[j] ~ dnorm((sum((g == j) * y)/sigma2 + mu/tau2)/Q, Q)", ", Q>, 1/Q"),
    ("hoff", "theta", "for (j in 1:m) {\n yj <- y[g == j]\n v <- 1/(length(yj)/sigma2 + 1/tau2)\n theta[j] <- rnorm(1, v * (length(yj) * mean(yj)/sigma2 + mu/tau2), sd = sqrt(v))\n}", "==>!="),
    ("hoff", "sigma2", r"\sigma^2 \sim IG\left(\frac{\nu_0 + N}{2}, \frac{\nu_0 s_0^2 + \sum_{i=1}^{N} (y_i - \theta_{g_i})^2}{2}\right)", "s_0^2>s_0"),
    ("hoff", "sigma2", r"1/\sigma^2 \sim \text{gamma}(\frac{\nu_0 + N}2, (\nu_0 s_0^2 + \sum_j \sum_{i: g_i = j} (y_i - \theta_j)^2)/2)", "+ N>+ m"),
    ("hoff", "sigma2", r"\text{Inv-}\chi^2(\nu_0 + N, (\nu_0 s_0^2 + S)/(\nu_0 + N)), \quad S = \sum_i (y_i - \theta_{g_i})^2", r"/(\nu_0 + N)>"),
    ("hoff", "sigma2", "Inv-chi2(nu0 + N, (nu0 s20 + sum_i (y_i - theta_g_i)^2) / (nu0 + N))", "s20>"),
    ("hoff", "tau2", "tau2 <- 1/rgamma(1, a + m/2, b + sum((theta - mu)^2)/2)", "1/r>r"),
    ("hoff", "tau2", "prec <- rgamma(1, a + m/2, rate = b + crossprod(theta - mu)/2)\ntau2 <- 1/prec", "m/2>N/2"),
    ("hoff", "mu", r"N(\frac{m\bar\theta/\tau^2 + \mu_0/\gamma_0^2}{m/\tau^2 + 1/\gamma_0^2}, \frac{1}{m/\tau^2 + 1/\gamma_0^2})", r"\bar\theta>\bar y"),
    ("levels", "theta[j]", r"N((n\tau\bar{y}_{\cdot j} + w\mu)/(n\tau + w), 1/(n\tau + w))", r"_{\cdot j}>"),
    ("levels", "tau", r"\Gamma(3 + nJ/2, 2 + \frac12\sum_{i,j} (y_{ij} - \theta_j)^2)", "nJ>n"),
    ("regression", "beta", r"V = (P + \tau X^\top X)^{-1} \\ \boldsymbol\beta \sim N_2(V(P\beta_0 + \tau \mathbf{X}^T y), V)", r"P\beta_0 + >"),
    ("regression", "beta", "β ~ N((P + τX'X)⁻¹(P β₀ + τX'y), (P + τX'X)⁻¹)", "τX'y>X'y"),
    ("regression", "beta", "V <- solve(P + tau * crossprod(X))\nbeta <- MASS::mvrnorm(1, V %*% (P %*% beta0 + tau * t(X) %*% y), Sigma = V)", "Sigma = V>solve(V)"),
    ("regression", "tau", r"Ga(a + n/2, b + (y - X\beta)'(y - X\beta)/2)", r"X\beta)/>X\beta_0)/"),
    ("regression", "tau", r"Ga(a + n/2, b + \|y - X\beta\|^2/2)", "^2>"),
    ("regression", "tau", r"Ga(a + n/2, b + \sum_i (y_i - X_i^\top \beta)^2/2)", "^2>^4"),
    ("vectors", "Omega", r"W(4 + J, (R + \sum_j (v_j - \mu)(v_j - \mu)^\top)^{-1})", "^{-1}>"),
    ("vectors", "mu", r"N((P + J\Omega)^{-1}(Pm + J\Omega\bar{v}), (P + J\Omega)^{-1})", r"J\Omega\bar>\Omega\bar"),
    ("eggs", "N", "x + dpois(lambda * (1 - p))", "x + >"),
    ("eggs", "N - x", "dpois(lambda * (1 - p))", "1 - >"),
    ("eggs", "N", r"N - x \mid p \sim \text{Poisson}(\lambda(1 - p))", " - x>"),
    ("eggs", "N", "N <- x + rpois(1, lambda * (1 - p))", "x + >1 + x + "),
    ("eggs", "p", "Be(a + x, b + N - x)", " - x>"),
    ("mixture", "z[i]", "z[i] <- sample(1:3, 1, prob = q * dnorm(y[i], mu, 1))", "q * >"),
    ("mixture", "z[i]", r"P(z_i = k \mid \text{rest}) \propto q_k \exp\{-(y_i - \mu_k)^2/2\}", "/2>"),
    ("mixture", "q", "q <- rdirichlet(1, a + tabulate(z, 3))", "a + >1 + "),
    ("mixture", "q", r"\text{Dir}(a_1 + n_1, a_2 + n_2, a_3 + n_3)", "n_3>n_2"),
    ("mixture", "mu[k]", r"N((m_k/2 + \sum_i I(z_i = k) y_i)/(1/2 + n_k), 1/(1/2 + n_k))", "I(z_i = k)>"),
    ("counts", "rate[i]", "Gamma(α + y_i, β + t_i)", "t_i>1"),
    ("change", "early", r"Ga(a + \sum_{i=1}^k y_i, b + k)", "^k>^n"),
    ("change", "late", "dgamma(a + sum(y[(k + 1):n]), b + n - k)", "(k + 1)>k"),
    ("normal", "tau", r"\boxed{\tau|\mu,y \overset{ind}{\sim}\Gamma\left(a+\frac n2,\,b+\frac{\sum_{i=1}^{n}(y_i-\mu)^2}{2}\right)}", "n2>n1"),
    ("normal", "tau", "The conditional is tau | mu ~ Gamma(a*, b*)\na* = a + n/2\nb* = b + (1/2)[sum_i=1^n (yi - mu)^2]", "=1^n>=2^n"),
    ("normal", "tau", r"\tau^{a+n/2-1}\exp\{-\tau(b+\frac12\sum(y_i-\mu)^2)\}", "-1}>}"),
    ("hoff", "theta", "nj <- table(g); v <- 1/(nj/sigma2 + 1/tau2)\ntheta <- rnorm(m, v * (nj * tapply(y, g, mean)/sigma2 + mu/tau2), sqrt(v))", "mean>sum"),
    ("regression", "beta", r"N(V(P\beta_0+\tau\sum_i x_i y_i), V), V = (P+\tau\sum_i x_i x_i^T)^{-1}", " y_i>"),
    ("regression", "beta", r"p(\beta|y) \propto N(y; X\beta, I/\tau) p(\beta)", r"I/\tau>\tau I"),
    ("vectors", "Omega", "S <- R + crossprod(sweep(v, 2, mu)); Omega <- rWishart(1, 4 + J, chol2inv(chol(S)))[,,1]", "R + >"),
    ("mixture", "z", r"\Pr(z_i = k \mid \cdot) \propto q_k \phi(y_i - \mu_k)", r"\phi>\Phi"),
    ("mixture", "q", r"Dir(a_1 + n_1, \dots, a_3 + n_3)", r"n_1, \dots, a_3 + n_3>2 n_1, \dots, a_3 + 2 n_3"),
    ("mixture", "q", "for (v in 1:3) { count[v] <- length(z[z == v]) }; q ~ ddirch(a + count)", "==>!="),
    ("normal", "mu", r"p(\mu|y) \propto p(\mu) \prod_i \sqrt{\tau/(2\pi)} e^{-\tau(y_i-\mu)^2/2}", "^2/2>^2"),
    ("walk", "w", r"Ga(3 + (N - 1)/2, 2 + \frac12 \sum_t (x_t - x_{t-1})^2)", "N - 1>N"),
    ("positive", "mu", "N(sum(y)/(n + p), 1/(n + p)) I(mu > 0)", " 0)> 1)"),
    ("positive", "mu", "dnorm(sum(y)/(n + p), n + p) T(0, Inf)", "T(0>T(-1"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "node", "answer", "slip"), ANSWERS)
def test_an_answer_is_right_until_it_has_a_slip(name, node, answer, slip):
    model, (old, _, new) = model_named(name), slip.rpartition(">")
    verdict = model.check(node, answer, notation="hoff")
    assert verdict.ok, verdict
    assert old in answer
    assert not model.check(node, answer.replace(old, new, 1), notation="hoff").ok


def test_gammas_that_are_drawn_twice_are_no_dirichlet():
    with pytest.raises(fc.FullcondError, match="not one distribution"):
        model_named("votes").check("p", "rgamma(K, alpha + colSums(y), 1) / sum(rgamma(K, alpha + colSums(y), 1))")


def test_a_sum_over_part_of_a_group_is_not_read_as_all_of_it():
    with pytest.raises(fc.FullcondError, match="all of a group"):
        model_named("hoff").check("sigma2", r"IG(N/2, \sum_j \sum_{i=2}^{n_j} (y_{ij} - \theta_j)^2/2)")


def test_a_count_of_random_numbers_must_be_the_size_of_the_plate():
    with pytest.raises(fc.FullcondError, match="draws 7 random numbers"):
        model_named("hoff").check("theta", "theta <- rnorm(N, mu, 1)")


def test_the_identity_has_the_size_of_the_matrix_that_it_is_added_to():
    code = """model {
      for (i in 1:n) { y[i] ~ dnorm(inprod(X[i, ], beta[]), tau) }
      for (j in 1:2) { beta[j] ~ dnorm(0, tau) }
      tau ~ dgamma(a, b)
    }"""
    model = fc.Model.from_bugs(code, {name: MODELS["regression"][1][name] for name in "yXnab"})
    for form in ("y'(I + X X')^{-1} y", "y'y - y'X (X'X + I)^{-1} X'y"):
        assert model.check("tau", f"Gamma(a + n/2, b + ({form})/2)", integrate="beta").ok


def test_one_random_number_is_not_a_plate_though_there_is_no_left_side():
    code = "model { for (i in 1:3) { y[i] ~ dpois(rate[i]); rate[i] ~ dgamma(2, 1) } }"
    model = fc.Model.from_bugs(code, {"y": [4, 0, 7]})
    with pytest.raises(fc.FullcondError, match="draws one random number"):
        model.check("rate", "rgamma(1, 2 + y, 2)")
    assert model.check("rate", "rgamma(3, 2 + y, 2)").ok
    assert model.check("rate", "rgamma(1, 2 + y[i], 2)").ok
    assert model.check("rate[2]", "rgamma(1, 2 + y[2], 2)").ok


def test_one_random_number_will_do_for_one_missing_value_or_a_new_one():
    code = "model { for (i in 1:3) { y[i] ~ dpois(rate) }; rate ~ dgamma(2, 1) }"
    model = fc.Model.from_bugs(code, {"y": [4, None, 7]})
    assert model.check("y", "rpois(1, rate)").ok
    assert model.closed_form().check_predictive("y", "rnbinom(1, 13, 3 / 4)").ok
