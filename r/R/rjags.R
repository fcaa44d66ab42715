#' Make a model, as in rjags
#'
#' The model remembers where its chains are. [update()] adds to the burn-in that comes before the next samples.
#'
#' @param file The model: a file's path, a connection, BUGS text, or a function whose body is the model.
#' @param data A named list, a data frame or an environment. `NA` is a missing value, and a factor or text gives the
#'   numbers of its levels.
#' @param inits Initial values: a named list, a list of these with one for each chain, or a function that returns one
#'   and may take `chain`. With a `.RNG.seed` among them the draws are repeatable; otherwise they follow [set.seed()].
#' @param n.chains The number of chains.
#' @param n.adapt,n.iter The number of iterations to add to the burn-in.
#' @param object,x A model.
#' @param chain The chain whose current values are wanted.
#' @param quiet,end.adaptation,... Accepted and ignored.
#' @return `jags.model()` returns an object that inherits from `jags`. `list.samplers()` prints the
#'   plan, which says how each node is sampled.
#' @examples
#' if (has_fullcond()) {
#'   model <- jags.model(textConnection("model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }"), list(y = 7), n.chains = 2)
#'   update(model, 500)
#'   summary(coda.samples(model, "p", 1000))
#' }
#' @export
jags.model <- function(file, data = NULL, inits = NULL, n.chains = 1, n.adapt = 1000, quiet = FALSE) {
  n.chains <- count(n.chains)
  n.adapt <- count(n.adapt, least = 0)
  lines <- model_lines(file)
  chains <- list2env(built(lines, data))
  inits <- inits_by_chain(inits, n.chains)
  for (name in setdiff(unlist(lapply(inits, names)), c(chains$variables, ".RNG.name", ".RNG.seed", ".RNG.state", ""))) {
    warn("Unused initial value for \"", name, "\"")
    inits <- lapply(inits, function(values) values[names(values) != name])
  }
  chains$seed <- seed_of(inits)
  list2env(python("start", model = chains$model, inits = packed_state(inits), seed = chains$seed), chains)
  chains$has_run <- FALSE
  chains$burnin <- n.adapt
  chains$iter <- if (chains$adapts) n.adapt else 0L # JAGS counts them only if a sampler adapts
  jags_object(chains, lines)
}

jags_object <- function(chains, lines) {
  model <- list(
    ptr = function() chains,
    data = function() chains$data,
    model = function() lines,
    state = function(internal = FALSE) {
      if (chains$burnin > 0) advance(model, character(), 1, 1, counted = FALSE)
      chains$state
    },
    nchain = function() length(chains$state),
    iter = function() chains$iter,
    sync = function() invisible(),
    recompile = function() invisible()
  )
  class(model) <- c("fullcond_jags", "jags") # the first keeps these methods apart from those of rjags
  model
}

# The Python model. One that was saved in another session is built again.
python_model <- function(model) {
  if (!inherits(model, "fullcond_jags")) fail("This is not a model from fullcond's `jags.model()`.")
  chains <- model$ptr()
  bridge()
  if (reticulate::py_is_null_xptr(chains$model)) {
    chains$model <- suppressWarnings(built(chains$code, chains$given))$model
  }
  chains$model
}

# Run the burn-in that is due and then `n.iter` iterations, and move the model on.
advance <- function(model, names, n.iter, thin, ..., counted = TRUE) {
  pointer <- python_model(model)
  chains <- model$ptr()
  if (!is.character(names) || anyNA(names)) {
    fail("Give the names of the nodes to monitor as text, as in c(\"mu\", \"tau\").")
  }
  thin <- count(thin)
  draws <- count(n.iter, least = thin) %/% thin
  # Each run tunes its steps afresh, so a later one gets at least fullcond's own warm-up.
  warmup <- if (!chains$has_run || chains$burnin > 1000) count(chains$burnin, least = 0)
  seed <- with_seed(chains$seed, new_seed())
  run <- python(
    "run", model = pointer, names = as.list(sort(unique(names), method = "radix")), state = packed_state(chains$state),
    draws = draws, warmup = warmup, thin = thin, seed = seed, ...
  )
  for (note in run$notes) message(note)
  run$iterations <- c(start = chains$iter + thin, end = chains$iter + draws * thin, thin = thin) + 0
  list2env(list(state = run$state, plan = run$plan, seed = seed, burnin = 0, has_run = TRUE), chains)
  if (counted) chains$iter <- chains$iter + draws * thin
  run
}

#' @rdname jags.model
#' @export
update.fullcond_jags <- function(object, n.iter = 1, ...) {
  chains <- object$ptr()
  chains$burnin <- chains$burnin + count(n.iter, least = 0)
  chains$iter <- chains$iter + count(n.iter, least = 0)
  invisible()
}

#' @rdname jags.model
#' @export
adapt <- function(object, n.iter, end.adaptation = FALSE, ...) {
  update(object, n.iter)
  TRUE
}

#' @rdname jags.model
#' @export
coef.fullcond_jags <- function(object, chain = 1, ...) object$state()[[chain]]

#' @rdname jags.model
#' @export
variable.names.fullcond_jags <- function(object, ...) union(object$ptr()$variables, names(object$data()))

#' @rdname jags.model
#' @export
list.samplers <- function(object) {
  cat(object$ptr()$plan, "\n")
  invisible(object$ptr()$plan)
}

#' @rdname jags.model
#' @export
print.fullcond_jags <- function(x, ...) {
  cat("fullcond model:\n", x$model(), sep = "\n")
  has_gaps <- vapply(x$data(), anyNA, NA)
  if (any(!has_gaps)) cat("Fully observed variables:\n", names(which(!has_gaps)), "\n")
  if (any(has_gaps)) cat("Partially observed variables:\n", names(which(has_gaps)), "\n")
  invisible(x)
}

#' JAGS's modules
#'
#' These do nothing, since all that fullcond can do is always there.
#'
#' @param name,... Accepted and ignored.
#' @return `NULL`, invisibly.
#' @examples
#' load.module("glm")
#' @export
load.module <- function(name, ...) invisible()

#' @rdname load.module
#' @export
unload.module <- load.module

#' @rdname load.module
#' @export
set.factory <- load.module

#' @rdname load.module
#' @export
list.modules <- load.module

#' @rdname load.module
#' @export
list.factories <- load.module

#' Seeds for several chains
#'
#' @param factory Accepted and ignored.
#' @param nchain The number of chains.
#' @return For each chain a list with a `.RNG.seed`, to add to its initial values.
#' @examples
#' parallel.seeds("base::BaseRNG", 2)
#' @export
parallel.seeds <- function(factory, nchain) {
  replicate(count(nchain), list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = new_seed()), simplify = FALSE)
}
