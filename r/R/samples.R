#' Draw from a model's posterior, as in rjags
#'
#' @param model A model from [jags.model()].
#' @param variable.names The nodes to monitor, such as `"mu"`, `"b[1:2]"` or `"deviance"`.
#' @param n.iter The number of iterations.
#' @param thin Keep one iteration in so many.
#' @param na.rm Whether to leave out elements that the model does not define.
#' @param type For `jags.samples()`, `"trace"`, `"mean"` or `"variance"`. The means of `"deviance"`, `"pD"`, `"popt"`
#'   and `"WAIC"` have a number for each observation. For `dic.samples()`, the penalty: `"pD"` or `"popt"`.
#' @param force.list Whether to return a list by type even if there is only one.
#' @param ... Accepted and ignored.
#' @return `coda.samples()` returns an `mcmc.list`, `jags.samples()` a list of `mcarray` objects, and `dic.samples()`
#'   a `dic` object with each observation's `deviance` and `penalty`.
#' @examples
#' if (has_fullcond()) {
#'   model <- jags.model("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }", list(y = 7), n.chains = 2)
#'   gelman.diag(coda.samples(model, "p", 1000))
#'   jags.samples(model, "p", 1000)
#'   dic.samples(model, 1000)
#' }
#' @export
coda.samples <- function(model, variable.names = NULL, n.iter, thin = 1, na.rm = TRUE, ...) {
  if (!length(variable.names)) fail("Name the nodes to monitor in `variable.names`.")
  run <- advance(model, variable.names, n.iter, thin)
  mcmc_list(draws_array(run$nodes, na.rm), run$iterations[["start"]], run$iterations[["thin"]])
}

# The draws of several nodes, as (iteration, chain, element).
draws_array <- function(nodes, na.rm = TRUE) {
  columns <- lapply(nodes, function(node) {
    values <- t(matrix(node$values, length(node$names), dimnames = list(node$names, NULL)))
    values[, node$defined | !na.rm, drop = FALSE]
  })
  columns <- do.call(cbind, unname(columns))
  array(columns, c(utils::tail(dim(nodes[[1]]$values), 2), ncol(columns)), list(NULL, NULL, colnames(columns)))
}

mcmc_list <- function(draws, start, thin) {
  mcmc.list(lapply(seq_len(ncol(draws)), function(chain) {
    mcmc(matrix(draws[, chain, ], nrow(draws), dimnames = list(NULL, dimnames(draws)[[3]])), start = start, thin = thin)
  }))
}

#' @rdname coda.samples
#' @export
jags.samples <- function(model, variable.names, n.iter, thin = 1, type = "trace", force.list = FALSE, ...) {
  if (!length(variable.names)) fail("Name the nodes to monitor in `variable.names`.")
  if (!all(type %in% c("trace", "mean", "variance"))) fail("`type` must be \"trace\", \"mean\" or \"variance\".")
  asked <- data.frame(name = variable.names, type = type)
  penalty <- intersect(asked$name[asked$type == "mean"], c("pD", "popt", "WAIC"))
  if (length(penalty) > 1) fail("Monitor one of \"pD\", \"popt\" and \"WAIC\" at a time.")
  asked$is_pointwise <- asked$type == "mean" & asked$name %in% c("deviance", penalty)
  pointwise <- if (any(asked$is_pointwise)) c(penalty, "WAIC")[1]
  run <- advance(model, asked$name[!asked$is_pointwise], n.iter, thin, pointwise = pointwise)
  asked <- asked[asked$is_pointwise | asked$name %in% names(run$nodes), ]
  monitor <- function(name, type, is_pointwise) {
    field <- if (name == "deviance") "deviance" else "penalty"
    values <- if (is_pointwise) array(run[[field]]) else reduced(run$nodes[[name]], type)
    structure(values, class = "mcarray", varname = name, type = type, iterations = run$iterations)
  }
  by_type <- lapply(split(asked, factor(asked$type, unique(asked$type))), function(some) {
    some <- some[order(some$name, method = "radix"), ]
    Map(monitor, some$name, some$type, some$is_pointwise)
  })
  if (force.list || length(by_type) > 1) by_type else by_type[[1]]
}

