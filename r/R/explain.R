#' Derive full conditionals
#'
#' The result prints as text at the console, and as typeset mathematics in R Markdown.
#'
#' @param x A model from [jags.model()] or a fit from [jags()]; or, with `data`, a function, a file or BUGS text.
#' @param node Such as `"tau"`, `"theta[j]"` or `"theta[3]"`, or several for their joint conditional. By default, the
#'   whole Gibbs sampler is derived.
#' @param data The data, if `x` has none yet.
#' @param integrate Nodes to integrate out.
#' @param constants `"written"` leaves them as they are, `"symbols"` makes letters of the numbers in the prior, and
#'   `"numbers"` puts in the value of each named constant.
#' @param symbols Your own symbols for some names, such as `c(tau.c = "omega")`.
#' @return A `fullcond_derivation`, which has the derivation as `text`, `markdown` and `latex`.
#' @examples
#' if (has_fullcond()) {
#'   coin <- function() {
#'     p ~ dbeta(1, 1)
#'     y ~ dbin(p, 10)
#'   }
#'   explain(coin, "p", data = list(y = 7))
#' }
#' @export
explain <- function(x, node = NULL, data = NULL, integrate = NULL, constants = "written", symbols = NULL) {
  forms <- python(
    "explain", model = model_of(x, data, parent.frame()), node = node, integrate = as.list(integrate),
    constants = constants, symbols = if (length(symbols)) as.list(symbols)
  )
  structure(forms, class = "fullcond_derivation")
}

# So that `explain` still works when the tidyverse has masked it.
#' @rawNamespace S3method(dplyr::explain, fullcond_jags, explain_from_dplyr)
#' @rawNamespace S3method(dplyr::explain, fullcond_rjags, explain_from_dplyr)
explain_from_dplyr <- function(x, ...) explain(x, ...)

model_of <- function(x, data, envir) {
  if (inherits(x, "fullcond_rjags")) x <- x$model
  if (!inherits(x, "jags")) return(built(model_lines(x), named_data(data, envir))$model)
  if (!is.null(data)) fail("This model has its data already. Leave out `data`.")
  python_model(x)
}

#' @export
print.fullcond_derivation <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

#' @exportS3Method knitr::knit_print
knit_print.fullcond_derivation <- function(x, ...) knitr::asis_output(paste0("\n\n", x$markdown, "\n"))
