# Writes reference.json and wide.csv. From the repository's root: Rscript tests/procedures/reference.R
suppressMessages({library(survival); library(glmnet); library(cmprsk); library(riskRegression)
                  library(prodlim); library(Hmisc); library(jsonlite)})
g <- read.csv("src/prognoval/datasets/gbsg.csv")
g$size <- factor(g$size, c("20-50", "<=20", ">50"))
g$y <- as.integer(g$event == 1 & g$time <= 2)
m <- read.csv("src/prognoval/datasets/mgus_late.csv")
tight <- coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 50)
exact <- glm.control(1e-13, 50)
logistic <- function(f, data = g) glm(f, binomial, data, control = exact)
fit <- function(f) list(coefficients = unname(coef(f)), se = unname(sqrt(diag(vcov(f)))))
out <- list()

knots <- quantile(g$age, c(.05, .35, .65, .95), names = FALSE)
g$spline <- rcspline.eval(g$age, knots, inclx = TRUE)
terms <- "spline + size + factor(grade) + log(pgr + 1) + nodes + size:nodes"
f <- logistic(as.formula(paste("y ~", terms)))
out$logistic <- c(fit(f), list(risks = unname(fitted(f)[1:5]), chi_square = f$null.deviance - f$deviance))
f <- coxph(as.formula(paste("Surv(time, event) ~", terms)), g, control = tight)
out$cox <- c(fit(f), list(risks = 1 - c(summary(survfit(f, g[1:5, ]), times = 5)$surv), chi_square = 2 * diff(f$loglik)))
shrunk <- 0.7 * predict(f)
held <- coxph(Surv(time, event) ~ shrunk, g, init = 1, control = coxph.control(iter.max = 0))
out$cox$shrunk_risks <- 1 - c(summary(survfit(held, data.frame(shrunk = shrunk[1:5])), times = 5)$surv)

x <- model.matrix(~ age + sex + hgb + mspike, m)[, -1]
f <- crr(m$time, m$event, x, gtol = 1e-12)
p <- predict(f, x[1:5, ])
out$fine_gray <- list(coefficients = unname(f$coef), se = sqrt(diag(f$var)), risks = p[max(which(p[, 1] <= 120)), -1])
f <- CSC(Hist(time, event) ~ age + sex + hgb + mspike, m, control = tight)
out$cause_specific <- list(coefficients = unname(unlist(coef(f))), risks = c(predictRisk(f, m[1:5, ], 120, cause = 1)))

terms <- c("age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon", "hormon:nodes", "meno:age")
upper <- reformulate(terms)
for (kind in c("logistic", "cox")) for (way in c("backward", "forward")) for (by in c("aic", "bic")) {
  right <- if (way == "backward") terms else "er"
  f <- if (kind == "cox") coxph(reformulate(right, "Surv(time, event)"), g) else glm(reformulate(right, "y"), binomial, g)
  k <- if (by == "aic") 2 else log(if (kind == "cox") sum(g$event) else nrow(g))
  f <- step(f, list(lower = ~er, upper = upper), direction = way, k = k, trace = 0)
  out$step[[paste(kind, way, by)]] <- I(attr(terms(f), "term.labels"))
}

alone <- c("age", "meno", "size", "nodes", "pgr", "er")
out$score_p <- list(
  logistic = sapply(alone, function(t) anova(logistic(reformulate(t, "y")), test = "Rao")[2, "Pr(>Chi)"], USE.NAMES = FALSE),
  cox = sapply(alone, function(t) summary(coxph(reformulate(t, "Surv(time, event)"), g))$sctest[["pvalue"]], USE.NAMES = FALSE))

g$centre <- pmin(g$nodes, 15)
f <- coxph(Surv(time, event) ~ grade + frailty(centre, "gaussian", sparse = FALSE, eps = 1e-9), g,
           control = coxph.control(outer.max = 100, eps = 1e-10, iter.max = 100))
out$frailty <- list(variance = f$history[[1]]$theta, coefficients = unname(coef(f)))

set.seed(1)
x <- round(matrix(rnorm(50 * 80), 50) * rep(runif(80, .5, 3), each = 50) + rnorm(50), 2)
index <- c(scale(x[, 1:3]) %*% c(1, -1, .7))
w <- data.frame(y = rbinom(50, 1, plogis(index)), time = ceiling(10 * rexp(50, exp(index))), event = rbinom(50, 1, .8), x = x)
write.csv(w, "tests/procedures/wide.csv", row.names = FALSE, quote = FALSE)
for (kind in c("logistic", "cox")) for (p in c(8, 80)) for (alpha in c(0, .4, 1)) for (forced in c(0, 1)) {
  # glmnet rescales its penalty factors to add up to the number of columns.
  lambda <- (if (alpha == 0) .5 else .08) * (p - forced) / p
  arguments <- list(x[, 1:p], alpha = alpha, lambda = lambda * 2^(5:0), penalty.factor = c(rep(1, p - 1), 1 - forced),
                    control = list(thresh = 1e-22, maxit = 1e8))
  own <- if (kind == "cox") list(y = Surv(w$time, w$event), family = "cox", cox.ties = "efron") else list(y = w$y, family = "binomial")
  out$glmnet[[paste(kind, p, alpha, forced)]] <- unname(coef(do.call(glmnet, c(arguments, own)))[, 6])
}

g$index <- -1 + .05 * g$nodes - .002 * g$pgr + .3 * (g$size == ">50")
own <- "nodes + pgr + I(size == '>50')"
right <- c("offset(index)", "index", "index + hormon", own, paste(own, "+ hormon"))
out$revision <- list(
  logistic = c(logLik(logistic(y ~ 0 + offset(index))), sapply(right, function(r) logLik(logistic(reformulate(r, "y"))), USE.NAMES = FALSE)),
  cox = sapply(right, function(r) tail(coxph(reformulate(r, "Surv(time, event)"), g, control = tight)$loglik, 1), USE.NAMES = FALSE),
  recalibration = unname(coef(logistic(y ~ index))), intercept = unname(coef(logistic(y ~ offset(index)))),
  cox_slope = unname(coef(coxph(Surv(time, event) ~ index, g, control = tight))),
  all = fit(logistic(reformulate(right[5], "y"))))
write_json(out, "tests/procedures/reference.json", auto_unbox = TRUE, digits = I(11), pretty = TRUE)
