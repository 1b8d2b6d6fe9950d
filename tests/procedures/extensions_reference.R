# Writes extensions_reference.json: strata, offsets, Weibull, Firth and fractional polynomials.
# From the repository's root: Rscript tests/procedures/extensions_reference.R
suppressMessages({library(survival); library(cmprsk); library(riskRegression); library(prodlim)
                  library(glmnet); library(numDeriv); library(jsonlite)})
g <- read.csv("src/prognoval/datasets/gbsg.csv")
g <- within(g, {
  y <- as.integer(event == 1 & time <= 2); quarters <- ceiling(4 * time) / 4
  w <- 1 + id %% 3; site <- id %% 40; entry <- time * (id %% 5) / 10
  rare <- as.integer(event == 0 & id %% 50 == 0)
})
m <- read.csv("src/prognoval/datasets/mgus_late.csv")
tight <- coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 50)
exact <- glm.control(1e-13, 50)
describe <- function(f) list(coefficients = unname(coef(f)), se = unname(sqrt(diag(vcov(f)))))
cox_risks <- function(f) sapply(1:8, function(i) 1 - summary(survfit(f, g[i, ]), times = 5)$surv)
# Newton's method on numerical derivatives.
maximize <- function(objective, start) {
  b <- optim(start, objective, method = "BFGS", control = list(fnscale = -nrow(g), reltol = 1e-12))$par
  for (i in 1:3) b <- b - solve(hessian(objective, b), grad(objective, b, method.args = list(d = 0.01)))
  unname(b)
}
out <- list()

f <- coxph(Surv(quarters, event) ~ age + nodes + strata(meno, hormon), g, control = tight)
out$strata <- c(describe(f), list(risks = cox_risks(f)))
out$strata_robust <- describe(coxph(Surv(quarters, event) ~ age + nodes + strata(meno), g, weights = w,
                                    cluster = site, control = tight))
out$strata_interaction <- describe(coxph(Surv(time, event) ~ age + nodes * strata(meno), g, control = tight))
f <- step(coxph(Surv(time, event) ~ age + grade + nodes + pgr + er + hormon + strata(meno), g, control = tight),
          scope = list(lower = ~ strata(meno)), trace = 0)
out$strata_backward <- describe(f)
x <- as.matrix(g[c("age", "nodes", "pgr")])
ridge_objective <- function(b) {
  sds <- sqrt(colMeans(scale(x, scale = FALSE)^2))
  coxph(Surv(time, event) ~ offset(x %*% (b / sds)) + strata(meno), g)$loglik - nrow(g) * 0.1 * sum(b^2) / 2
}
out$strata_ridge <- maximize(ridge_objective, c(0, 0, 0)) / sqrt(colMeans(scale(x, scale = FALSE)^2))
f <- CSC(Hist(time, event) ~ age + mspike + strata(sex), m, control = tight)
out$strata_cause_specific <- list(coefficients = unname(unlist(coef(f))), risks = c(predictRisk(f, m[1:8, ], 120, cause = 1)))
b <- c(0, 0)
for (i in 1:8) {
  parts <- lapply(split(m, m$sex), function(d) crr(d$time, d$event, d[c("age", "mspike")], init = b, maxiter = 0))
  b <- b + solve(parts[[1]]$inf + parts[[2]]$inf, parts[[1]]$score + parts[[2]]$score)
}
out$strata_fine_gray <- list(coefficients = unname(b))

f <- glm(y ~ age + nodes + offset(-0.3 * log(pgr + 1)), binomial, g, control = exact)
out$offset_logistic <- c(describe(f), list(risks = unname(fitted(f)[1:8])))
f <- coxph(Surv(time, event) ~ age + nodes + offset(-0.3 * log(pgr + 1)), g, control = tight)
out$offset_cox <- c(describe(f), list(risks = cox_risks(f)))
out$offset_lasso <- as.numeric(coef(glmnet(x, g$y, "binomial", offset = 0.4 * g$grade, lambda = 0.02, control = list(thresh = 1e-15))))

# The log hazard ratios are -coefficient / scale, with standard errors by the delta method.
describe_weibull <- function(f) {
  p <- length(coef(f)); b <- coef(f)[-1]
  jacobian <- cbind(0, -diag(p - 1) / f$scale, b / f$scale)
  list(coefficients = unname(-b / f$scale), se = unname(sqrt(diag(jacobian %*% f$var %*% t(jacobian)))),
       shape = 1 / f$scale, risks = unname(psurvreg(5, predict(f, g[1:8, ], "lp"), f$scale)))
}
precise <- survreg.control(rel.tolerance = 1e-13)
out$weibull <- describe_weibull(survreg(Surv(time, event) ~ age + nodes + log(pgr + 1), g, control = precise))
out$weibull_robust <- describe_weibull(survreg(Surv(time, event) ~ age + nodes + log(pgr + 1), g, weights = w,
                                               cluster = site, control = precise))
out$weibull_backward <- describe_weibull(step(survreg(Surv(time, event) ~ age + meno + grade + nodes + pgr + er + hormon,
                                                      g, control = precise), trace = 0))
b <- maximize(function(b) with(g, {
  index <- b[1] + b[3] * grade + b[4] * hormon; shape <- exp(b[2])
  sum(event * (index + b[2] + (shape - 1) * log(time)) - exp(index) * (time^shape - entry^shape))
}), c(-2, 0.1, 0.1, -0.1))
out$weibull_entry <- list(coefficients = b[3:4], shape = exp(b[2]))

