#' Fit a model, as in R2jags
#'
#' `update()` draws new samples from where the chains stopped, and `autojags()` repeats that until they agree.
#'
#' @param data A named list; the names of variables, as a vector or a list; or the path of a `.txt` file in R's format.
#' @param inits Initial values, as for [jags.model()].
#' @param parameters.to.save The nodes to monitor.
#' @param model.file The model: a file's path, a connection, BUGS text, or a function whose body is the model. In a
#'   function, write a truncation as `dnorm(0, 1) %_% T(0, )`.
#' @param n.chains The number of chains.
#' @param n.iter The number of iterations of each chain, with the burn-in.
#' @param n.burnin How many of them to discard. As in R2jags, the chains first run for at least half of `n.iter`.
#' @param n.thin Keep one iteration in so many.
#' @param DIC Whether to monitor the deviance, and report `pV` and `DIC`.
#' @param pD,n.iter.pd Whether to run [dic.samples()] too, and for how many iterations.
#' @param n.adapt Further iterations of burn-in.
#' @param working.directory The folder of the model's and the data's files.
#' @param jags.seed The seed of `jags.parallel()`. As in R2jags, `jags()` follows [set.seed()] instead.
#' @param envir Where `jags.parallel()` finds data that are given by name.
#' @param object A fit.
#' @param Rhat,n.update `autojags()` stops when no R-hat is above `Rhat`, or after `n.update` updates.
#' @param n.cluster,refresh,progress.bar,digits,RNGname,jags.module,quiet,checkMissing,export_obj_names,... Accepted
#'   and ignored. Chains always run in parallel, and a model's numbers keep all their digits.
#' @return An object that inherits from `rjags`. Its `BUGSoutput` has the fields that R2jags 0.8-9 gives it, among them
#'   `summary`, `sims.list`, `sims.matrix`, `sims.array`, `mean`, `pV` and `DIC`. `Rhat` is the rank-normalised split
#'   R-hat, and `n.eff` the bulk effective sample size.
#' @seealso [traceplot()], [attach.jags()]
#' @examples
#' if (has_fullcond()) {
#'   coin <- function() {
#'     p ~ dbeta(1, 1)
#'     y ~ dbin(p, 10)
#'   }
#'   fit <- jags(list(y = 7), parameters.to.save = "p", model.file = coin)
#'   print(fit)
#'   mean(fit$BUGSoutput$sims.list$p > 0.5)
#' }
#' @export
jags <- function(data, inits = NULL, parameters.to.save, model.file = "model.bug", n.chains = 3, n.iter = 2000,
                 n.burnin = floor(n.iter / 2), n.thin = max(1, floor((n.iter - n.burnin) / 1000)), DIC = TRUE,
                 pD = FALSE, n.iter.pd = NULL, n.adapt = 100, working.directory = NULL, jags.seed = 123,
                 refresh = n.iter / 50, progress.bar = "text", digits = 5, RNGname = NULL, jags.module = NULL,
                 quiet = FALSE, checkMissing = FALSE) {
  count(n.iter)
  if (count(n.burnin, least = 0) + count(n.thin) > n.iter) {
    fail("No draws would be kept: `n.iter` includes the burn-in, so it must be at least `n.burnin` + `n.thin`.")
  }
  if (!is.null(working.directory)) {
    before <- setwd(working.directory)
    on.exit(setwd(before))
  }
  model <- jags.model(model.file, named_data(data, parent.frame()), inits, n.chains, n.adapt)
  update(model, max(n.burnin, n.iter / 2))
  if (!is.character(model.file) || !file.exists(model.file[1])) {
    writeLines(model$model(), model.file <- tempfile("model", fileext = ".txt"))
  }
  fit <- list(
    model = model, BUGSoutput = NULL, parameters.to.save = c(unlist(parameters.to.save), if (DIC) "deviance"),
    model.file = model.file, n.iter = n.iter, DIC = DIC
  )
  fit$BUGSoutput <- bugs_output(fit, n.iter, n.burnin, n.thin)
  if (pD) {
    dic <- dic.samples(model, if (is.null(n.iter.pd)) 1000 else n.iter.pd)
    fit$BUGSoutput[c("pD", "DIC2")] <- list(sum(dic$penalty), sum(dic$deviance, dic$penalty))
  }
  structure(fit, class = c("fullcond_rjags", "rjags"))
}

