# Values on their way to and from Python. `fullcond/r/values.py` is the other side, and says why they cross as bytes.

packed <- function(value, name = "A value") {
  if (is.data.frame(value)) {
    if (any(vapply(value, function(column) is.character(column) || is.factor(column), NA))) {
      fail(name, " is a data frame with text or a factor in it. Give its columns one by one.")
    }
    value <- data.matrix(value)
  }
  if (is.character(value) && length(dim(value)) < 2) {
    return(lapply(unname(enc2utf8(value)), function(text) if (!is.na(text)) text))
  }
  if (!typeof(value) %in% c("double", "integer", "logical")) {
    fail(name, " must be numbers, logical values or a factor, not of type `", typeof(value), "`.")
  }
  extents <- if (!is.null(dim(value))) dim(value) else if (length(value) != 1) length(value)
  numbers <- list(.doubles = writeBin(as.double(value), raw()), dim = as.list(unname(extents)))
  if (is.factor(value)) numbers$levels <- as.list(enc2utf8(paste(levels(value))))
  numbers
}

# A named list of values. One that is NULL is left out.
packed_list <- function(values, what) {
  is_named <- !length(values) || (!is.null(names(values)) && all(nzchar(names(values))))
  if (!is.list(values) || !is_named) fail(what, " must be a list in which everything has a name.")
  if (twice <- anyDuplicated(names(values))) fail(what, " name `", names(values)[twice], "` twice.")
  values <- Filter(Negate(is.null), as.list(values))
  stats::setNames(Map(packed, values, sprintf("`%s`", names(values))), as.character(names(values)))
}

unpacked <- function(value) {
  if (!is.list(value)) return(value)
  if (is.null(value[[".doubles"]])) return(lapply(value, unpacked))
  numbers <- readBin(value$.doubles, "double", length(value$.doubles) / 8)
  numbers[is.nan(numbers)] <- NA
  if (length(value$dim) > 1) dim(numbers) <- value$dim
  numbers
}
