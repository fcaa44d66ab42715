# Each script runs unchanged after `library(fullcond)`, and beside the real package where that is installed.

results_with <- function(package, script) {
  saved <- tempfile()
  code <- sprintf("pdf(NULL); library(%s); source('%s'); saveRDS(results, %s)", package, script, deparse(saved))
  output <- system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code)), stdout = TRUE, stderr = TRUE)
  if (!file.exists(saved)) stop(paste(output, collapse = "\n"))
  readRDS(saved)
}

# All but the numbers: classes, names, dimensions and other attributes.
outline <- function(x) {
  attributes <- attributes(x)[sort(names(attributes(x)))]
  list(mode(x), length(x), attributes, if (is.list(x)) lapply(unclass(x), outline))
}

z_scores <- function(ours, theirs) {
  moments <- function(draws) {
    centre <- colMeans(as.matrix(theirs))
    both <- lapply(draws, function(chain) mcmc(cbind(chain, abs(sweep(chain, 2, centre)))))
    summary(mcmc.list(both))$statistics
  }
  a <- moments(ours)
  b <- moments(theirs)
  (a[, "Mean"] - b[, "Mean"]) / sqrt(a[, "Time-series SE"]^2 + b[, "Time-series SE"]^2)
}

for (peer in c("rjags", "R2jags")) {
  test_that(paste("a script for", peer, "gives the same objects and posteriors"), {
    script <- test_path("scripts", paste0(peer, ".R"))
    ours <- results_with("fullcond", script)
    for (draws in ours$draws) expect_s3_class(draws, "mcmc.list")
    skip_if(!nzchar(system.file(package = peer)), paste(peer, "is not installed"))
    theirs <- results_with(peer, script)
    expect_equal(ours$same, theirs$same)
    expect_equal(outline(ours$shaped), outline(theirs$shaped))
    expect_equal(outline(ours$draws), outline(theirs$draws))
    z <- unlist(Map(z_scores, ours$draws, theirs$draws))
    cat(sprintf("\n%s: the largest of %d z-scores is %.2f\n", peer, length(z), max(abs(z))))
    expect_lt(max(abs(z)), 5)
    for (name in names(ours$numbers)) { # each is a value and its tolerance
      expect_lt(abs(ours$numbers[[name]][1] - theirs$numbers[[name]][1]), ours$numbers[[name]][2], label = name)
    }
  })
}
