# Writes transportability.json. Run from the project's root: Rscript tests/reference/transportability.R
library(survival)
gbsg <- read.csv("src/prognoval/datasets/gbsg.csv")
gbsg <- within(gbsg, {
  seen <- event * (time <= 5); until <- pmin(time, 5)
  ward <- id %% 40; w <- 1 + id %% 3
})
rcs <- function(x, knots) Hmisc::rcspline.eval(x, knots, inclx = TRUE, norm = 2)
curve <- function(x) rcs(x, unique(quantile(x, c(0.05, 0.35, 0.65, 0.95))))
quadratic <- function(b, v) drop(b %*% solve(v, b))
refitted <- function(b, v) list(change = unname(b), se = unname(sqrt(diag(v))))

# The Cox model with PGR, at 5 years.
size <- cbind(gbsg$size == "20-50", gbsg$size == ">50") + 0
grade <- (gbsg$grade == 3) + 0
nodes <- rcs(pmin(gbsg$nodes, 19), c(0, 1, 9))
pgr <- rcs(pmin(gbsg$pgr, 1360), c(0, 41, 486))
x <- cbind(size, grade, nodes, pgr)
beta <- c(0.3204485, 0.5541860, 0.3051895, 0.3049933, -0.8198175, -0.002930417, 0.012672409)
index <- drop(x %*% beta)
y <- Surv(gbsg$until, gbsg$seen)
null <- coxph(y ~ offset(index))
slope <- coxph(y ~ index + offset(index))
full <- coxph(y ~ size + grade + nodes + pgr + offset(index))
plain <- coxph(y ~ size + grade + nodes + pgr)
score <- function(base, fit, more) {
  start <- c(coef(fit), rep(0, ncol(more)))
  coxph(y ~ cbind(base, more), init = start, iter.max = 0)$score
}
places <- list(size = 1:2, grade = 3, nodes = 4:5, pgr = 6:7)
cox <- c(refitted(coef(full), vcov(full)), list(
  all = 2 * (full$loglik[2] - null$loglik[1]),
  slope = 2 * (slope$loglik[2] - null$loglik[1]),
  proportions = anova(slope, full)$Chisq[2],
  inputs = sapply(places, function(at) quadratic(coef(plain)[at], vcov(plain)[at, at])),
  form_pgr = score(x, plain, curve(gbsg$pgr)),
  link = score(index, coxph(y ~ index), curve(index)[, -1]),
  hazards = cox.zph(plain)$table[, "chisq"],
  hazards_index = cox.zph(coxph(y ~ index))$table[1, "chisq"]
))

# With clusters and weights. The factor is that of every clustered error in the product.
small <- 40 / 39 * 685 / 686
robust <- coxph(y ~ x + offset(index), weights = gbsg$w, cluster = gbsg$ward)
clustered <- c(
  refitted(coef(robust), vcov(robust) * small),
  list(all = quadratic(coef(robust), vcov(robust) * small))
)

# A logistic model of any event.
x <- cbind(gbsg$age, log(gbsg$nodes), gbsg$hormon)
index <- drop(-1 + x %*% c(0.01, 0.4, -0.9))
fit <- function(formula) glm(formula, binomial, gbsg, offset = index, epsilon = 1e-14)
null <- fit(event ~ 1); slope <- fit(event ~ index); full <- fit(event ~ x)
added <- function(small, large, test) anova(small, large, test = test)[2, sub("LRT", "Deviance", test)]
b <- coef(full)[-1]; v <- vcov(full)[-1, -1]
logistic <- c(refitted(b, v), list(
  all = added(null, full, "LRT"),
  slope = added(null, slope, "LRT"),
  proportions = added(slope, full, "LRT"),
  inputs = unname((b + c(0.01, 0.4, -0.9))^2 / diag(v)),
  form_age = added(full, fit(event ~ x + curve(age)[, -1]), "Rao"),
  form_all = added(full, fit(event ~ x + curve(age)[, -1] + curve(nodes)), "Rao"),
  link = added(slope, fit(event ~ curve(index)), "Rao")
))

# Competing risks, with follow-up cut at 120 months.
mgus <- read.csv("src/prognoval/datasets/mgus_late.csv")
x <- cbind(mgus$age, mgus$sex == "M", mgus$mspike)
status <- mgus$event * (mgus$time <= 120); until <- pmin(mgus$time, 120)
crr <- cmprsk::crr(until, status, x, gtol = 1e-12)
cause <- coxph(Surv(until, status == 1) ~ x[, -2])
competing <- list(
  fine_gray = list(here = unname(crr$coef), se = sqrt(diag(crr$var))),
  cause_specific = list(here = unname(coef(cause)), se = unname(sqrt(diag(vcov(cause)))))
)

found <- c(list(cox = cox, clustered = clustered, logistic = logistic), competing)
jsonlite::write_json(found, "tests/reference/transportability.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
