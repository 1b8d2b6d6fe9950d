# Writes formula_reference.json. Run from the repository root.
suppressMessages({library(rms); library(survival); library(jsonlite)})
g <- read.csv("src/prognoval/datasets/gbsg.csv")
g$y <- as.numeric(g$event == 1 & g$time <= 2)
g$group <- c("low", "mid", "top")[g$grade]
g$arm <- c("none", "tamoxifen")[g$hormon + 1]

describe <- function(formula, data) {
  fit <- glm(as.formula(paste("y ~", formula)), binomial, data, control = list(epsilon = 1e-12))
  list(coefficients = unname(na.omit(coef(fit))), risks = unname(fitted(fit)[1:10]),
       auc = unname(somers2(round(predict(fit), 9), data$y)["C"]))
}
formulas <- c(
  "age*nodes", "age:nodes + meno", "age*factor(grade)", "as.factor(meno)*arm",
  "age + I(age^2) + I(nodes/age)", "(age + nodes + meno)^2", "(age + nodes + meno)^3 - age:nodes",
  "(age + nodes)*arm", "age*nodes*meno - age:nodes:meno", "group + group:age", "age:group",
  "arm:age + group:age", "arm + age %in% arm", "arm:factor(meno)", "arm + arm:factor(meno)",
  "relevel(factor(grade), ref = '3') + age", "relevel(factor(group), 2)", "1 + log(nodes)*(age > 50)",
  "rcs(age, 4)", "rcs(age)", "rcs(age, 7)", "rcs(pgr, 4)", "rcs(pgr, 3)", "rcs(nodes, 5)",
  "rcs(age, c(40, 50, 65))", "rcs(log(er + 1), 4)*arm", "lsp(age, 50)", "lsp(age, c(45, 60))",
  "pol(age)", "pol(age, 3)*meno", "poly(nodes, 3, raw = TRUE)", "poly(age, 3)",
  "rcs(age, 4) + arm + age:arm"
)
knots <- function(x) lapply(3:7, function(k) suppressWarnings(rcspline.eval(x, nk = k, knots.only = TRUE)))
censoring <- function(formula) {
  fit <- coxph(as.formula(paste("Surv(time, 1 - event) ~", formula)), g, x = TRUE)
  list(columns = sum(!is.na(coef(fit))), log_likelihood = fit$loglik[2])
}
years <- read.csv("tests/cases/calendar_year.csv")
write_json(list(
  gbsg = sapply(formulas, describe, g, simplify = FALSE),
  yes_no = describe("age*smoker", read.csv("tests/cases/yes_no.csv")),
  years = sapply(c("age + poly(year, 3)", "age + poly(year, 5)", "poly(year, 2)*age"), describe, years,
                 simplify = FALSE),
  knots = list(small = knots(g$age[1:60] + 1:60 / 100), floor = knots(g$er), ceiling = knots(-g$er),
               both = knots(pmin(g$er, 300)), few = knots(pmin(g$nodes, 8))),
  censoring = sapply(c("age*factor(grade)", "arm + arm:age", "rcs(pgr, 4)*arm", "arm:group",
                       "pol(age, 3) + I(nodes*age)"), censoring, simplify = FALSE)
), "tests/procedures/formula_reference.json", digits = 11, auto_unbox = TRUE)
