# A model's text and data, from the forms in which R scripts give them.

# The lines of a model that is a function, a connection, a file's path or the text itself.
model_lines <- function(model) {
  if (is.function(model)) {
    lines <- deparse(body(model), width.cutoff = 500, control = "digits17")
    if (lines[1] != "{") lines <- c("{", lines, "}")
    # `%_%` only lets R parse a truncation, as in `dnorm(0, 1) %_% T(0, )`.
    return(c("model {", gsub("%_%", "", lines[-1], fixed = TRUE)))
  }
  if (inherits(model, "connection")) return(readLines(model, warn = FALSE))
  if (!is.character(model) || !length(model)) fail("A model is a function, a file's path, a connection or BUGS text.")
  if (length(model) == 1 && utils::file_test("-f", model)) return(readLines(model, warn = FALSE))
  if (!any(grepl("[{\n]|~ *d[[:alnum:].]+ *\\(", model))) {
    fail("There is no model file `", model[1], "` in ", getwd(), ".")
  }
  unlist(strsplit(model, "\n", fixed = TRUE))
}

# The Python model, with its variables and its data as they were read. Data that it does not mention stay in R.
built <- function(lines, data) {
  code <- iconv(paste(enc2utf8(lines), collapse = "\n"), "UTF-8", "UTF-8", sub = "?")
  words <- unique(strsplit(gsub("#[^\n]*", "", code), "[^[:alnum:]._]+")[[1]])
  if (is.environment(data)) {
    found <- mget(words[nzchar(words)], data, ifnotfound = list(NULL))
    data <- Filter(function(x) is.atomic(x) || is.data.frame(x), found)
  }
  unused <- setdiff(names(data), c(words, ""))
  for (name in unused) warn("Unused variable \"", name, "\" in data")
  data <- if (is.null(data)) list() else if (length(unused)) as.list(data)[!names(data) %in% unused] else data
  for (name in names(Filter(function(x) is.double(x) && any(is.nan(x)), as.list(data)))) {
    warn("`", name, "` has NaN in it, as from log(-1) or 0 / 0, which counts as a missing value.")
  }
  model <- python("build", code = code, data = packed_list(data, "The data"))
  c(model, list(code = code, given = data))
}

# A list of values for each chain, from one list, a list of lists, or a function that makes one.
inits_by_chain <- function(inits, n.chains) {
  if (is.function(inits)) {
    takes_chain <- "chain" %in% names(formals(inits))
    made <- lapply(seq_len(n.chains), function(chain) if (takes_chain) inits(chain = chain) else inits())
    return(lapply(made, as.list))
  }
  if (!length(inits)) return(rep(list(list()), n.chains))
  if (!is.list(inits)) fail("`inits` must be a list or a function.")
  if (!all(vapply(inits, function(x) is.null(x) || (is.list(x) && !is.data.frame(x)), NA))) {
    return(rep(list(inits), n.chains))
  }
  if (length(inits) != n.chains) fail("`inits` has ", length(inits), " lists of values, for ", n.chains, " chains.")
  unname(lapply(inits, as.list))
}

# One seed for all the chains, from every `.RNG.seed` among the initial values; or, with none, from R's generator.
seed_of <- function(inits) {
  seeds <- unlist(lapply(inits, `[[`, ".RNG.seed"))
  if (is.null(seeds)) return(new_seed())
  if (!is.numeric(seeds) || !all(is.finite(seeds))) fail("`.RNG.seed` must be a number.")
  Reduce(function(so_far, seed) with_seed((so_far + seed) %% .Machine$integer.max, new_seed()), as.double(seeds), 0)
}

packed_state <- function(state) {
  lapply(state, function(values) {
    values[c(".RNG.name", ".RNG.seed", ".RNG.state")] <- NULL
    packed_list(values, "The initial values")
  })
}
