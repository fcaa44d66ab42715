library(testthat)
library(fullcond)

if (has_fullcond() || nzchar(Sys.getenv("RETICULATE_PYTHON"))) test_check("fullcond")