# A node's draws with their dimensions named, or each chain's mean or variance.
reduced <- function(node, type) {
  values <- node$values
  rank <- length(dim(values))
  extents <- stats::setNames(dim(values), c(rep("", rank - 2), "iteration", "chain"))
  if (type == "trace") return(structure(values, dim = extents))
  structure(apply(values, seq_len(rank)[1 - rank], if (type == "mean") mean else stats::var), dim = extents[1 - rank])
}

#' @rdname coda.samples
#' @export
dic.samples <- function(model, n.iter, thin = 1, type = "pD", ...) {
  type <- match.arg(type, c("pD", "popt"))
  run <- advance(model, character(), n.iter, thin, pointwise = type)
  by_observation <- function(values) structure(values, names = run$observations, class = "mcarray")
  structure(c(lapply(run[c("deviance", "penalty")], by_observation), type = type), class = "dic")
}

#' Compare two models' penalized deviances
#'
#' @param dic1,dic2,e1,e2 Results of [dic.samples()], for the same observations.
#' @return The difference for each observation, which prints as a total with its standard error. If it is positive,
#'   the second model is preferred.
#' @export
diffdic <- function(dic1, dic2) {
  observations <- names(dic1$deviance)
  if (!identical(dic1$type, dic2$type) || !setequal(observations, names(dic2$deviance))) {
    fail("The two results must have the same observations and the same type of penalty.")
  }
  total <- function(dic) (unclass(dic$deviance) + unclass(dic$penalty))[observations]
  structure(total(dic1) - total(dic2), class = "diffdic")
}

#' @rdname diffdic
#' @export
`-.dic` <- function(e1, e2) diffdic(e1, e2)

#' @export
print.dic <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  totals <- c(sum(x$deviance), sum(x$penalty), sum(x$deviance, x$penalty))
  labels <- c("Mean deviance: ", "penalty", "Penalized deviance:")
  writeLines(paste(labels, vapply(totals, format, "", digits = digits)))
  invisible(x)
}

#' @export
print.diffdic <- function(x, ...) {
  cat("Difference: ", sum(x), "\nSample standard error: ", sqrt(length(x) * stats::var(unclass(x))), "\n", sep = "")
  invisible(x)
}

#' @export
summary.mcarray <- function(object, FUN = mean, ...) {
  over <- names(dim(object)) %in% c("iteration", "chain")
  stat <- if (any(over)) apply(object, which(!over), FUN, ...) else c(unclass(object))
  structure(list(stat = stat, drop.dims = dim(object)[over]), class = "summary.mcarray")
}

#' @export
print.summary.mcarray <- function(x, ...) {
  cat("mcarray:\n")
  print(x$stat, ...)
  if (length(x$drop.dims)) {
    cat("\nMarginalizing over:", paste0(names(x$drop.dims), "(", x$drop.dims, ")", collapse = ","), "\n")
  }
  invisible(x)
}

#' @export
print.mcarray <- function(x, ...) {
  print(summary(x, mean), ...)
  invisible(x)
}

#' @export
as.mcmc.list.mcarray <- function(x, ...) {
  if (!"iteration" %in% names(dim(x))) fail("Only a monitor of type \"trace\" has draws.")
  shape <- utils::head(dim(x), -2)
  indices <- do.call(paste, c(unname(expand.grid(lapply(shape, seq_len))), sep = ","))
  names <- if (prod(shape) == 1) attr(x, "varname") else paste0(attr(x, "varname"), "[", indices, "]")
  mcmc_list(draws_array(list(list(values = unclass(x), names = names, defined = TRUE))), 1, 1)
}
