# Writes effects_reference.json, with rms's summary, anova and Predict.
# From the repository's root: Rscript tests/commands/develop/effects_reference.R
suppressMessages({library(rms); library(survival); library(jsonlite)})
g <- read.csv("src/prognoval/datasets/gbsg.csv")
g$y <- as.integer(g$event == 1 & g$time <= 2)
g$grade <- factor(g$grade)
distribution <- datadist(g)
options(datadist = "distribution")
terms <- "rcs(age, 4) * hormon + grade + pol(nodes, 2) + size + lsp(er, 20) + pgr"
ages <- round(c(distribution$limits["Low:prediction", "age"], 53, distribution$limits["High:prediction", "age"]), 1)
describe <- function(f) {
  effects <- summary(f, antilog = FALSE)
  tests <- anova(f)
  curve <- Predict(f, age = ages, ref.zero = TRUE)
  # Each non-linearity test follows the row of its predictor.
  is_predictor <- !startsWith(rownames(tests), " ")
  owners <- sub("  .*", "", rownames(tests))[is_predictor][cumsum(is_predictor)]
  select <- function(rows) setNames(asplit(unname(tests[rows, 1:2, drop = FALSE]), 1), owners[rows])
  list(effects = setNames(asplit(unname(effects[, c(4, 6, 7)]), 1), rownames(effects)),
       limits = setNames(asplit(unname(effects[, 1:2]), 1), rownames(effects)),
       tests = select(owners %in% names(g) & is_predictor),
       nonlinearity = select(owners %in% names(g) & startsWith(rownames(tests), " Nonlinear")),
       ages = I(ages), age_curve = unname(as.matrix(as.data.frame(curve)[c("yhat", "lower", "upper")])))
}
out <- list(
  logistic = describe(lrm(as.formula(paste("y ~", terms)), g, eps = 1e-10)),
  cox = describe(cph(as.formula(paste("Surv(time, event) ~", terms)), g, eps = 1e-8)),
  strata = describe(cph(as.formula(paste("Surv(time, event) ~ strat(meno) +", terms)), g, eps = 1e-8)))
write_json(out, "tests/commands/develop/effects_reference.json", digits = 9)
