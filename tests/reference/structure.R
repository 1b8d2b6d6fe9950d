# R's values for clustered, weighted, imputed and multi-centre cohorts: Rscript structure.R DATA_FOLDER
# Run in this folder. DATA_FOLDER holds published/gusto.csv.gz, which may not be shipped.
suppressMessages({library(survival); library(pROC); library(rms); library(metafor); library(mice); library(jsonlite)})
pair <- function(estimate, se) list(estimate = unname(estimate), se = unname(se))
tight <- glm.control(1e-12, 100)

sandwich <- function(fit, cluster) {
  scores <- rowsum(model.matrix(fit) * fit$prior.weights * (fit$y - fitted(fit)), cluster)
  bread <- summary(fit)$cov.unscaled
  sqrt(diag(bread %*% crossprod(scores) %*% bread))
}

set.seed(11)
ward <- rep(1:300, sample(1:5, 300, TRUE)); n <- length(ward)
x <- rnorm(300)[ward] * 0.7 + rnorm(n) * 0.7; frailty <- rnorm(300)[ward]
failure <- ceiling(rexp(n, exp(x + frailty) / 30)); leaving <- sample(5:60, n, TRUE)
d <- data.frame(ward, weight = round(runif(n, 0.5, 4), 2), risk = round(plogis(x - 0.3), 3), died = rbinom(n, 1, plogis(x + frailty - 0.5)),
                time = pmin(failure, leaving), event = as.integer(failure <= leaving))
write.csv(d, "wards.csv", row.names = FALSE)

weighted <- function(w) {
  d$w <- w; d$lp <- qlogis(d$risk); d$x <- log(-log(1 - d$risk))
  slope <- glm(died ~ lp, quasibinomial, d, weights = w, control = tight)
  level <- glm(died ~ offset(lp), quasibinomial, d, weights = w, control = tight)
  d$cut <- Surv(pmin(d$time, 24), d$event * (d$time <= 24))
  cox <- coxph(cut ~ x, d, weights = w, cluster = ward)
  index <- concordance(cut ~ risk, d, weights = w, cluster = ward, reverse = TRUE)
  curve <- summary(survfit(Surv(time, event) ~ 1, d, weights = w, cluster = ward, robust = TRUE), times = 24)
  list(binary = list(calibration_slope = pair(coef(slope)[2], sandwich(slope, d$ward)[2]), calibration_intercept = pair(coef(level), sandwich(level, d$ward))),
       survival = list(cox_slope = pair(coef(cox), sqrt(vcov(cox)[1])), harrell_c = pair(index$concordance, sqrt(index$var)),
                       observed_risk = pair(1 - curve$surv, curve$std.err)))
}

# Five noisy versions of the risk stand for imputed data sets.
sets <- do.call(rbind, lapply(1:5, function(set) data.frame(set, died = d$died[1:300], risk = round(plogis(x[1:300] + rnorm(300) * (1:300 %% 3 == 0)), 4))))
write.csv(sets, "imputed.csv", row.names = FALSE)
rubin <- function(measure, back) {
  each <- sapply(split(sets, sets$set), measure)
  pooled <- pool.scalar(each[1, ], each[2, ], n = Inf)
  margin <- qt(0.975, (pooled$m - 1) * (1 + 1 / pooled$r)^2) * sqrt(pooled$t)
  list(estimate = back(pooled$qbar), lower = back(pooled$qbar - margin), upper = back(pooled$qbar + margin))
}
logit_auc <- function(y, risk) {
  curve <- roc(y, risk, direction = "<", quiet = TRUE); area <- as.numeric(auc(curve))
  c(qlogis(area), var(curve) / (area * (1 - area))^2)
}
slope_of <- function(y, risk) { fit <- lrm(y ~ qlogis(risk), eps = 1e-12); c(coef(fit)[2], vcov(fit)[2, 2]) }

gusto <- read.csv(file.path(commandArgs(TRUE), "published", "gusto.csv.gz"))
gusto$risk <- with(gusto, plogis(-2.0841861 + 0.0781423 * age + 0.4026548 * (miloc == "Other") + 0.5773049 * (miloc == "Anterior") +
  0.4677806 * (pmi == "yes") + 0.7665919 * (Killip != "I") - 0.0774778 * pmin(sysbp, 100) + 0.0182409 * pulse))
by_region <- function(measure, back) {
  each <- sapply(split(gusto, gusto$regl), function(region) measure(region$day30, region$risk))
  fit <- rma(each[1, ], each[2, ], method = "REML", test = "knha", control = list(threshold = 1e-10))
  reach <- qt(0.975, fit$k - 2) * sqrt(fit$tau2 + fit$se^2)
  list(centres = as.list(back(each[1, ])), estimate = back(fit$b[1]), lower = back(fit$ci.lb), upper = back(fit$ci.ub),
       prediction_lower = back(fit$b[1] - reach), prediction_upper = back(fit$b[1] + reach))
}

write_json(list(
  clustered = weighted(rep(1, n)), weighted = weighted(d$weight),
  imputed = list(auc = rubin(function(set) logit_auc(set$died, set$risk), plogis),
                 calibration_slope = rubin(function(set) slope_of(set$died, set$risk), identity)),
  gusto = list(auc = by_region(logit_auc, plogis), calibration_slope = by_region(slope_of, identity))
), "structure.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