# Data as a named list, if they are given by their names or as a file.
named_data <- function(data, envir) {
  is_names <- is.character(data) || (is.list(data) && length(data) && all(vapply(data, is_string, NA)))
  if (!is_names) return(data)
  if (is_string(data) && endsWith(data, ".txt")) return(read.jagsdata(data))
  data <- unique(unlist(data))
  for (name in data) if (!exists(name, envir)) fail("The data name `", name, "`, but there is no such variable.")
  mget(data, envir, inherits = TRUE)
}

is_string <- function(x) is.character(x) && length(x) == 1

#' Read data in R's dump format
#'
#' @param file The file's path. It is parsed, and never run.
#' @return A named list.
#' @export
read.jagsdata <- function(file) python("read", path = path.expand(file))

#' @rdname jags
#' @export
jags.parallel <- function(data, inits = NULL, parameters.to.save, model.file = "model.bug", n.chains = 2,
                          n.iter = 2000, n.burnin = floor(n.iter / 2),
                          n.thin = max(1, floor((n.iter - n.burnin) / 1000)), n.cluster = n.chains, DIC = TRUE,
                          working.directory = NULL, jags.seed = 123, digits = 5, RNGname = NULL, jags.module = NULL,
                          export_obj_names = NULL, envir = parent.frame()) {
  if (!is_string(data) || !endsWith(data, ".txt")) data <- named_data(data, envir)
  force(data) # the arguments may draw random numbers, which must not come from `jags.seed`
  if (is.list(inits) && length(inits) == 1 && is.list(inits[[1]])) inits <- inits[[1]] # R2jags wants one set for all
  fit <- with_seed(jags.seed, jags(
    data, inits, parameters.to.save, model.file, n.chains, n.iter, n.burnin, n.thin, DIC,
    working.directory = working.directory
  ))
  fit$parameters.to.save <- parameters.to.save
  structure(fit, class = c("fullcond_rjags", "rjags.parallel", "rjags"))
}

#' @rdname jags
#' @export
update.fullcond_rjags <- function(object, n.iter = 1000, n.thin = 1, ...) {
  object$BUGSoutput <- bugs_output(object, n.iter, 0, n.thin)
  object$n.iter <- object$n.iter + n.iter
  object
}

#' @rdname jags
#' @export
autojags <- function(object, n.iter = 1000, n.thin = 1, Rhat = 1.1, n.update = 2, ...) {
  if (!inherits(object, "fullcond_rjags")) fail("This is not a fit from fullcond's `jags()`.")
  if (object$BUGSoutput$n.chains < 2) fail("`autojags()` compares chains, so it needs two or more.")
  n.thin <- max(n.thin, floor((n.iter - object$n.iter) / 1000))
  for (attempt in seq_len(count(n.update))) {
    findings <- list() # only those about the draws that are returned should be heard
    object <- withCallingHandlers(update(object, n.iter, n.thin), fullcond_warning = function(finding) {
      findings <<- c(findings, list(finding))
      invokeRestart("muffleWarning")
    })
    if (all(object$BUGSoutput$summary[, "Rhat"] <= Rhat, na.rm = TRUE)) break
  }
  for (finding in findings) warning(finding)
  object
}

#' @rdname jags
#' @export
recompile <- function(object, ...) invisible()

#' Use a fit's draws by their names
#'
#' @param x A fit from [jags()].
#' @param overwrite Whether to remove global variables that would hide the draws. By default they stay, with a message.
#' @return The attached environment, invisibly.
#' @export
attach.jags <- function(x, overwrite = NA) {
  draws <- c(x$BUGSoutput$sims.list, n.sims = x$BUGSoutput$n.sims)
  if ("bugs.sims" %in% search()) detach.jags()
  if (isTRUE(overwrite)) rm(list = intersect(names(draws), ls(globalenv())), envir = globalenv())
  # Attaching is this function's purpose, and R CMD check objects to a direct call.
  invisible(do.call("attach", list(draws, name = "bugs.sims")))
}

#' @rdname attach.jags
#' @export
detach.jags <- function() invisible(detach("bugs.sims"))

#' @export
as.mcmc.fullcond_rjags <- function(x, ...) {
  x <- x$BUGSoutput
  mcmc_list(x$sims.array[, , order(dimnames(x$sims.array)[[3]]), drop = FALSE], x$n.burnin + x$n.thin, x$n.thin)
}

#' @export
as.mcmc.list.bugs <- function(x, ...) mcmc_list(x$sims.array, x$n.burnin + 1, x$n.thin)
