# The optimism bootstrap over multinom and polr, for outcome_fits.py. Prints JSON.
arguments <- commandArgs(TRUE)
cohort <- read.csv(arguments[1])
predictors <- grep("^x", names(cohort), value = TRUE)
fitters <- list(
  multinomial = function(f, rows) nnet::multinom(f, rows, trace = FALSE),
  ordinal = function(f, rows) MASS::polr(f, rows)
)

compute_scores <- function(risks, classes) {
  observed <- outer(as.integer(classes), seq_len(ncol(risks)), "==")
  c(mean(rowSums((observed - risks)^2)), -mean(log(risks[observed])))
}

time_bootstrap <- function(outcome) {
  cohort$y <- factor(cohort[[outcome]])
  formula <- reformulate(predictors, "y")
  apparent <- compute_scores(fitted(fitters[[outcome]](formula, cohort)), cohort$y)
  timing <- system.time(for (replicate in seq_len(as.integer(arguments[2]))) {
    rows <- sample(nrow(cohort), replace = TRUE)
    risks <- predict(fitters[[outcome]](formula, cohort[rows, ]), cohort, type = "probs")
    compute_scores(risks[rows, ], cohort$y[rows]) - compute_scores(risks, cohort$y)
  })
  list(seconds = sum(timing[c("user.self", "sys.self")]), apparent = apparent)
}

set.seed(1)
cat(jsonlite::toJSON(sapply(names(fitters), time_bootstrap, simplify = FALSE), digits = 10, auto_unbox = TRUE))
