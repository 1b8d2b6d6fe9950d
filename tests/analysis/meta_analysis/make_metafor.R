# Writes metafor.json. Usage: Rscript make_metafor.R FOLDER_WITH_GUSTO
suppressMessages({library(metafor); library(pROC); library(jsonlite)})
pooled <- function(y, v, back = identity, level = 95) {
  fit <- rma(y, v, method = "REML", test = "knha", level = level, control = list(threshold = 1e-12, maxiter = 10000, stepadj = 0.5))
  half <- if (fit$k > 2) qt(0.5 + level / 200, fit$k - 2) * sqrt(fit$tau2 + fit$se^2) else NA
  list(estimate = back(c(fit$b)), lower = back(fit$ci.lb), upper = back(fit$ci.ub),
       prediction_lower = back(c(fit$b) - half), prediction_upper = back(c(fit$b) + half),
       tau = sqrt(fit$tau2), i_squared = fit$I2 / 100, q_p = fit$QEp)
}
set.seed(1)
slopes <- Map(function(k, tau, spread, level) {
  se <- round(0.1 * exp(rnorm(k, 0, spread)), 5); y <- round(rnorm(k, 1, sqrt(tau^2 + se^2)), 4)
  list(y = y, se = se, level = level / 100, expected = pooled(y, se^2, level = level))
}, c(2, 3, 5, 8, 12, 40, 6), c(0.3, 0.2, 0, 0, 0.1, 0.05, 3), c(0.3, 0.5, 0.3, 0.3, 2, 1, 1), c(95, 95, 95, 90, 99, 95, 95))

gusto <- read.csv(file.path(commandArgs(TRUE)[1], "published/gusto.csv.gz"))
regions <- sapply(split(gusto, gusto$regl), function(d) {
  curve <- roc(d$day30, d$age, direction = "<", levels = 0:1)
  c(c(auc(curve)), var(curve))
})
area <- regions[1, ]
write_json(list(slopes = slopes, gusto_auc_of_age = pooled(qlogis(area), regions[2, ] / (area * (1 - area))^2, plogis)),
           "metafor.json", digits = NA, auto_unbox = TRUE, na = "null")
