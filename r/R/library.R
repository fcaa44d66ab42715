REPLACED <- c("R2jags", "rjags")

#' Keep a script's own `library(R2jags)` or `library(rjags)`
#'
#' After `library(fullcond)`, these two packages are not attached, and need not be installed, so that fullcond's
#' functions stay the ones that run. Every other call goes to base R as it was written. To sample with JAGS itself,
#' write `R2jags::jags()` or `base::library(rjags)`.
#'
#' @param package,...,character.only As in [base::library()].
#' @return What base R's function returns.
#' @examples
#' for (name in c("R2jags", "coda")) library(name, character.only = TRUE)
#' @export
library <- function(package, ..., character.only = FALSE) {
  if (is_replaced(if (character.only) package else substitute(package))) return(invisible(.packages()))
  in_base(sys.call(), quote(base::library), parent.frame())
}

#' @rdname library
#' @export
require <- function(package, ..., character.only = FALSE) {
  if (is_replaced(if (character.only) package else substitute(package))) return(invisible(TRUE))
  in_base(sys.call(), quote(base::require), parent.frame())
}

is_replaced <- function(package) {
  replaced <- isTRUE(as.character(package) %in% REPLACED)
  if (replaced) message("fullcond stands in for ", package, ", so JAGS will not be used.")
  replaced
}

in_base <- function(call, original, envir) {
  call[[1]] <- original
  eval(call, envir)
}

# Another package may still attach rjags, whose functions would hide those of the same names here.
.onAttach <- function(...) {
  setHook(packageEvent("rjags", "attach"), function(...) {
    if ("package:fullcond" %in% search()) {
      warn("rjags now hides fullcond's functions, so JAGS will sample. To use fullcond, restart R and load it last.")
    }
  })
}
