#' Plot a fit
#'
#' `traceplot()` shows each element's chains. `plot()` shows each chain's median and 80% interval, beside R-hat.
#'
#' @param x A fit from [jags()], or its `BUGSoutput`. Anything else goes to [coda::traceplot()].
#' @param mfrow The rows and columns of plots on a page.
#' @param varname Regular expressions for the nodes to show; by default, all.
#' @param match.head Whether they must match at the start of a name.
#' @param ask Whether to wait before each page, on a screen.
#' @param col,lty,lwd The chains' colours, and the type and width of their lines.
#' @param display.parallel Accepted and ignored.
#' @param ... Passed on to the plotting function.
#' @return `NULL`, invisibly.
#' @examples
#' if (has_fullcond()) {
#'   fit <- jags(list(y = 7), NULL, "p", "model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }")
#'   traceplot(fit, varname = "p")
#'   plot(fit)
#' }
#' @export
traceplot <- function(x, ...) UseMethod("traceplot")

#' @export
traceplot.default <- function(x, ...) coda::traceplot(x, ...)

#' @export
traceplot.rjags <- function(x, ...) traceplot(x$BUGSoutput, ...)

#' @rdname traceplot
#' @export
traceplot.bugs <- function(x, mfrow = c(1, 1), varname = NULL, match.head = TRUE, ask = TRUE,
                           col = chain_colours(x), lty = 1, lwd = 1, ...) {
  elements <- dimnames(x$sims.array)[[3]]
  patterns <- paste0(if (match.head) "^", if (is.null(varname)) "" else varname)
  shown <- unique(unlist(lapply(patterns, grep, sub("\\[.*", "", elements))))
  if (!length(shown)) fail("No monitored node matches `varname`. They are: ", toString(x$root.short), ".")
  before <- graphics::par(mfrow = mfrow, ask = ask && grDevices::dev.interactive(orNone = TRUE))
  on.exit(graphics::par(before))
  for (k in shown) {
    graphics::matplot(
      x$sims.array[, , k], type = "l", col = col, lty = lty, lwd = lwd, main = elements[k], xlab = "iteration",
      ylab = elements[k], ...
    )
  }
  invisible()
}

chain_colours <- function(x) grDevices::hcl.colors(x$n.chains, "Dark 3")

#' @export
plot.fullcond_rjags <- function(x, ...) plot(x$BUGSoutput, ...)

MOST_PANELS <- 6 # on a page
MOST_ELEMENTS <- 40 # in a panel

#' @rdname traceplot
#' @export
plot.bugs <- function(x, display.parallel = FALSE, ...) {
  panels <- grDevices::n2mfrow(min(length(x$root.short), MOST_PANELS))
  before <- graphics::par(mfrow = panels, mar = c(2.5, 6, 2, 3.5), oma = c(0, 0, 1.5, 0), las = 1)
  on.exit(graphics::par(before))
  for (k in seq_along(x$root.short)) {
    shown <- rev(utils::head(x$long.short[[k]], MOST_ELEMENTS))
    ends <- apply(x$sims.array[, , shown, drop = FALSE], 2:3, stats::quantile, c(0.1, 0.5, 0.9), na.rm = TRUE)
    heights <- outer(0.5 * ((x$n.chains + 1) / 2 - seq_len(x$n.chains)) / x$n.chains, seq_along(shown), "+")
    title <- paste0(x$root.short[k], if (length(shown) < length(x$long.short[[k]])) paste(": the first", length(shown)))
    plot(
      ends[2, , ], heights, xlim = range(ends, finite = TRUE), ylim = c(0.5, length(shown) + 0.5), pch = 20,
      col = chain_colours(x), main = title, xlab = "", ylab = "", yaxt = "n", ...
    )
    graphics::segments(ends[1, , ], heights, ends[3, , ], col = chain_colours(x))
    graphics::axis(2, seq_along(shown), rownames(x$summary)[shown], tick = FALSE)
    if (x$n.chains > 1) graphics::axis(4, seq_along(shown), sprintf("%.2f", x$summary[shown, "Rhat"]), tick = FALSE)
    if (k %% MOST_PANELS == 1) {
      graphics::mtext("Each chain's median and 80% interval; R-hat on the right", outer = TRUE, cex = 0.8)
    }
  }
  invisible()
}
