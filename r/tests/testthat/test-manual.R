test_that("the manual's page runs, and prints what it says", {
  skip_if(!nzchar(Sys.getenv("FULLCOND_MANUAL")), "the manual is outside the package")
  page <- paste(readLines(Sys.getenv("FULLCOND_MANUAL")), collapse = "\n")
  blocks <- regmatches(page, gregexpr("(?s)(?<=```r\n).*?(?=```)", page, perl = TRUE))[[1]]
  code <- unlist(strsplit(blocks, "\n"))
  pdf(NULL)
  on.exit(dev.off())
  printed <- capture.output(source(exprs = parse(text = code), local = new.env(), print.eval = TRUE))
  expect_equal(setdiff(sub("^#> ", "", grep("^#> ", code, value = TRUE)), printed), character())
  expect_equal(sum(startsWith(printed, "Right")), 4)
})
