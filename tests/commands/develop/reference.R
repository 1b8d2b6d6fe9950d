# R's values for models built from weighted, clustered and multi-centre cohorts.
# Run in this directory: Rscript reference.R DATA_DIRECTORY, which holds published/impact.csv.
suppressMessages({library(survival); library(pROC); library(rms); library(metafor); library(glmnet); library(jsonlite)})
tight <- glm.control(1e-12, 100)
wards <- read.csv("../../reference/wards.csv")
wards$lp <- qlogis(wards$risk); wards$row <- seq_len(nrow(wards))

fits <- function(w, unit) {
  d <- cbind(wards, w, unit)
  logistic <- glm(died ~ lp + I(lp^2), quasibinomial, d, weights = w, control = tight)
  scores <- rowsum(model.matrix(logistic) * w * (d$died - fitted(logistic)), unit)
  bread <- summary(logistic)$cov.unscaled
  cox <- coxph(Surv(time, event) ~ lp + I(lp^2), d, weights = w, cluster = unit, eps = 1e-11)
  # A third of the events become competing ones. Fractions of a day part the ties.
  d$status <- factor(d$event * (1 + (d$row %% 3 == 0))); d$parted <- d$time + d$row / 1000
  # finegray leaves weights out of its censoring curve, so whole ones stand in as repeated rows.
  long <- finegray(Surv(parted, status) ~ lp + unit, d[rep(d$row, ceiling(w)), ], etype = "1")
  gray <- coxph(Surv(fgstart, fgstop, fgstatus) ~ lp, long, weights = fgwt, cluster = unit, ties = "breslow")
  lasso <- glmnet(cbind(d$lp, d$lp^2), d$died, "binomial", weights = w, lambda = 0.01, control = list(thresh = 1e-14))
  list(logistic = list(estimate = coef(logistic), se = sqrt(diag(bread %*% crossprod(scores) %*% bread))),
       cox = list(estimate = coef(cox), se = sqrt(diag(vcov(cox)))),
       cox_risks = 1 - c(summary(survfit(cox, d[1:3, ], se.fit = FALSE), times = 24)$surv),
       fine_gray = list(estimate = I(coef(gray)), se = I(sqrt(diag(vcov(gray))))),
       lasso = as.numeric(coef(lasso)))
}

impact <- read.csv(file.path(commandArgs(TRUE), "published", "impact.csv"))
each <- lapply(split(impact, impact$name), function(study) {
  fit <- lrm(mort ~ age + motor_score + pupil, impact[impact$name != study$name[1], ], eps = 1e-12)
  index <- round(predict(fit, study), 10)
  curve <- roc(study$mort, index, direction = "<", quiet = TRUE); area <- as.numeric(auc(curve))
  slope <- lrm(study$mort ~ index, eps = 1e-12)
  level <- glm(study$mort ~ offset(index), binomial, control = tight)
  list(auc = c(qlogis(area), var(curve) / (area * (1 - area))^2), calibration_slope = c(coef(slope)[2], vcov(slope)[2, 2]),
       calibration_intercept = c(coef(level), vcov(level)))
})
pooled <- function(measure, back) {
  values <- sapply(each, function(study) unname(study[[measure]]))
  fit <- rma(values[1, ], values[2, ], method = "REML", test = "knha", control = list(threshold = 1e-10))
  reach <- qt(0.975, fit$k - 2) * sqrt(fit$tau2 + fit$se^2)
  list(centres = as.list(back(values[1, ])), estimate = back(fit$b[1]), lower = back(fit$ci.lb), upper = back(fit$ci.ub),
       prediction_lower = back(fit$b[1] - reach), prediction_upper = back(fit$b[1] + reach))
}

write_json(list(
  cluster = fits(rep(1, nrow(wards)), wards$ward), weight = fits(wards$weight, wards$row), both = fits(wards$weight, wards$ward),
  impact = list(auc = pooled("auc", plogis), calibration_slope = pooled("calibration_slope", identity),
                calibration_intercept = pooled("calibration_intercept", identity))
), "reference.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