x <- cbind(1, g$grade, g$hormon, g$rare)
b <- maximize(function(b) {
  p <- c(plogis(x %*% b))
  sum(dbinom(g$y, 1, p, log = TRUE)) + c(determinant(crossprod(x * sqrt(p * (1 - p))))$modulus) / 2
}, c(-2, 0.5, -0.3, -1))
f <- glm(g$y ~ offset(x[, -1] %*% b[-1]), binomial, control = exact)
out$firth_logistic <- list(coefficients = unname(c(coef(f), b[-1])), risks = unname(fitted(f)[1:8]))
fit_firth_cox <- function(formula) {
  evaluate <- function(b) coxph(formula, g, init = b, control = coxph.control(iter.max = 0))
  b <- maximize(function(b) with(evaluate(b), loglik[1] - c(determinant(var)$modulus) / 2), c(0.4, -0.3, -1))
  describe(evaluate(b))
}
out$firth_cox <- fit_firth_cox(Surv(quarters, event) ~ grade + hormon + rare)
out$firth_strata <- fit_firth_cox(Surv(quarters, event) ~ grade + hormon + rare + strata(meno))

# The closed test for one fractional polynomial, by fitting every pair of powers.
powers <- c(-2, -1, -0.5, 0, 0.5, 1, 2, 3)
transform_powers <- function(x, p) {
  columns <- sapply(p, function(k) if (k == 0) log(x) else x^k)
  if (anyDuplicated(p)) columns[, 2] <- columns[, 2] * log(x)
  columns
}
select_powers <- function(x, fit) {
  pairs <- subset(expand.grid(a = powers, b = powers), a <= b)
  forms <- list(as.list(powers), asplit(as.matrix(pairs), 1))
  best <- lapply(forms, function(f) f[[which.max(sapply(f, function(p) logLik(fit(transform_powers(x, p)))))]])
  value <- sapply(c(1, best), function(p) 2 * logLik(fit(transform_powers(x, p))))
  p <- pchisq(value[3] - value[1:2], c(3, 2), lower.tail = FALSE)
  chosen <- if (p[1] > 0.05) 1 else if (p[2] > 0.05) best[[1]] else best[[2]]
  list(powers = I(unname(c(chosen))), fit = fit(transform_powers(x, chosen)))
}
f <- select_powers(g$age / 100, function(z) coxph(Surv(time, event) ~ z + grade, g, control = tight))
out$fp_cox <- list(powers = f$powers, coefficients = unname(coef(f$fit)))
f <- select_powers((g$pgr + 1) / 100, function(z) glm(y ~ z + grade, binomial, g, control = exact))
out$fp_logistic <- list(powers = f$powers, risks = unname(fitted(f$fit)[1:8]))
logLik.ordinal_fit <- function(object, ...) -tail(object$deviance, 1) / 2
f <- select_powers((g$pgr + 1) / 100, function(z) lm(grade ~ z + age, g))
out$fp_continuous <- unname(tail(coef(f$fit), 3))
f <- select_powers((g$pgr + 1) / 100, function(z)
  structure(rms::lrm.fit(cbind(z, g$age), g$grade, eps = 1e-10), class = "ordinal_fit"))
out$fp_ordinal <- unname(tail(coef(f$fit), 3))

# Backfitting with selection at 5%, from straight lines and in order of significance.
inputs <- with(g, list(age = age, meno = meno, grade2 = 1 * (grade >= 2), grade3 = 1 * (grade == 3),
                       nodes = nodes, pgr = pgr + 1, er = er + 1))
forms <- lapply(inputs, function(x) 1)
fit_forms <- function(forms) {
  z <- do.call(cbind, Map(function(x, p) if (length(p)) transform_powers(x / mean(x), p), inputs, forms))
  coxph(Surv(time, event) ~ z + hormon, g, control = tight)
}
compute_value <- function(name, p) 2 * fit_forms(replace(forms, name, list(p)))$loglik[2]
ordered_names <- names(sort(sapply(names(inputs), compute_value, p = NULL)))
repeat {
  previous <- forms
  for (name in ordered_names) {
    is_continuous <- length(unique(inputs[[name]])) > 2
    if (is_continuous) {
      candidates <- list(as.list(powers), asplit(as.matrix(subset(expand.grid(a = powers, b = powers), a <= b)), 1))
      best <- lapply(candidates, function(f) unname(c(f[[which.max(sapply(f, compute_value, name = name))]])))
    }
    ladder <- c(list(NULL, 1), if (is_continuous) best)
    value <- sapply(ladder, compute_value, name = name)
    p <- pchisq(tail(value, 1) - head(value, -1), if (is_continuous) 4:2 else 1, lower.tail = FALSE)
    forms[name] <- ladder[which(c(p > 0.05, TRUE))[1]]
  }
  if (identical(forms, previous)) break
}
f <- fit_forms(forms)
out$fp_backward <- list(powers = forms[lengths(forms) > 0],
                        risks = 1 - exp(-tail(subset(basehaz(f), time <= 5)$hazard, 1) * exp(unname(f$linear.predictors[1:8]))))
write_json(out, "tests/procedures/extensions_reference.json", digits = 11, auto_unbox = TRUE)
