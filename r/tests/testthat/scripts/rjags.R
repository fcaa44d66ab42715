# A script as a course would write it for rjags. What is in `results` is compared with that package's.
load.module("glm")
text <- "model {
  for (i in 1:N) { count[i] ~ dpois(rate[spray[i]]) }
  for (j in 1:6) { rate[j] ~ dgamma(shape, 0.2) }
  shape ~ dunif(0, 10)
  for (j in 1:2) { for (k in 1:3) { grid[j, k] <- rate[j] + 100 * k } }
}"
data <- list(N = 72, count = InsectSprays$count, spray = InsectSprays$spray)
inits <- lapply(1:3, function(chain) list(shape = chain, .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
model <- jags.model(textConnection(text), data, inits, n.chains = 3, n.adapt = 500, quiet = TRUE)
update(model, 1000)
first <- coda.samples(model, c("shape", "rate[2:3]", "grid"), n.iter = 4000)
second <- coda.samples(model, "rate", n.iter = 6001, thin = 3)
arrays <- jags.samples(model, c("shape", "grid"), 2000)
means <- jags.samples(model, "rate", 2000, type = "mean")
dic <- dic.samples(model, 4000)
popt <- dic.samples(model, 4000, type = "popt")
summary(first)
gelman.diag(second)
print(model)
print(arrays)
print(dic - dic)

text <- "model {
  for (i in 1:50) { Y[i, 1:2] ~ dmnorm(mu[], P[, ]) }
  mu ~ dmnorm(zero, R / 100)
  P ~ dwish(R, 3)
}"
data <- list(Y = as.matrix(iris[1:50, 1:2]), zero = c(0, 0), R = diag(2))
flowers <- jags.model(textConnection(text), data, n.chains = 2, quiet = TRUE)
update(flowers, 200)
third <- coda.samples(flowers, c("mu", "P"), 4000)
vectors <- dic.samples(flowers, 4000)

results <- list(
  draws = list(first, second, third, as.mcmc.list(arrays$grid)),
  numbers = list(
    deviance = c(sum(dic$deviance), 0.3), pD = c(sum(dic$penalty), 0.3), popt = c(sum(popt$penalty), 1.5),
    vectors = c(sum(vectors$penalty), 0.3), mean = c(mean(means$rate), 0.05)
  ),
  same = list(names(model), model$iter(), model$nchain(), sort(variable.names(model)), model$model()),
  shaped = list(arrays, means, dic, vectors, lapply(model$state(), lapply, as.vector))
)
