model <- jags.model(normal, normal_data)
draw_mu <- function(s) with(s, rnorm(1, (p * m + tau * sum(y)) / (p + n * tau), 1 / sqrt(p + n * tau)))
draw_tau <- function(s) rgamma(1, s$a + s$n / 2, s$b + sum((s$y - s$mu)^2) / 2)

test_that("each form of answer is marked", {
  expect_true(check(model, "tau", "rgamma(1, shape = a + n / 2, rate = b + sum((y - mu)^2) / 2)")$ok)
  expect_true(check(model, "tau", function(s) distribution("gamma", s$a + s$n / 2, s$b + sum((s$y - s$mu)^2) / 2))$general)
  expect_output(print(check(model, "tau", function(s) with(s, distribution("gamma", a + n / 2, b + sum((y - mu)^2))))), "half")
  kernel <- function(x, s) with(s, dnorm(x, m, 1 / sqrt(p), log = TRUE) + sum(dnorm(y, x, 1 / sqrt(tau), log = TRUE)))
  expect_true(check(model, "mu", log_kernel = kernel)$ok)
  expect_false(check(model, "mu", log_kernel = function(x, s) -s$tau * sum((s$y - x)^2) / 2)$ok)
  expect_true(check(model, "mu", draw = draw_mu)$ok)
  expect_false(check(model, "mu", draw = function(s) draw_mu(s) + 0.3)$ok)
})

test_that("a function sees matrices as R has them, and may answer for a plate", {
  code <- "model { for (i in 1:2) { for (j in 1:3) { r[i, j] ~ dgamma(2, 1); Y[i, j] ~ dpois(r[i, j]) } } }"
  data <- list(Y = matrix(c(0, 1, 4, 9, 16, 25), 2))
  expect_true(check(code, "r", function(s) distribution("gamma", 2 + s$Y, 2), data = data)$ok)
  expect_true(check(code, "r[2,1]", function(s) distribution("gamma", 2 + s$Y[2, 1], 2), data = data)$ok)
  expect_false(check(code, "r[2,1]", function(s) distribution("gamma", 2 + s$Y[1, 2], 2), data = data)$ok)
})

test_that("a sweep is tested, and R's generator is left as it was", {
  right <- function(s) {
    s$mu <- draw_mu(s)
    s$tau <- draw_tau(s)
    s
  }
  set.seed(1)
  before <- .Random.seed
  expect_true(check_sampler(model, right, replicates = 500)$ok)
  expect_identical(.Random.seed, before)
  wrong <- function(s) within(right(s), tau <- 2 * tau)
  expect_false(check_sampler(model, wrong, replicates = 500)$ok)
  expect_output(print(check_sampler(model, identity, replicates = 100)), "never changes")
})

test_that("an error in the student's function is reported as theirs", {
  expect_error(check(model, "tau", draw = function(s) s$ta), "no `ta`", class = "fullcond_error")
  expect_error(check(model, "tau", draw_tau), "draw =", class = "fullcond_error")
  expect_error(check_sampler(model, function(s) stop("broken")), "broken", class = "fullcond_error")
})

test_that("an assignment's answers get their points", {
  work <- tempfile(fileext = ".json")
  writeLines('{"points": 3, "exercises": [{"name": "poisson-gamma", "questions": ["theta", {"form": "sampler"}]}]}', work)
  expect_equal(check_assignment(work, 1, "dgamma(a + sum(y), b)")$points, 2)
  expect_equal(check_assignment(work, 2, function(s) within(s, theta <- rgamma(1, a + sum(y), b + n)))$points, 3)
  answers <- tempfile(fileext = ".R")
  writeLines(rbind(paste("# Question", 1:2), "theta <- rgamma(1, a + sum(y), b + n)"), answers)
  expect_equal(check_assignment(work, file = answers)$points, 6)
  expect_error(check_assignment(work, 3, "dgamma(1, 1)"), "from 1 to 2", class = "fullcond_error")
})

test_that("derivations print as text, and are typeset in R Markdown", {
  expect_output(print(explain(normal, "tau", normal_data)), "Gamma(shape = a + n / 2", fixed = TRUE)
  expect_equal(dplyr::explain(model, "tau"), explain(model, "tau"))
  skip_if_not(requireNamespace("rmarkdown") && rmarkdown::pandoc_available())
  file <- tempfile(fileext = ".Rmd")
  writeLines(c("---", "title: Derivations", "---", "```{r}", "explain(model)", "```"), file)
  expect_match(readLines(rmarkdown::render(file, "html_document", quiet = TRUE)), "math display", all = FALSE)
  skip_if(!nzchar(Sys.which("pdflatex")) || system2("kpsewhich", "lmodern.sty", stdout = FALSE) != 0, "no LaTeX")
  options(tinytex.install_packages = FALSE)
  expect_true(file.exists(rmarkdown::render(file, rmarkdown::pdf_document(highlight = NULL), quiet = TRUE)))
})

test_that("a plain vector fills a matrix by columns, and a short one is recycled as in R", {
  code <- "model { for (i in 1:2) { for (j in 1:2) { r[i, j] ~ dgamma(3 * j, i); Y[i, j] ~ dpois(r[i, j]) } } }"
  grid <- jags.model(code, list(Y = matrix(c(0, 1, 9, 25), 2)))
  draw <- function(s) rgamma(4, 3 * col(s$Y) + s$Y, 2:3)
  expect_true(check(grid, "r", draw = draw)$ok)
  expect_false(check(grid, "r", draw = function(s) draw(s)[c(1, 3, 2, 4)])$ok)
  expect_true(check(grid, "r", function(s) distribution("gamma", 3 * col(s$Y) + s$Y, 2:3))$ok)
  expect_true(check(grid, "r", log_kernel = function(x, s) c(dgamma(x, 3 * col(x) + s$Y, 2:3, log = TRUE)))$ok)
  expect_true(check_sampler(grid, function(s) list(r = draw(s)), replicates = 200)$ok)
})

test_that("a log kernel's argument may have a name that is in the state", {
  expect_true(check(model, "mu", log_kernel = function(mu, s) with(s, -p * (mu - m)^2 / 2 - tau * sum((y - mu)^2) / 2))$ok)
})

test_that("a sweep may take its data from the workspace, and return a named vector", {
  sweep <- function(factor) function(s) {
    s$y <- normal_data$y
    s$mu <- draw_mu(s)
    c(mu = s$mu, tau = factor * draw_tau(s))
  }
  expect_output(print(check_sampler(model, sweep(1), replicates = 300)), "Right.*for these data")
  expect_false(check_sampler(model, sweep(2), replicates = 300)$ok)
})
