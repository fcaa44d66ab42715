# A script as a course would write it for R2jags. What is in `results` is compared with that package's.
set.seed(1)
n <- nrow(ToothGrowth)
len <- replace(ToothGrowth$len, c(3, 40), NA)
supp <- ToothGrowth$supp
dose <- as.integer(factor(ToothGrowth$dose))
teeth <- function() {
  for (i in 1:n) {
    len[i] ~ dnorm(cell[supp[i], dose[i]], tau)
  }
  for (j in 1:2) {
    for (k in 1:3) {
      cell[j, k] ~ dnorm(Mean[k], 0.1)
    }
  }
  for (k in 1:3) {
    Mean[k] ~ dnorm(0, 1.0E-4)
  }
  sigma ~ dnorm(0, 0.01) %_% T(0, )
  tau <- pow(sigma, -2)
}
inits <- function() list(Mean = rnorm(3, 20), sigma = runif(1, 1, 5))
monitored <- c("sigma", "cell", "Mean", "len[3]")
fit <- jags(c("n", "len", "supp", "dose"), inits, monitored, teeth, n.iter = 9000, n.burnin = 1000, n.thin = 2, pD = TRUE)
print(fit, intervals = c(0.05, 0.95))
plot(fit)
traceplot(fit, varname = "Mean", ask = FALSE)
traceplot(as.mcmc(fit))
attach.jags(fit)
better <- mean(cell[, 1, 1] > cell[, 2, 1])
detach.jags()
more <- update(fit, n.iter = 3000)

file <- tempfile(fileext = ".bug")
writeLines("model { for (i in 1:N) { y[i] ~ dbern(p[i]); logit(p[i]) <- a + b * x[i] }
  a ~ dnorm(0, 0.1); b ~ dnorm(0, 0.1) }", file)
cars <- list(N = 32L, y = mtcars$am == 1, x = mtcars$wt - 3)
single <- jags(cars, list(list(a = 0, b = 0)), c("b", "a"), file, n.chains = 1, n.iter = 8000, DIC = FALSE)
automatic <- autojags(jags(data = cars, parameters.to.save = c("a", "b"), model.file = file), n.iter = 2000)
parallel <- jags.parallel(cars, NULL, c("a", "b"), file, n.chains = 2, n.iter = 6000)

fits <- list(fit = fit, more = more, single = single, automatic = automatic, parallel = parallel)
results <- list(
  draws = lapply(fits, as.mcmc),
  numbers = list(better = c(better, 0.02), pV = c(fit$BUGSoutput$pV, 0.8), pD = c(fit$BUGSoutput$pD, 0.6)),
  same = lapply(fits, function(x) list(names(x), x[c("parameters.to.save", "n.iter", "DIC")], x$BUGSoutput[c(1:6, 14:17)])),
  # R2jags leaves the last node out of `last.values`, in place of the deviance, and does not time every run.
  shaped = lapply(fits, function(x) x$BUGSoutput[setdiff(names(x$BUGSoutput), c("last.values", "time2run", "model.file"))])
)
