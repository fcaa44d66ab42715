normal <- function() {
  for (i in 1:n) {
    y[i] ~ dnorm(mu, tau)
  }
  mu ~ dnorm(m, p)
  tau ~ dgamma(a, b)
}
normal_data <- list(y = c(2.1, 3.4, 0.7, 1.2, 4.4), n = 5, m = 0.5, p = 1, a = 3, b = 2)
coin <- "model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }"
