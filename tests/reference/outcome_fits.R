# Writes outcome_fits.csv and outcome_fits.json: multinomial, ordinal and linear regressions.
# Run it in this directory.
set.seed(16)
n <- 400
d <- data.frame(x = round(rnorm(n), 2), z = round(rexp(n), 2), noise = round(rnorm(n), 2),
                stage = sample(c("a", "b", "c"), n, TRUE), weight = sample(1:4, n, TRUE),
                ward = sample(1:40, n, TRUE))
eta <- 0.9 * d$x - 0.5 * d$z + 0.7 * (d$stage == "c")
d$grade <- findInterval(eta + rlogis(n), c(-1.5, 0, 1.2))
d$type <- c("A", "B", "C")[max.col(cbind(0, eta, 0.4 * d$z - 0.6 * d$x) - log(matrix(rexp(3 * n), n)))]
d$stay <- round(50 + 8 * eta + rnorm(n, sd = 9), 1)
write.csv(d, "outcome_fits.csv", row.names = FALSE, quote = FALSE)

x <- model.matrix(~ x + z + noise + stage, d)
fit_multinom <- function(f, ...) nnet::multinom(f, d, ..., trace = FALSE, reltol = 1e-16, maxit = 5000)
fit_polr <- function(f) MASS::polr(f, d, control = list(reltol = 1e-16, maxit = 5000))
# Each patient's log likelihood, with intercepts first and then the slopes of each column in turn.
multinomial_terms <- function(b) {
  log_odds <- cbind(0, x %*% matrix(b, ncol = 2, byrow = TRUE))
  log_odds[cbind(1:n, match(d$type, c("A", "B", "C")))] - log(rowSums(exp(log_odds)))
}
split_terms <- function(b) {
  reached <- cbind(1, plogis(x %*% matrix(b, ncol = 3, byrow = TRUE)), 0)
  log(reached[cbind(1:n, d$grade + 1)] - reached[cbind(1:n, d$grade + 2)])
}
to_splits <- function(b) c(b[1:3], rep(b[-(1:3)], each = 3))
ordinal_terms <- function(b) split_terms(to_splits(b))
get_information <- function(terms, b, w = 1) -numDeriv::hessian(function(b) sum(w * terms(b)), b, method.args = list(d = 0.01))
get_cluster_se <- function(terms, b) {
  bread <- solve(get_information(terms, b, d$weight))
  sqrt(diag(bread %*% crossprod(rowsum(d$weight * numDeriv::jacobian(terms, b), d$ward)) %*% bread))
}
list_terms <- function(fit) I(attr(terms(fit), "term.labels"))

multinomial <- nnet::multinom(type ~ x + z + noise + stage, d, trace = FALSE, reltol = 1e-16, maxit = 5000, Hess = TRUE)
weighted_multinomial <- nnet::multinom(type ~ x + z + noise + stage, d, weight, trace = FALSE, reltol = 1e-16, maxit = 5000)
ordinal <- MASS::polr(factor(grade) ~ x + z + noise + stage, d, control = list(reltol = 1e-16, maxit = 5000))
weighted_ordinal <- MASS::polr(factor(grade) ~ x + z + noise + stage, d, weight, control = list(reltol = 1e-16, maxit = 5000))
get_ordinal_coefficients <- function(fit) c(-fit$zeta, coef(fit))
b <- get_ordinal_coefficients(ordinal)
split_score <- numDeriv::grad(function(b) sum(split_terms(b)), to_splits(b))
linear <- lm(stay ~ x + z + noise + stage, d)
weighted_linear <- lm(stay ~ x + z + noise + stage, d, weights = weight)

penalised <- list()
for (ratio in c(0, 0.5, 1)) for (family in c("multinomial", "gaussian")) {
  strength <- if (family == "gaussian") 0.8 else 0.03
  fit <- glmnet::glmnet(x[, -1], if (family == "gaussian") d$stay else d$type, family, alpha = ratio,
                        lambda = strength, control = list(thresh = 1e-20, maxit = 1e7))
  penalised[[length(penalised) + 1]] <- list(family = family, ratio = ratio, strength = strength,
                                             predictions = drop(predict(fit, x[1:5, -1], type = "response")))
}

# The log likelihoods of the revisions of the published models in the tests of update.
d$index <- 0.5 * d$x - 0.2 * d$z
d$other <- -0.3 * d$x + 0.1 * d$z
revisions <- list(
  multinomial = sapply(list(fit_multinom(type ~ offset(cbind(0, index, other))), fit_multinom(type ~ index + other)), logLik),
  ordinal = sapply(list(fit_polr(factor(grade) ~ offset(index)), fit_polr(factor(grade) ~ index), fit_polr(factor(grade) ~ x + z)), logLik),
  linear = sapply(list(lm(stay ~ offset(10 * index), d), lm(stay ~ index, d), lm(stay ~ x + z, d)), logLik))

jsonlite::write_json(list(
  multinomial = list(coefficients = c(coef(multinomial)), se = c(summary(multinomial)$standard.errors),
                     log_likelihood = c(logLik(multinomial)), predictions = fitted(multinomial)[1:5, ],
                     weighted = c(coef(weighted_multinomial)),
                     cluster_se = get_cluster_se(multinomial_terms, c(coef(weighted_multinomial))),
                     selected = list_terms(MASS::stepAIC(multinomial, trace = 0))),
  ordinal = list(coefficients = b, se = sqrt(diag(solve(get_information(ordinal_terms, b)))),
                 log_likelihood = c(logLik(ordinal)), predictions = fitted(ordinal)[1:5, ],
                 weighted = get_ordinal_coefficients(weighted_ordinal),
                 cluster_se = get_cluster_se(ordinal_terms, get_ordinal_coefficients(weighted_ordinal)),
                 selected = list_terms(MASS::stepAIC(ordinal, trace = 0)),
                 score_test = sum(split_score * solve(get_information(split_terms, to_splits(b)), split_score))),
  linear = list(coefficients = coef(linear), se = sqrt(diag(vcov(linear))),
                log_likelihood = c(logLik(linear)), predictions = fitted(linear)[1:5],
                weighted = coef(weighted_linear),
                cluster_se = sqrt(diag(sandwich::vcovCL(weighted_linear, d$ward, type = "HC0", cadjust = FALSE))),
                selected = list_terms(MASS::stepAIC(linear, trace = 0))),
  penalised = penalised, revisions = revisions
), "outcome_fits.json", digits = 10, auto_unbox = TRUE)
