#' Check a full conditional
#'
#' Give one of `answer`, `log_kernel` and `draw`. A function is handed a state `s`, in which `s$name` is the value of
#' any node or datum. It must read the data from there, since it is also tried on other data.
#'
#' @inheritParams explain
#' @param node Such as `"tau"` or `"theta[j]"`.
#' @param answer Text in BUGS, R, LaTeX or plain mathematics; or a function of the state that returns a
#'   [distribution()].
#' @param log_kernel The log density up to a constant: text, or a function of the node's value and the state.
#' @param draw A function of the state that returns one draw.
#' @param general Whether a formula must also hold for other data.
#' @param notation What books disagree on, such as `"hoff"` or `c(normal = "variance")`.
#' @return A `fullcond_verdict`, with `ok` and the `findings`. Print it to see why.
#' @examples
#' if (has_fullcond()) {
#'   model <- jags.model("model { p ~ dbeta(1, 1); y ~ dbin(p, n) }", list(y = 7, n = 10))
#'   check(model, "p", "dbeta(1 + y, 1 + n)")
#'   check(model, "p", function(s) distribution("beta", 1 + s$y, 1 + s$n - s$y))
#'   check(model, "p", log_kernel = function(p, s) dbinom(s$y, s$n, p, log = TRUE))
#' }
#' @export
check <- function(x, node, answer = NULL, log_kernel = NULL, draw = NULL, general = FALSE, data = NULL,
                  integrate = NULL, notation = NULL) {
  if (is.function(log_kernel) && length(formals(log_kernel)) < 2) {
    fail("`log_kernel` is a function of the node's value and the state, as in `function(x, s)`.")
  }
  model <- model_of(x, data, parent.frame())
  verdict(with_seed(1, python(
    "check", model = model, node = node, answer = for_python(answer, packed_distribution),
    log_kernel = for_python(log_kernel, packed_numbers), draw = for_python(draw, packed_numbers), general = general,
    integrate = as.list(integrate), notation = if (is.null(names(notation))) notation else as.list(notation)
  )))
}

#' Check a whole sweep
#'
#' Tests whether a sweep leaves the posterior unchanged, by Geweke's joint-distribution test, and if not, says which
#' update is wrong.
#'
#' @inheritParams explain
#' @param sweep A function that takes the state, a list of every node and datum, and returns it with each unknown
#'   updated. If it reads the data from the state it is tested on simulated data, and otherwise on the model's own.
#' @param replicates How many exact draws to start from.
#' @param sweeps How many sweeps to run from each.
#' @param seed Makes the result repeatable.
#' @inherit check return
#' @examples
#' if (has_fullcond()) {
#'   model <- jags.model("model { p ~ dbeta(1, 1); y ~ dbin(p, n) }", list(y = 7, n = 10))
#'   sweep <- function(s) {
#'     s$p <- rbeta(1, 1 + s$y, 1 + s$n - s$y)
#'     s
#'   }
#'   check_sampler(model, sweep, replicates = 200)
#' }
#' @export
check_sampler <- function(x, sweep, data = NULL, replicates = 20000, sweeps = 3, seed = 0) {
  if (!is.function(sweep)) fail("A sweep is a function of the state.")
  model <- model_of(x, data, parent.frame())
  verdict(with_seed(seed, python(
    "check_sampler", model = model, sweep = sweep_for_python(sweep), replicates = count(replicates),
    sweeps = count(sweeps), seed = count(seed, least = 0)
  )))
}

#' Check your answers to an assignment
#'
#' Gives the points and the feedback that marking will give, for one answer or for the whole file that you hand in.
#'
#' @param assignment The path of the `assignment.json` that you were given.
#' @param question A question's number.
#' @param answer Its answer, as text. A sampler may also be a function, as for [check_sampler()].
#' @param file In place of these two, the path of your answers. It is read, and never run.
#' @return A `fullcond_verdict`, with `ok`, the `findings` and the `points`.
#' @examples
#' \dontrun{
#' check_assignment("assignment.json", 1, "dgamma(a + sum(y), b + n)")
#' check_assignment("assignment.json", file = "answers.R")
#' }
#' @export
check_assignment <- function(assignment, question = NULL, answer = NULL, file = NULL) {
  if (is.null(file) == is.null(answer)) fail("Give a question's number and its answer, or else a `file`.")
  for (path in c(assignment, file)) {
    if (!utils::file_test("-f", path)) fail("There is no file `", path, "` in ", getwd(), ".")
  }
  path <- normalizePath(assignment)
  if (!is.null(file)) return(verdict(python("check_script", path = path, file = normalizePath(file))))
  if (is.function(answer)) answer <- sweep_for_python(answer)
  verdict(with_seed(0, python("check_question", path = path, number = count(question), answer = answer)))
}

