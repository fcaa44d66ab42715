#' A Gibbs sampler that shows its work
#'
#' Put `library(fullcond)` at the top of a script for R2jags or rjags, and use [jags()] or [jags.model()] as
#' before. [explain()] derives full conditionals, and [check()] and [check_sampler()] mark your own.
#'
#' What fullcond finds wrong with a run arrives as warnings of class `fullcond_warning`, and its errors have the class
#' `fullcond_error`.
#'
#' @import coda
#' @importFrom stats coef update variable.names
#' @keywords internal
"_PACKAGE"

VIRTUALENV <- "r-fullcond"
session <- new.env()

#' Install the Python package
#'
#' Puts it in a virtual environment of its own, `r-fullcond`, which later sessions find. To use another Python that has
#' fullcond, set the environment variable `RETICULATE_PYTHON` instead.
#'
#' @param path The folder of fullcond's checkout, or a wheel.
#' @param python The Python to make the environment from, of version 3.10 or later; by default, reticulate's choice.
#' @return `install_fullcond()` returns the environment's name, invisibly. `has_fullcond()` says whether the Python
#'   package can be imported.
#' @examples
#' \dontrun{install_fullcond("~/fullcond")}
#' @export
install_fullcond <- function(path, python = NULL) {
  if (!file.exists(path)) fail("There is no `", path, "`. Give the folder of fullcond's checkout, or a wheel.")
  # On Linux, R's library path would give this Python the system's libpython, with which pip cannot load `ssl`.
  libraries <- Sys.getenv("LD_LIBRARY_PATH")
  Sys.setenv(LD_LIBRARY_PATH = "")
  on.exit(Sys.setenv(LD_LIBRARY_PATH = libraries))
  reticulate::virtualenv_create(VIRTUALENV, python, packages = FALSE)
  pip <- c("-m", "pip", "install", "--upgrade", shQuote(normalizePath(path)))
  if (system2(reticulate::virtualenv_python(VIRTUALENV), pip) != 0) fail("pip could not install `", path, "`.")
  invisible(VIRTUALENV)
}

#' @rdname install_fullcond
#' @export
has_fullcond <- function() !inherits(try(bridge(), silent = TRUE), "try-error")

bridge <- function() {
  if (is.null(session$bridge)) {
    if (!reticulate::py_available() && reticulate::virtualenv_exists(VIRTUALENV)) {
      reticulate::use_virtualenv(VIRTUALENV, required = FALSE)
    }
    session$bridge <- tryCatch(reticulate::import("fullcond.r"), error = function(error) {
      fail(
        "R cannot load fullcond's Python package. Run `install_fullcond(path)` with the path of the checkout or of ",
        "a wheel, and restart R.\n", conditionMessage(error)
      )
    })
  }
  session$bridge
}

# Call one of the functions of `fullcond.r`, and signal its warnings and its error as R's.
python <- function(name, ...) {
  reply <- bridge()$call(name, list(...))
  for (text in reply$warnings) warn(text)
  if (!is.null(reply$error)) fail(reply$error)
  unpacked(reply$value)
}

fail <- function(...) stop(errorCondition(paste0(...), class = "fullcond_error"))

warn <- function(...) warning(warningCondition(paste0(...), class = "fullcond_warning"))

# An argument that counts something. As in JAGS, a fraction is dropped.
count <- function(value, least = 1, name = deparse(substitute(value))) {
  if (!is.numeric(value) || length(value) != 1 || is.na(value) || value < least || value > .Machine$integer.max) {
    fail("`", name, "` must be one whole number, from ", least, " to ", .Machine$integer.max, ".")
  }
  as.integer(value)
}

new_seed <- function() sample.int(.Machine$integer.max, 1)

# Evaluate `code` with R's generator at this seed, and then put the generator back as it was.
with_seed <- function(seed, code) {
  if (!exists(".Random.seed", globalenv())) new_seed()
  before <- get(".Random.seed", globalenv())
  on.exit(assign(".Random.seed", before, globalenv()))
  set.seed(seed)
  code
}
