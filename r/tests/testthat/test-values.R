# The value that a model sees, by way of a node that copies it.
seen <- function(value, copy) {
  model <- jags.model(paste("model { p ~ dbeta(1, 1); y ~ dbern(p);", copy, "}"), list(x = value, y = 1))
  suppressWarnings(summary(jags.samples(model, "z", 1)$z, mean)$stat)
}

test_that("arrays keep their storage order, both ways", {
  x <- array(1:24, 2:4)
  expect_equal(c(seen(x, "for (i in 1:2) { for (j in 1:3) { for (k in 1:4) { z[i, j, k] <- x[i, j, k] } } }")), 1:24)
  expect_equal(seen(x, "z <- x[2, 1, 3]"), x[2, 1, 3])
  expect_equal(seen(data.frame(a = 1:2, b = c(0.5, 7)), "z <- x[1, 2]"), 0.5)
  expect_equal(seen(table(c(1, 1, 2)), "z <- x[1]"), 2)
})

test_that("factors, text and logical values are numbered as R numbers them", {
  copy <- "for (i in 1:3) { code[i] <- i; z[i] <- code[x[i]] }"
  expect_equal(seen(factor(c("low", "high", "low"), c("unused", "low", "high")), copy), c(2, 3, 2))
  expect_equal(seen(factor(c(30, 10, 20)), copy), c(3, 1, 2))
  expect_equal(seen(c("b", "a", "b"), copy), c(2, 1, 2))
  expect_error(seen(data.frame(a = factor(c(5, 9))), "z <- x[1, 1]"), "one by one")
  expect_equal(seen(c("10", "9"), "z <- 1 * x[1]"), 10)
  expect_equal(seen(c(TRUE, FALSE), "z <- 10 * x[1] + x[2]"), 10)
  expect_warning(expect_equal(seen(factor(c(30, 10)), "z <- 1 * x[1]"), 2), "levels count as the numbers")
  expect_error(seen(c("b", "a"), "z <- 1 * x[1]"), "holds text")
})

test_that("one number is a scalar or a vector, with all its digits", {
  expect_identical(seen(pi, "z <- x"), pi)
  expect_identical(seen(pi, "for (i in 1:1) { z[i] <- x[i] }"), pi)
  expect_identical(seen(pi, "z <- sum(x[]) * length(x)"), pi)
  expect_identical(seen(matrix(pi), "z <- x[1, 1]"), pi)
  expect_identical(seen(.Machine$integer.max, "z <- x"), 2^31 - 1)
})

test_that("every type's NA is a missing value", {
  for (y in list(c(1, NA, 0), c(1L, NA, 0L), c(TRUE, NA, FALSE), factor(c("a", NA, "b")))) {
    model <- suppressWarnings(jags.model("model { for (i in 1:3) { y[i] ~ dpois(2) } }", list(y = y)))
    expect_identical(model$data()$y, as.double(y))
    expect_identical(is.na(coef(model)$y), c(TRUE, FALSE, TRUE))
  }
})

test_that("a function's numbers keep their digits", {
  model <- jags.model(function() {
    p ~ dbeta(1, 1)
    z <- 0.000123456789012345 + 100000L * 0
  })
  expect_identical(suppressWarnings(c(coda.samples(model, "z", 1)[[1]])), 0.000123456789012345)
})

test_that("NaN in the data warns", {
  expect_warning(jags.model("model { for (i in 1:2) { y[i] ~ dnorm(0, 1) } }", list(y = c(1, NaN))), "`y` has NaN")
})
