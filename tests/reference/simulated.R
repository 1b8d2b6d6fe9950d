# Writes three seeded cohorts with heavy ties, and simulated.json: what R finds in each.
# Run in this folder with `Rscript simulated.R`. Needs survival, cmprsk, riskRegression, pROC,
# Hmisc and jsonlite.
suppressMessages({
  library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(pROC)
})
set.seed(1988)
horizon <- 8
threshold <- 0.3
cuts <- c(0.2, 0.35, 0.5)
tight <- glm.control(1e-13, 100)

# Whole-number times and risks in steps of 0.04, so that every kind of tie occurs.
simulate <- function(n, competing_rate) {
  x <- rnorm(n)
  ends <- cbind(runif(n, 0, 20), rexp(n, 0.05 * exp(0.8 * x)), rexp(n) / competing_rate)
  coarse <- function(index) pmin(pmax(round(plogis(index) * 25), 1), 24) / 25
  data.frame(time = pmin(ceiling(apply(ends, 1, min)), horizon + 2),
             event = ifelse(apply(ends, 1, min) > horizon + 2, 0, apply(ends, 1, which.min) - 1),
             old = coarse(-0.7 + 0.7 * x + 0.6 * rnorm(n)), new = coarse(-0.6 + x))
}

value <- function(estimate, se = NULL) c(list(estimate = unname(estimate)), se = unname(se))
last_term <- function(fit) value(tail(coef(fit), 1), sqrt(tail(diag(vcov(fit)), 1)))
spline_of <- function(x, centiles) {
  Hmisc::rcspline.eval(x, knots = quantile(x, centiles), inclx = TRUE)
}
chi_square <- function(statistic, df) {
  list(chi_square = unname(drop(statistic)), df = df,
       p_value = unname(pchisq(drop(statistic), df, lower.tail = FALSE)))
}
ratios <- function(fit, terms) unname(exp(cbind(coef(fit), confint.default(fit))[terms, ]))

# y marks the cases, and w holds the case and control weights.
on_weights <- function(y, w, risk) {
  lp <- qlogis(risk)
  fit <- function(formula) {
    glm(formula, quasibinomial, data.frame(y, lp, w), weights = w, control = tight)
  }
  gap <- abs(fitted(fit(y ~ spline_of(lp, c(0.05, 0.35, 0.65, 0.95)))) - risk)
  loss <- function(p) -mean(w * dbinom(y, 1, p, log = TRUE))
  list(calibration_intercept = value(coef(fit(y ~ offset(lp)))),
       calibration_slope = value(coef(fit(y ~ lp))[2]),
       ici = value(mean(gap)), e50 = value(median(gap)), e90 = value(quantile(gap, 0.9)),
       log_loss = value(loss(risk)), information = value(loss(mean(w * y)) - loss(risk)))
}

# observed(rows) gives the risk of those rows and its standard error.
on_observed_risk <- function(observed, risk, group) {
  everybody <- observed(risk > 0); flagged <- observed(risk >= threshold)
  worst <- observed(group == 4); best <- observed(group == 1)
  benefit <- function(p) p - (1 - p) * threshold / (1 - threshold)
  sides <- c(mean(risk >= threshold), mean(risk < threshold))
  cases <- sides * c(flagged[1], observed(risk < threshold)[1]); controls <- sides - cases
  list(sensitivity = value(cases[1] / sum(cases)), specificity = value(controls[2] / sum(controls)),
       observed_risk = value(everybody[1], everybody[2]),
       oe_ratio = value(everybody[1] / mean(risk)),
       p_worst = value(worst[1], worst[2]), p_best = value(best[1], best[2]),
       psep = value(worst[1] - best[1], sqrt(worst[2]^2 + best[2]^2)),
       predicted_psep = value(mean(risk[group == 4]) - mean(risk[group == 1])),
       ppv = value(flagged[1], flagged[2]), npv = value(1 - observed(risk < threshold)[1]),
       net_benefit = value(mean(risk >= threshold) * benefit(flagged[1])),
       net_benefit_treat_all = value(benefit(everybody[1])))
}

binary <- function(d) {
  y <- d$outcome; group <- findInterval(d$new, cuts) + 1
  curves <- lapply(d[c("old", "new")], function(p) roc(y, p, direction = "<", quiet = TRUE))
  paired <- roc.test(curves$new, curves$old)
  gain <- -diff(as.numeric(paired$estimate)); loss <- (y - d$new)^2 - (y - d$old)^2
  share <- function(rows) c(mean(y[rows]), sqrt(mean(y[rows]) * mean(1 - y[rows]) / sum(rows)))
  measures <- c(on_weights(y, rep(1, length(y)), d$new), on_observed_risk(share, d$new, group))
  measures$auc <- value(as.numeric(auc(curves$new)), sqrt(var(curves$new)))
  lp <- qlogis(d$new)
  measures$calibration_intercept <- last_term(glm(y ~ offset(lp), binomial, control = tight))
  measures$calibration_slope <- last_term(glm(y ~ lp, binomial, control = tight))
  list(measures = measures,
       differences = list(auc = value(gain, gain / paired$statistic),
                          brier = value(mean(loss), sd(loss) / sqrt(length(y)))),
       tests = list(chi_square(chisq.test(group, y)$statistic, 3),
                    chi_square(prop.trend.test(tapply(y, group, sum), table(group))$statistic, 1)),
       ratios = ratios(glm(y ~ factor(group), binomial, control = tight), 2:4))
}

