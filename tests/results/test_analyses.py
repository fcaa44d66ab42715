"""Three quick ones of the twelve analyses in tests/slow/analyses.py."""

from slow.analyses import (  # noqa: F401
    test_a_time_series_in_bugs_against_arima,
    test_logistic_regression_against_glm,
    test_meta_analysis_against_metafor,
)
