# Times one R peer: Rscript peers.R WORKLOAD COHORT.csv
# Prints the seconds, then the name and value of each answer. Loading and reading are not timed.
# A resampling loop runs part of its replicates, and its time is scaled up.
suppressMessages(for (package in c("survival", "rms", "pROC", "riskRegression", "glmnet")) library(package, character.only = TRUE))
arguments <- commandArgs(trailingOnly = TRUE)
d <- as.data.frame(data.table::fread(arguments[2]))
set.seed(1)

scored <- function(score) c(auc = score$AUC$score$AUC[1], brier = score$Brier$score$Brier[2])
panel <- function(rows) val.prob(d$risk[rows], d$y[rows], pl = FALSE)

twenty <- function(outcome) reformulate(paste0("x", 1:20), outcome)
logistic <- function() lrm(twenty("y"), d, x = TRUE, y = TRUE)
cox <- function() cph(twenty("Surv(time, event)"), d, x = TRUE, y = TRUE, eps = 1e-7)
optimism <- function(prepare, answers = function(table) c(), ...) list(scale = 500 / 100, prepare = prepare, run = function() {
  capture.output(table <- validate(prepared, B = 100, ...))
  answers(table)
})
backward <- function(prepare) optimism(prepare, bw = TRUE, rule = "aic", type = "individual")

workloads <- list(
  optimism_logistic = optimism(logistic, function(table) c(brier = table["B", "index.orig"])),
  backward_logistic = backward(logistic),
  optimism_cox = optimism(cox, function(table) c(harrell_c = table["Dxy", "index.orig"] / 2 + 0.5)),
  backward_cox = backward(cox),
  genes_ridge_cox = list(scale = 100 / 2, prepare = function() as.matrix(d[grep("^x", names(d))]), run = function() {
    y <- Surv(d$time, d$event)
    for (split in 1:2) {
      train <- sample(256, 200)
      fit <- cv.glmnet(prepared[train, ], y[train], family = "cox", alpha = 0, nfolds = 5)
      concordance(y[-train] ~ predict(fit, prepared[-train, ], s = "lambda.min"), reverse = TRUE)
    }
    c()
  }),
  binary_1m = list(scale = 1, run = function() {
    slope <- panel(seq_len(nrow(d)))[["Slope"]]
    c(calibration_slope = slope, scored(Score(list(d$risk), y ~ 1, data = d)))
  }),
  survival_1m = list(scale = 1, run = function() {
    index <- function(weight) concordance(Surv(time, event) ~ risk5, d, reverse = TRUE, ymax = 5, timewt = weight)$concordance
    uncertain <- d[d$risk5 < 1, ]
    coxph(Surv(pmin(time, 5), event * (time <= 5)) ~ log(-log(1 - risk5)), uncertain)
    c(harrell_c = index("n"), uno_c = index("n/G2"), scored(Score(list(d$risk5), Surv(time, event) ~ 1, data = d, times = 5)))
  }),
  bootstrap_100k = list(scale = 1000 / 20, run = function() {
    for (replicate in 1:20) panel(sample.int(nrow(d), replace = TRUE))
    c()
  }),
  bootstrap_auc_100k = list(scale = 1000 / 100, prepare = function() roc(d$y, d$risk, direction = "<", quiet = TRUE), run = function() {
    ci.auc(prepared, method = "bootstrap", boot.n = 100)
    c(auc = as.numeric(prepared$auc))
  })
)

workload <- workloads[[arguments[1]]]
prepared <- if (!is.null(workload$prepare)) workload$prepare()
seconds <- system.time(answers <- suppressMessages(suppressWarnings(workload$run())))[["elapsed"]]
cat(seconds * workload$scale, sprintf("%s=%.12g", names(answers), answers), "\n")
