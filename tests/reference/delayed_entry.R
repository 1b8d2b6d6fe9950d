# Writes delayed_entry.csv and delayed_entry.json. Run it in this directory.
library(survival)
set.seed(11)
n <- 700
d <- data.frame(x = round(rnorm(n), 1), z = rbinom(n, 1, 0.4), w = sample(1:3, n, TRUE))
d$entry <- rbinom(n, 1, 0.5) * runif(n, 0.05, 6)
first <- rexp(n, 0.12 * exp(0.7 * d$x + 0.4 * d$z))
other <- rexp(n, 0.06)
end <- d$entry + runif(n, 0.5, 10)
d$time <- pmin(first, other, end)
d$status <- ifelse(d$time == first, 1, ifelse(d$time == other, 2, 0))
d$event <- as.integer(d$status == 1)
d$risk <- 1 - exp(-0.6 * exp(0.6 * d$x + 0.2 * d$z))
d$tied_entry <- ceiling(d$entry * 4) / 4
d$tied_time <- ceiling(d$time * 4) / 4
d <- d[d$tied_time > d$tied_entry, ]
write.csv(d, "delayed_entry.csv", row.names = FALSE)
d <- read.csv("delayed_entry.csv")
d$id <- seq_len(nrow(d))
d$group <- cut(d$risk, c(0, 0.35, 0.6, 1))
d$index <- log(-log(1 - d$risk))
tight <- coxph.control(eps = 1e-11)

fit <- coxph(Surv(tied_entry, tied_time, event) ~ x + z, d, control = tight)
weighted <- coxph(Surv(tied_entry, tied_time, event) ~ x + z, d, weights = w, control = tight)
whole <- concordance(Surv(tied_entry, tied_time, event) ~ risk, d, reverse = TRUE, cluster = id)
ratios <- coxph(Surv(tied_entry, tied_time, event) ~ group, d, control = tight)
# Follow-up to 5 years. A patient who is event-free then leaves after the events of that time.
early <- transform(d[d$tied_entry < 5, ], event = event * (tied_time <= 5), tied_time = pmin(tied_time, 5))
slope <- coxph(Surv(tied_entry, tied_time, event) ~ index, early, id = id, robust = TRUE, control = tight)
km <- summary(survfit(Surv(tied_entry, tied_time, event) ~ 1, d, id = id, robust = TRUE), times = 5)
by_group <- summary(survfit(Surv(tied_entry, tied_time, event) ~ group, d), times = 5)
aj <- summary(survfit(Surv(tied_entry, tied_time, factor(status)) ~ 1, d, id = id), times = 5)
expanded <- finegray(Surv(entry, time, factor(status)) ~ x + z, d, id = id, etype = "1")
fine_gray <- coxph(Surv(fgstart, fgstop, fgstatus) ~ x + z, expanded, weights = fgwt, control = tight)

jsonlite::write_json(list(
  cox = unname(coef(fit)), cox_se = unname(sqrt(diag(vcov(fit)))), weighted_cox = unname(coef(weighted)),
  cox_risk = 1 - summary(survfit(fit, data.frame(x = 1, z = 0)), times = 5)$surv,
  c = whole$concordance, c_se = sqrt(whole$var), ratios = unname(exp(coef(ratios))),
  early_c = concordance(Surv(tied_entry, tied_time, event) ~ risk, early, reverse = TRUE)$concordance,
  slope = unname(coef(slope)), slope_se = sqrt(vcov(slope)[1]),
  risk = 1 - km$surv, risk_se = km$std.err, group_risks = 1 - by_group$surv,
  incidence = aj$pstate[2], incidence_se = aj$std.err[2], fine_gray = unname(coef(fine_gray))
), "delayed_entry.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
