# A fit's `BUGSoutput`, and how it is printed.

bugs_output <- function(fit, n.iter, n.burnin, n.thin) {
  began <- proc.time()[["elapsed"]]
  names <- c(fit$parameters.to.save, if (fit$DIC) "deviance")
  if (!length(names)) fail("Name the nodes to monitor in `parameters.to.save`.")
  run <- advance(fit$model, names, n.iter - n.burnin, n.thin, summary = TRUE)
  draws <- draws_array(run$nodes)
  table <- summary_table(run$nodes, ncol(draws))
  rownames(table) <- elements <- dimnames(draws)[[3]]

  # Elements that were monitored apart, such as b[1] and b[3], belong to one root.
  roots <- sub("\\[.*", "", elements)
  rank <- setdiff(order(match(roots, roots)), which(duplicated(elements)))
  draws <- draws[, , rank, drop = FALSE]
  table <- table[rank, , drop = FALSE]
  long <- split(seq_along(rank), factor(roots[rank], unique(roots)))
  indices <- lapply(long, function(columns) indices_of(elements[rank][columns]))

  n.keep <- nrow(draws)
  n.sims <- n.keep * ncol(draws)
  sims <- matrix(draws, n.sims, dimnames = list(NULL, rownames(table)))
  sims <- sims[with_seed(fit$model$ptr()$seed, sample.int(n.sims)), , drop = FALSE] # in R2jags too they are shuffled
  by_root <- function(rows) Map(function(columns, at) shaped(rows[, columns, drop = FALSE], at), long, indices)
  one_by_root <- function(values) lapply(by_root(t(values)), function(x) array(x, dim(x)[-1]))
  last_values <- function(chain) one_by_root(draws[n.keep, chain, ])[names(long) != "deviance"]
  output <- list(
    n.chains = ncol(draws), n.iter = n.iter, n.burnin = n.burnin, n.thin = n.thin, n.keep = n.keep, n.sims = n.sims,
    sims.array = draws, sims.list = by_root(sims), sims.matrix = sims, summary = table,
    mean = one_by_root(table[, "mean"]), sd = one_by_root(table[, "sd"]), median = one_by_root(table[, "50%"]),
    root.short = names(long), long.short = unname(long),
    dimension.short = unname(vapply(indices, function(at) if (nrow(at) > 1) ncol(at) else 0, 0)),
    indexes.short = unname(lapply(indices, function(at) if (nrow(at) > 1) unname(split(at, row(at))))),
    last.values = lapply(seq_len(ncol(draws)), last_values),
    program = "jags", model.file = fit$model.file, isDIC = fit$DIC && !is.null(run$pV)
  )
  if (output$isDIC) output[c("DICbyR", "pV", "DIC")] <- list(TRUE, run$pV, table["deviance", "mean"] + run$pV)
  output$time2run <- c("Running time (secs)" = round(proc.time()[["elapsed"]] - began, 3))
  structure(output, class = "bugs", findings = as.character(run$findings))
}

summary_table <- function(nodes, n.chains) {
  column <- function(name) unlist(lapply(nodes, function(node) node$summary[[name]]), use.names = FALSE)
  headings <- c("mean", "sd", "2.5%", "25%", "50%", "75%", "97.5%")
  table <- do.call(cbind, sapply(headings, column, simplify = FALSE))
  if (n.chains == 1) return(table)
  table <- cbind(table, Rhat = column("rhat"), n.eff = round(signif(column("ess_bulk"), 2)))
  table[which(table[, "sd"] == 0), c("Rhat", "n.eff")] <- 1 # R2jags's mark for a constant
  table
}

# The indices in names such as "B[2,1]", with a row for each.
indices_of <- function(elements) {
  if (length(elements) == 1) return(matrix(1))
  do.call(rbind, lapply(strsplit(gsub(".*\\[|\\]", "", elements), ","), as.numeric))
}

# Rows with a column for each element, as an array (row, *shape) over the indices that occur. Gaps are NA.
shaped <- function(rows, indices) {
  positions <- apply(indices, 2, function(index) match(index, sort(unique(index))), simplify = FALSE)
  shape <- vapply(positions, max, 0L)
  cells <- array(seq_len(prod(shape)), shape)[do.call(cbind, positions)]
  full <- matrix(NA_real_, nrow(rows), prod(shape))
  full[, cells] <- rows
  array(full, c(nrow(rows), shape))
}

#' @export
print.fullcond_rjags <- function(x, digits = 3, intervals = c(0.025, 0.25, 0.5, 0.75, 0.975), ...) {
  output <- x$BUGSoutput
  quantiles <- do.call(rbind, apply(output$sims.matrix, 2, stats::quantile, intervals, na.rm = TRUE, simplify = FALSE))
  table <- cbind(output$summary[, 1:2, drop = FALSE], quantiles, output$summary[, -(1:7), drop = FALSE])
  colnames(table)[1:2] <- c("mu.vect", "sd.vect")
  print_table(output, round(table[order(rownames(table) == "deviance"), , drop = FALSE], digits), ...)
  invisible(x)
}

#' @export
print.bugs <- function(x, digits.summary = 1, ...) {
  print_table(x, round(x$summary, digits.summary), ...)
  invisible(x)
}

print_table <- function(x, table, ...) {
  whole <- function(number) format(number, scientific = FALSE)
  cat("Inference for Bugs model at \"", x$model.file, "\",\n", sep = "")
  cat("", x$n.chains, "chains, each with", whole(x$n.iter), "iterations (first", whole(x$n.burnin), "discarded)")
  if (x$n.thin > 1) cat(", n.thin =", x$n.thin)
  cat("\n n.sims =", x$n.sims, "iterations saved\n")
  print(table, ...)
  if (x$n.chains > 1) cat("\nn.eff is the effective sample size, and Rhat is 1 when the chains agree.\n")
  if (x$isDIC) {
    cat(sprintf("\nDIC info (using the rule: pV = var(deviance)/2)\npV = %.1f and DIC = %.1f\n", x$pV, x$DIC))
  }
  if (!is.null(x$DIC2)) cat(sprintf("From dic.samples(), pD = %.1f and DIC = %.1f\n", x$pD, x$DIC2))
  # R Markdown often hides warnings, and a saved fit has none.
  for (finding in attr(x, "findings")) writeLines(c("", strwrap(paste("Warning:", finding), exdent = 2)))
}
