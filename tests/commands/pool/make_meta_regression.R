# Writes meta_regression.json. Usage: Rscript make_meta_regression.R
suppressMessages({library(metafor); library(jsonlite)})
set.seed(3)
k <- 18
d <- data.frame(study = paste("Study", 1:k), n = round(exp(runif(k, 5.5, 8.5))), year = sample(1995:2020, k, TRUE),
                region = sample(rep(c("Asia", "Europe", "Oceania"), 6)))
d$events <- rbinom(k, d$n, 0.15)
d$auc_se <- round(0.28 / sqrt(d$events), 4)
d$auc <- round(plogis(rnorm(k, 1 + 0.02 * (d$year - 2008) + 0.3 * (d$region == "Europe"), 0.25)), 3)
d$expected <- round(d$events * exp(rnorm(k, 0.01 * (d$year - 2008), 0.3)), 1)
control <- list(threshold = 1e-13, maxiter = 10000, stepadj = 0.5)
analyse <- function(y, v, size, back) {
  d <- cbind(d, y, v, size)
  fit <- function(...) rma(y, v, data = d, test = "knha", control = control, ...)
  # Centring keeps metafor's own arithmetic accurate. The intercept is then predicted at year 0.
  full <- fit(mods = ~ I(year - 2008) + region)
  origin <- predict(full, c(-2008, 0, 0))
  curve <- predict(full, c(min(d$year) - 2008, 1 / 3, 1 / 3), transf = back)
  limits <- confint(full, control = list(tol = 1e-13))$random["tau^2", ]
  groups <- fit(mods = ~region)
  europe <- predict(rma(y, v, data = d[d$region == "Europe", ], test = "knha", control = control), transf = back)
  by_size <- regtest(rma(y, v, ni = size, data = d, test = "knha", control = control), predictor = "sqrtninv")
  by_se <- regtest(fit())
  list(coefficients = cbind(c(origin$pred, full$b[-1]), c(origin$ci.lb, full$ci.lb[-1]), c(origin$ci.ub, full$ci.ub[-1])),
       p_values = full$pval[-1], test = c(full$QM, full$QMp), region_test = with(anova(full, btt = 3:4), c(QM, QMp)),
       tau_squared = unname(limits), i_squared = full$I2 / 100, r_squared = full$R2 / 100,
       curve_start = c(curve$pred, curve$ci.lb, curve$ci.ub), subgroup_test = c(groups$QM, groups$QMp),
       europe = c(europe$pred, europe$ci.lb, europe$ci.ub),
       funnel_by_size = c(by_size$fit$b[2], by_size$pval), funnel_by_se = c(by_se$fit$b[2], by_se$pval))
}
small <- data.frame(study = 1:30, x = round(rnorm(30), 2), expected = round(runif(30, 1.5, 6), 2))
small$events <- rpois(30, small$expected * exp(0.4 * small$x + rnorm(30, 0, 0.4)))
# The exact Poisson-normal likelihood, by numerical integration.
deviance <- function(p) -sum(log(mapply(function(o, e, x) integrate(function(z)
  dpois(o, e * exp(p[1] + p[2] * x + p[3] * z)) * dnorm(z), -8, 8)$value, small$events, small$expected, small$x)))
exact <- optim(c(0, 0, 0.3), deviance, control = list(reltol = 1e-12))$par
write_json(list(studies = as.list(d), small_studies = as.list(small), poisson_normal = unname(exact[1:2]),
  auc = with(d, analyse(qlogis(auc), (auc_se / (auc * (1 - auc)))^2, events * (1 - events / n), plogis)),
  oe_ratio = with(d, analyse(log(events / expected), (1 - events / n) / events, n, exp))),
  "meta_regression.json", digits = NA, auto_unbox = TRUE)
