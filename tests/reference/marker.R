# Writes marker.json. Run it from the project's root.
library(survival)
library(cmprsk)

ratio <- function(coefficients, covariance, weights) {
  log <- sum(weights * coefficients)
  se <- sqrt(drop(weights %*% covariance %*% weights))
  list(estimate = exp(log), lower = exp(log - qnorm(0.975) * se), upper = exp(log + qnorm(0.975) * se))
}
test <- function(statistic, df) list(estimate = statistic, p_value = pchisq(statistic, df, lower.tail = FALSE))
nested <- function(small, large) test(2 * as.numeric(logLik(large) - logLik(small)), length(coef(large)) - length(coef(small)))
of <- function(fit, ...) {
  wanted <- c(...)
  weights <- setNames(numeric(length(coef(fit))), names(coef(fit)))
  weights[names(wanted)] <- wanted
  ratio(coef(fit), vcov(fit), weights)
}
tight <- glm.control(epsilon = 1e-13)

g <- read.csv("src/prognoval/datasets/gbsg.csv")
g$x <- log(g$pgr + 1)
g$cut <- as.numeric(g$pgr >= 20)
small <- coxph(Surv(time, event) ~ age + size + nodes + grade, g)
large <- update(small, . ~ . + x)
cut <- update(small, . ~ . + cut)
gbsg <- list(
  hazard_ratio = of(large, x = 1),
  hazard_ratio_quartiles = of(large, x = unname(diff(log(quantile(g$pgr, c(0.25, 0.75)) + 1)))),
  likelihood_ratio = test(anova(small, large)$Chisq[2], 1)
)
gbsg_cut <- list(hazard_ratio = of(cut, cut = 1), likelihood_ratio = nested(small, cut))
risk <- function(fit) 1 - summary(survfit(fit, g), times = 5)$surv[1, ]
up <- risk(large) >= 0.5 & risk(small) < 0.5
down <- risk(large) < 0.5 & risk(small) >= 0.5
case <- g$event == 1 & g$time <= 5
control <- g$time > 5
moves <- list(up = c(sum(up & case), sum(up & control)), down = c(sum(down & case), sum(down & control)))

nodes <- Hmisc::rcspline.eval(pmin(g$nodes, 19), knots = c(0, 1, 9), inclx = TRUE)
g$index <- 0.3418423 * (g$size == "20-50") + 0.5735549 * (g$size == ">50") + 0.3617101 * (g$grade == 3) +
  drop(nodes %*% c(0.3039651, -0.8111669))
small <- coxph(Surv(time, event) ~ index, g)
large <- update(small, . ~ . + x)
gbsg_model <- list(hazard_ratio = of(large, x = 1), likelihood_ratio = nested(small, large))

small <- glm(event ~ age + size + nodes + grade, binomial, g, control = tight)
large <- update(small, . ~ . + x)
gbsg_binary <- list(odds_ratio = of(large, x = 1), likelihood_ratio = test(anova(small, large)$Deviance[2], 1))

m <- na.omit(read.csv("src/prognoval/datasets/mgus_late.csv")[c("time", "event", "age", "sex", "mspike")])
m$male <- as.numeric(m$sex == "M")
gray <- function(x) crr(m$time, m$event, x, gtol = 1e-12, maxiter = 50)
small <- gray(m[c("age")])
large <- gray(m[c("age", "mspike")])
mgus <- list(
  hazard_ratio = ratio(large$coef, large$var, c(0, 1)),
  likelihood_ratio = test(2 * (large$loglik - small$loglik), 1),
  wald_test = test(unname(large$coef[2]^2 / large$var[2, 2]), 1)
)
small <- coxph(Surv(time, event == 1) ~ age, m)
large <- update(small, . ~ . + mspike)
mgus_cause_specific <- list(hazard_ratio = of(large, mspike = 1), likelihood_ratio = nested(small, large))
large <- gray(cbind(m$mspike, m$male, m$mspike * m$male))
mgus_arms <- list(
  relative_interaction = ratio(large$coef, large$var, c(0, 0, IQR(m$mspike))),
  interaction_wald_test = test(unname(large$coef[3]^2 / large$var[3, 3]), 1)
)

t <- read.csv("src/prognoval/datasets/colon_trial.csv")
t <- t[!is.na(t$nodes), ]
q <- unname(quantile(t$nodes, c(0.25, 0.75)))
interaction <- function(small) {
  large <- update(small, . ~ . + nodes:treated)
  list(
    treatment_ratio_low = of(large, treated = 1, `nodes:treated` = q[1]),
    treatment_ratio_high = of(large, treated = 1, `nodes:treated` = q[2]),
    relative_interaction = of(large, `nodes:treated` = diff(q)),
    marker_ratio_control = of(large, nodes = diff(q)),
    marker_ratio_treated = of(large, nodes = diff(q), `nodes:treated` = diff(q)),
    interaction_likelihood_ratio = nested(small, large),
    prognostic_test = test(coef(large)[["nodes"]]^2 / vcov(large)["nodes", "nodes"], 1)
  )
}
colon <- interaction(coxph(Surv(time, event) ~ nodes + treated, t))
colon_adjusted <- interaction(coxph(Surv(time, event) ~ nodes + treated + age + extent, t))
colon_binary <- interaction(glm(event ~ nodes + treated, binomial, t, control = tight))
fit <- coxph(Surv(time, event) ~ nodes * treated, t)
benefit <- function(nodes) {
  alive <- function(arm) summary(survfit(fit, data.frame(nodes, treated = arm)), times = 5)$surv
  drop(alive(1) - alive(0))
}
seen <- function(rows) diff(summary(survfit(Surv(time, event) ~ treated, t[rows, ]), times = 5)$surv)
colon$benefit <- list(estimate = seen(TRUE))
colon$benefit_low <- list(estimate = benefit(q[1]))
colon$absolute_interaction <- list(estimate = diff(benefit(q)))
chosen <- benefit(t$nodes) >= 0.12
colon_rule <- list(
  none = mean(chosen) * (seen(chosen) - 0.12), all = -mean(!chosen) * (seen(!chosen) - 0.12),
  top_observed = seen(t$nodes > 4), top_predicted = mean(benefit(t$nodes[t$nodes > 4]))
)

kept <- c(
  "gbsg", "gbsg_cut", "moves", "gbsg_model", "gbsg_binary", "mgus", "mgus_cause_specific", "mgus_arms",
  "colon", "colon_adjusted", "colon_binary", "colon_rule"
)
jsonlite::write_json(mget(kept), "tests/reference/marker.json", auto_unbox = TRUE, digits = I(12), pretty = TRUE)
