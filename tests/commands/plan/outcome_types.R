# Prints the expected values of test_outcome_types.py.
library(pmsampsize)
for (case in list(c(0.2, 25), c(0.7, 10), c(0.05, 3), c(0.9, 40), c(0.5, 2))) {
  fit <- pmsampsize(type = "c", rsquared = case[1], parameters = case[2], intercept = 1.9, sd = 0.6)
  cat(case, fit$results_table[1:3, 1], fit$sample_size, "\n")
}

# The ovarian tumours of Pate et al. (2023). Each pair is a binary model among its own patients.
counts <- c(2557, 186, 176, 467, 120)
p <- counts / sum(counts)
auc <- c(0.85, 0.92, 0.99, 0.95, 0.75, 0.95, 0.87, 0.87, 0.71, 0.82)
pairs <- combn(5, 2)
cox_snell <- function(risk, auc) {
  shift <- sqrt(2) * qnorm(auc)
  information <- integrate(function(x) {
    case <- risk * dnorm(x, shift)
    control <- (1 - risk) * dnorm(x)
    case * log(case / (case + control) / risk) + control * log(control / (case + control) / (1 - risk))
  }, -12, 15)$value
  1 - exp(-2 * information)
}
shrinkage <- sapply(1:10, function(k) {
  both <- sum(p[pairs[, k]])
  17 / (-0.1 * log(1 - cox_snell(p[pairs[2, k]] / both, auc[k]) / 0.9)) / both
})
most <- 1 - prod(p^p)^2
print(ceiling(c(
  max(shrinkage), 4 * 17 / ((0.15 / 0.2 - 1) * log(1 - 0.2 * most)),
  max(qchisq(1 - 0.05 / 5, 1) * p * (1 - p) / 0.05^2)
)))
print(pairs[, which.max(shrinkage)])
