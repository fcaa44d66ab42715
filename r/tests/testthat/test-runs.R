test_that("the posterior is the exact one", {
  set.seed(1)
  p <- jags(list(y = 7), NULL, "p", coin, n.iter = 8000, n.thin = 1)$BUGSoutput$sims.list$p
  expect_gt(ks.test(p, "pbeta", 8, 4)$p.value, 1e-6)
})

test_that("set.seed and .RNG.seed make draws repeatable, and later draws are new", {
  draws <- function(seed, inits = NULL) {
    set.seed(seed)
    model <- jags.model(coin, list(y = 7), inits, n.chains = 2)
    replicate(2, c(as.matrix(coda.samples(model, "p", 1000))))
  }
  expect_identical(draws(1), draws(1))
  expect_false(identical(draws(1), draws(2)))
  expect_identical(draws(1, list(.RNG.seed = 5)), draws(2, list(.RNG.seed = 5)))
  expect_false(identical(draws(1, list(.RNG.seed = 5)), draws(1, list(.RNG.seed = 6))))
  expect_equal(anyDuplicated(c(draws(1))), 0)
})

test_that("sims.list keeps each draw's elements together, and has NA where a node is undefined", {
  code <- "model { a ~ dnorm(0, 1); y ~ dnorm(a, 1); B[1, 1] <- a; B[2, 1] <- a + 1; B[2, 2] <- a + 2 }"
  sims <- jags(list(y = 0), NULL, c("B", "a", "B[2,1]"), code, DIC = FALSE)$BUGSoutput$sims.list
  expect_equal(sims$B[, 2, 2], c(sims$a) + 2)
  expect_true(all(is.na(sims$B[, 1, 2])))
})

test_that("a saved fit goes on, and its last values start another", {
  fit <- jags(normal_data, NULL, c("mu", "tau"), normal)
  expect_equal(update(unserialize(serialize(fit, NULL)), 500)$BUGSoutput$n.sims, 1500)
  expect_s3_class(jags(normal_data, fit$BUGSoutput$last.values, "mu", normal), "rjags")
})

test_that("findings are warnings, in R's terms", {
  set.seed(1)
  found <- capture_warnings(jags(normal_data, NULL, "mu", normal, n.iter = 60))
  expect_match(found, "effective sample size is below", all = FALSE)
  expect_match(found, "larger `n.iter`", all = FALSE)
  flat <- "model { m ~ dflat(); for (i in 1:2) { y[i] ~ dbern(ilogit(m)) } }"
  expect_match(capture_warnings(jags(list(y = c(1, 1)), NULL, "m", flat)), "improper", all = FALSE)
  expect_warning(jags(list(y = 7), NULL, c("p", "q"), coin), "`q` cannot be monitored", class = "fullcond_warning")
  expect_warning(jags.model(coin, list(y = 7, Y = 1)), "Unused variable \"Y\"")
})

test_that("a mode that the initial values miss gets its share", {
  set.seed(1)
  code <- "model { m ~ dnorm(0, 0.01); y ~ dnorm(m * m, 100) }"
  expect_message(fit <- jags(list(y = 25), function() list(m = 5), "m", code, n.iter = 8000), "`m`")
  expect_lt(abs(mean(fit$BUGSoutput$sims.list$m > 0) - 0.5), 0.1)
})

test_that("errors are plain", {
  refused <- function(code, words) {
    error <- expect_error(code, words, class = "fullcond_error")
    expect_no_match(conditionMessage(error), "Traceback|Error")
  }
  refused(jags.model("model { y ~ dnrom(0, 1) }"), "line 1.*dnorm")
  refused(jags.model(coin, list(y = 11)), "11")
  refused(jags.model(coin, list(y = 7), list(p = 2)), "initial values")
  refused(jags.model(coin, list(7)), "has a name")
  refused(jags.model(coin, list(y = list(7))), "`y` must be numbers")
  refused(jags.model("~/absent (1).bug"), "no model file")
  refused(jags("absent", NULL, "p", coin), "no such variable")
  refused(jags(list(y = 7), list(list(p = 0.5)), "p", coin), "1 lists of values, for 3 chains")
  refused(jags(list(y = 7), NULL, "p", coin, n.iter = 100, n.burnin = 100), "No draws")
  refused(dic.samples(jags.model(coin, list(y = 7)), 1000), "two or more")
})

test_that("a fit prints its findings", {
  fit <- suppressWarnings(jags(normal_data, parallel.seeds("base::BaseRNG", 3), "mu", normal, n.iter = 60))
  expect_output(print(fit), "Warning: The effective sample size")
})

test_that("a script's own library lines leave fullcond's functions in place", {
  expect_message(library(R2jags), "stands in for R2jags")
  expect_message(expect_true(require("rjags")), "stands in for rjags")
  suppressMessages(lapply(c("rjags", "splines"), library, character.only = TRUE))
  expect_equal(intersect(c("R2jags", "rjags", "splines"), .packages()), "splines")
  expect_s3_class(library(help = splines), "packageInfo")
  expect_invisible(library(splines))
  expect_error(library(absent), "absent")
  expect_false(suppressWarnings(require(absent, quietly = TRUE)))
})
