# R's profile for `make test-r`. R CMD check would fetch the indices of CRAN and Bioconductor, so they are empty here.
local({
  dir.create(contrib <- file.path(tempdir(), "src", "contrib"), recursive = TRUE)
  file.create(file.path(contrib, "PACKAGES"))
  empty <- paste0("file://", tempdir())
  options(repos = c(CRAN = empty, BioCsoft = empty, BioCann = empty, BioCexp = empty))
})
