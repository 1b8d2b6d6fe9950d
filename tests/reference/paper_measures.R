# Writes paper_measures.json from the simulated cohorts. Run it in this directory.
suppressMessages({library(rms); library(pROC); library(riskRegression); library(jsonlite)})
set.seed(1)
binary <- read.csv("binary.csv")
continuous <- data.frame(risk = round(plogis(rnorm(400, -1.5)), 6))
continuous$outcome <- rbinom(400, 1, plogis(0.6 * qlogis(continuous$risk)))

describe_lowess <- function(risk, outcome) {
  statistics <- val.prob(risk, outcome, pl = FALSE)
  fitted <- approx(lowess(risk, outcome, iter = 0), xout = risk, ties = mean)$y
  list(ici = statistics[["Eavg"]], emax = statistics[["Emax"]], e90 = statistics[["E90"]],
       eci = mean((fitted - risk)^2) / mean((mean(outcome) - risk)^2))
}
curves <- lapply(binary[c("old", "new")], function(risk) roc(binary$outcome, risk, direction = "<", quiet = TRUE))
ranges <- list(c(0.8, 1), c(0.55, 0.9), c(0, 1))
# The fitted risks of a logistic regression have the likelihood that lrm reports.
fit <- lrm(outcome ~ new, binary)

# The risk by time t is 1 - (1 - new)^(t / 8).
describe_brier <- function(kind) {
  cohort <- read.csv(paste0(kind, ".csv"))
  # A patient who is censored exactly at a time counts as event-free then.
  cohort$time <- cohort$time + 0.001 * (cohort$event == 0)
  times <- 8 * (1:50) / 50
  risks <- outer(cohort$new, times, function(risk, time) 1 - (1 - risk)^(time / 8))
  score <- Score(list(risks), Hist(time, event) ~ 1, cohort, times = times, metrics = "brier",
                 cause = 1, null.model = FALSE, se.fit = FALSE)$Brier$score$Brier
  (sum(score) - score[50] / 2) / 50
}

write_json(list(
  continuous = continuous,
  lowess = list(tied = describe_lowess(binary$new, binary$outcome),
                continuous = describe_lowess(continuous$risk, continuous$outcome)),
  partial_auc = lapply(ranges, function(range) list(
    range = range, value = as.numeric(auc(curves$new, partial.auc = range)))),
  r_squared = list(coefficients = unname(coef(fit)), nagelkerke = fit$stats[["R2"]],
                   cox_snell = 1 - exp(-fit$stats[["Model L.R."]] / nrow(binary))),
  integrated_brier = list(survival = describe_brier("survival"), competing = describe_brier("competing"))
), "paper_measures.json", digits = 12, auto_unbox = TRUE, dataframe = "columns")