censored <- function(d) {
  # Follow-up is cut just past the horizon, so that reaching it event-free makes a control.
  d$event[d$time > horizon] <- 0
  d$time[d$time >= horizon & d$event == 0] <- horizon + 0.5
  group <- findInterval(d$new, cuts) + 1
  incidence <- function(rows, times) {
    summary(survfit(Surv(time, factor(event, 0:2)) ~ 1, d[rows, ]), times = times)
  }
  observed <- function(rows) with(incidence(rows, horizon), c(pstate[2], std.err[2]))
  reverse <- prodlim(Hist(time, event > 0) ~ 1, d, reverse = TRUE)
  w <- (d$event > 0 | d$time > horizon) /
    stepfun(reverse$time, c(1, reverse$surv))(pmin(d$time, horizon) - 0.25)
  scores <- Score(list(d$old, d$new), Hist(time, event) ~ 1, data = d, times = horizon, cause = 1,
                  null.model = FALSE)
  ended <- Surv(d$time, d$event == 1); x <- log(-log(1 - d$new))
  # pseudo() evaluates the call again, so the call must hold the data and not its name.
  whole <- do.call(survfit, list(Surv(time, factor(event, 0:2)) ~ 1, data = d))
  pseudo_values <- pseudo(whole, horizon)[, 2]
  least_squares <- function(formula, start) {
    coef(glm(formula, gaussian(make.link("cloglog")), data.frame(pseudo_values, x),
             start = start, control = glm.control(1e-15, 500)))
  }
  # Score's Brier standard error is too large under such ties, so it is left out.
  measures <- c(on_weights(d$event == 1, w, d$new), on_observed_risk(observed, d$new, group), list(
    auc = with(scores$AUC$score, value(AUC[2], se[2])), brier = value(scores$Brier$score$Brier[2]),
    pseudo_intercept = value(least_squares(pseudo_values ~ offset(x), 0)),
    pseudo_slope = value(least_squares(pseudo_values ~ x, c(0, 1))[2])))
  differences <- list(auc = with(scores$AUC$contrasts, value(delta.AUC, se)),
                      brier = value(scores$Brier$contrasts$delta.Brier))
  if (any(d$event == 2)) {
    tests <- list(chi_square(cuminc(d$time, d$event, group)$Tests[1, "stat"], 3))
  } else {
    rank_test <- survdiff(ended ~ group)
    tests <- list(chi_square(rank_test$chisq, 3), with(rank_test,
                  chi_square(sum(1:4 * (obs - exp))^2 / (1:4 %*% var %*% 1:4), 1)))
    for (name in c("harrell_c", "uno_c")) {
      both <- concordance(ended ~ old + new, d, reverse = TRUE,
                          timewt = if (name == "uno_c") "n/G2" else "n")
      measures[[name]] <- value(coef(both)[2], sqrt(vcov(both)[2, 2]))
      differences[[name]] <- value(diff(coef(both)), sqrt(sum(vcov(both) * c(1, -1, -1, 1))))
    }
    blom <- qnorm((rank(x, ties.method = "first") - 3 / 8) / (nrow(d) + 1 / 4))
    measures$royston_d <- last_term(coxph(ended ~ I(ave(blom, x) / sqrt(8 / pi))))
    slope <- coxph(ended ~ x); measures$cox_slope <- last_term(slope)
    dfbeta <- resid(slope, "dfbeta") - resid(coxph(ended ~ log(-log(1 - d$old))), "dfbeta")
    differences$cox_slope <- value(coef(slope) - coef(coxph(ended ~ log(-log(1 - d$old)))),
                                   sqrt(sum(dfbeta^2)))
    basis <- spline_of(x, c(0.05, 0.35, 0.65, 0.95)); curve <- coxph(ended ~ basis)
    hazard <- tail(survfit(curve)$cumhaz, 1) * exp(curve$linear.predictors)
    measures$cox_ici <- value(mean(abs(1 - exp(-hazard) - d$new)))
  }
  curves <- lapply(1:4, function(k) incidence(group == k, c(0, 2, 4, 6, 8)))
  list(measures = measures, differences = differences, tests = tests,
       ratios = ratios(coxph(ended ~ factor(group)), 1:3),
       event_curves = lapply(curves, function(curve) curve$pstate[, 2]))
}

cohorts <- list(
  binary = with(simulate(400, 1e-9), data.frame(outcome = as.integer(event == 1), old, new)),
  survival = simulate(400, 1e-9), competing = simulate(400, 0.04))
for (name in names(cohorts)) write.csv(cohorts[[name]], paste0(name, ".csv"), row.names = FALSE)

fisher <- function(events, patients) {
  list(events = events, patients = patients,
       p_value = fisher.test(cbind(events, patients - events))$p.value)
}
jsonlite::write_json(
  list(binary = binary(cohorts$binary), survival = censored(cohorts$survival),
       competing = censored(cohorts$competing),
       fisher = list(fisher(c(18, 11), c(65, 21)), fisher(c(5, 5), c(10, 10)),
                     fisher(c(0, 2, 5), c(12, 9, 7)), fisher(c(20, 9, 7, 4), c(30, 10, 8, 4)))),
  "simulated.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