#' A distribution, as an answer
#'
#' @param family One of `"norm"`, `"gamma"`, `"beta"`, `"exp"`, `"chisq"`, `"lnorm"`, `"unif"`, `"pois"` and `"binom"`,
#'   with the parameters of R's `dnorm()`, `dgamma()` and so on: so a normal takes its `sd`. Or `"invgamma"` with
#'   `shape` and `scale`, `"mvnorm"` with `mean` and `sigma`, or `"dirichlet"` with `alpha`.
#' @param ... The parameters.
#' @return An object for an answer's function to return to [check()].
#' @examples
#' distribution("gamma", shape = 3, rate = 2)
#' @export
distribution <- function(family, ...) {
  if (!is_string(family) || !family %in% names(IN_SCIPY)) {
    fail("`family` must be one of: ", toString(names(IN_SCIPY)), ".")
  }
  structure(IN_SCIPY[[family]](...), class = "fullcond_distribution")
}

# From R's parameters to the name and the parameters that SciPy has.
IN_SCIPY <- list(
  norm = function(mean = 0, sd = 1) list("norm", loc = mean, scale = sd),
  gamma = function(shape, rate = 1, scale = 1 / rate) list("gamma", a = shape, scale = scale),
  beta = function(shape1, shape2) list("beta", a = shape1, b = shape2),
  exp = function(rate = 1) list("expon", scale = 1 / rate),
  chisq = function(df) list("chi2", df = df),
  lnorm = function(meanlog = 0, sdlog = 1) list("lognorm", s = sdlog, scale = exp(meanlog)),
  unif = function(min = 0, max = 1) list("uniform", loc = min, scale = max - min),
  pois = function(lambda) list("poisson", mu = lambda),
  binom = function(size, prob) list("binom", n = size, p = prob),
  invgamma = function(shape, scale) list("invgamma", a = shape, scale = scale),
  mvnorm = function(mean, sigma) list("multivariate_normal", mean = mean, cov = sigma),
  dirichlet = function(alpha) list("dirichlet", alpha = alpha)
)

packed_distribution <- function(result) {
  if (!inherits(result, "fullcond_distribution")) {
    stop("it must return a `distribution()`. Give a draw as `draw =`, and a log density as `log_kernel =`")
  }
  list(family = result[[1]], arguments = lapply(unclass(result)[-1], packed_numbers))
}

# R's matrix algebra leaves a vector as a column, which is dropped.
packed_numbers <- function(result) {
  if (!is.numeric(result) && !is.logical(result)) {
    stop("it must give numbers, not a value of type `", typeof(result), "`")
  }
  packed(drop(result))
}

# An error must not unwind through Python, so it goes back as a value.
reply <- function(value) tryCatch(list(value = value), error = function(error) list(error = conditionMessage(error)))

# An answer's function as `fullcond.r.teaching` calls it. Each value is fetched when it is first read.
for_python <- function(answer, pack) {
  if (is.language(answer)) fail("Give the answer in quotes, or as a function of the state.")
  if (!is.function(answer)) return(answer)
  function(names, fetch, ...) {
    state <- structure(lazily(names, function(name) unpacked(fetch(name)), emptyenv()), class = "fullcond_state")
    if (...length()) attr(state, "argument") <- names(formals(answer))[1]
    reply(pack(suppressWarnings(if (...length()) answer(unpacked(..1), state) else answer(state))))
  }
}

lazily <- function(names, fetch, parent) {
  values <- new.env(parent = parent)
  lapply(names, function(name) delayedAssign(name, fetch(name), assign.env = values))
  values
}

sweep_for_python <- function(sweep) {
  force(sweep)
  function(state, seed = NULL) {
    reply({
      if (!is.null(seed)) set.seed(seed)
      state <- unpacked(state)
      swept <- suppressWarnings(sweep(structure(state, class = "fullcond_state")))
      if (!any(names(swept) %in% names(state))) stop("it must return the state, or a list of the new values")
      swept <- as.list(unclass(swept))[intersect(names(swept), names(state))]
      lapply(swept[!mapply(identical, swept, state[names(swept)])], packed_numbers)
    })
  }
}

# A misspelt name is an error, where a plain list would give NULL or a longer name's value.
#' @export
`$.fullcond_state` <- function(x, name) {
  value <- .subset2(x, name)
  if (is.null(value)) stop("the state has no `", name, "`. It has ", toString(sort(names(x))))
  value
}

#' @export
# A log kernel's argument keeps its value, though it is called `mu` or `x` like something in the state.
with.fullcond_state <- function(data, expr, ...) {
  visible <- setdiff(names(data), attr(data, "argument"))
  eval(substitute(expr), lazily(visible, function(name) data[[name]], parent.frame()))
}

#' @export
within.fullcond_state <- function(data, expr, ...) {
  values <- list2env(as.list(unclass(data)), parent = parent.frame())
  eval(substitute(expr), values)
  structure(as.list(values), class = "fullcond_state")
}

verdict <- function(fields) {
  fields$findings <- as.character(fields$findings)
  structure(fields, class = "fullcond_verdict")
}

#' @export
print.fullcond_verdict <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}
