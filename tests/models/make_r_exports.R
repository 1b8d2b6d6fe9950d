# Exports fits with the R helper, and records R's predictions for patients of another cohort.
# Run from the project's root: Rscript tests/models/make_r_exports.R [DIRECTORY]
suppressMessages({ library(survival); library(splines); library(rms) })
helper_path <- "src/prognoval/models/write_model_file.R"
source(helper_path)
directory <- c(commandArgs(TRUE), "tests/models/r_exports")[1]

read_cohort <- function(name) {
  cohort <- read.csv(file.path("src/prognoval/datasets", name))
  within(cohort, {
    size <- factor(size, c("<=20", "20-50", ">50"))
    stage <- ordered(size)
    treated <- hormon == 1
    status <- c("pre", "it's post")[meno + 1]
    `node count` <- nodes
  })[c("age", "meno", "size", "stage", "grade", "nodes", "node count", "pgr", "er", "treated",
       "status", "time", "event")]
}
training <- read_cohort("rotterdam.csv")[seq(1, 2982, 7), ]
training$pgr[c(5, 50)] <- NA
patients <- subset(read_cohort("gbsg.csv"), grade > 1)[seq(1, 600, 15), ]
write.csv(patients, file.path(directory, "patients.csv"), row.names = FALSE)
reference_age <- 55
horizons <- c(1.5, 5)

fits <- list(
  glm_factors = glm(event ~ size * age + factor(grade) + treated + status, binomial, training),
  glm_contrasts = glm(event ~ size * log(pgr + 1) + stage:nodes + status, binomial, training,
                      contrasts = list(size = "contr.sum", status = "contr.helmert")),
  glm_splines = glm(event ~ ns(age, 4) * size + poly(nodes, 3) + splines::ns(pgr, 1) + scale(er),
                    binomial, training),
  glm_expressions = glm(event ~ I((age - reference_age)^2) + sqrt(`node count`) + I(er / 3 > 10) +
                          pmin(pgr, 100L):meno + ifelse(treated & size %in% c("20-50", ">50"), age, 0),
                        binomial, training, subset = age > 30),
  glm_dot = glm(event ~ . - er - grade + I(grade == 3) + as.integer(age > 50), binomial,
                transform(training[c("event", "age", "er", "grade")], grade = factor(grade))),
  glm_rcs = glm(event ~ rcs(age, 4) + relevel(size, "20-50"), binomial, training),
  lrm_splines = lrm(event ~ rcs(age, 4) * size + lsp(nodes, c(1, 5)) + pol(er, 2) +
                      rcs(log(pgr + 1), 3) + catg(grade), training),
  lrm_restricted = lrm(event ~ rcs(age, 3) + rcs(pgr, 3) + rcs(age, 3) %ia% rcs(pgr, 3) + size,
                       training, penalty = 2),
  coxph_splines = coxph(Surv(time, event) ~ ns(age, 3) + size * log(nodes + 1) + poly(er, 2), training),
  coxph_strata = coxph(Surv(time, event) ~ age * strata(status) + strata(grade) + stage, training,
                       ties = "breslow"),
  coxph_weights = coxph(Surv(time, event) ~ age + nodes + strata(treated), training, weights = meno + 1),
  coxph_joint_strata = coxph(Surv(time, event) ~ nodes + strata(grade, treated), training),
  cph_splines = cph(Surv(time, event) ~ rcs(age, 4) * size + lsp(nodes, 3), training, x = TRUE, y = TRUE),
  cph_strata = cph(Surv(time, event) ~ rcs(age, 3) * strat(status) + strat(grade) + pol(nodes, 2),
                   training, x = TRUE, y = TRUE)
)

predict_risks <- function(fit, horizon) {
  if (!inherits(fit, "cph"))
    return(1 - as.vector(summary(suppressWarnings(survfit(fit, patients)), times = horizon)$surv))
  vapply(seq_len(nrow(patients)), function(row)
    1 - survest(fit, patients[row, ], times = horizon, se.fit = FALSE)$surv, 0)
}
risks <- list()
for (name in names(fits)) {
  fit <- fits[[name]]
  path <- file.path(directory, paste0(name, ".toml"))
  if (inherits(fit, "coxph")) {
    write_model_file(fit, path, time_unit = "years",
                     times = if (name %in% c("coxph_weights", "coxph_joint_strata")) horizons)
    for (horizon in horizons) risks[[paste0(name, "@", horizon)]] <- predict_risks(fit, horizon)
  } else {
    write_model_file(fit, path)
    rows <- if (name == "glm_dot") transform(patients, grade = factor(grade)) else patients
    risks[[name]] <- predict(fit, rows, type = if (inherits(fit, "lrm")) "fitted" else "response")
  }
}
write.csv(data.frame(risks, check.names = FALSE), file.path(directory, "risks.csv"), row.names = FALSE)

expect_refusal <- function(fit, pattern, ...) {
  force(fit)
  path <- tempfile()
  message <- tryCatch(write_model_file(fit, path, ...), error = conditionMessage)
  if (!grepl(pattern, message, fixed = TRUE) || file.exists(path)) stop(pattern, " / ", message)
}
expect_refusal(glm(event ~ age, binomial("probit"), training), "not a binary logistic")
expect_refusal(glm(age ~ nodes, data = training), "not a binary logistic")
expect_refusal(lrm(size ~ age, training), "not a binary logistic")
expect_refusal(survreg(Surv(time, event) ~ age, training), "not a binary logistic")
expect_refusal(glm(event ~ age + I(2 * age), binomial, training), "coefficients are NA")
expect_refusal(glm(event ~ age + offset(nodes / 9), binomial, training), "offset")
expect_refusal(glm(event ~ age, binomial, training, offset = nodes / 9), "offset")
expect_refusal(glm(event ~ bs(age, 4), binomial, training), "has no translation")
expect_refusal(glm(event ~ I(age - mean(age)), binomial, training), "mean(age) has no translation")
expect_refusal(glm(event ~ log(age, 2), binomial, training), "has no translation")
expect_refusal(glm(event ~ I(stage > "<=20"), binomial, training), "has no translation")
expect_refusal(glm(event ~ as.numeric(size), binomial, training), "is not a number")
expect_refusal(glm(event ~ poly(age, er, degree = 2), binomial, training), "do not reproduce")
expect_refusal(glm(training$event ~ training$age, binomial), "pass the data frame")
expect_refusal(coxph(Surv(time, event) ~ age, training), "time_unit")
expect_refusal(coxph(Surv(time, event) ~ age, training), "at most", time_unit = "years", times = 99)
expect_refusal(coxph(Surv(time, event) ~ pspline(age), training), "has no translation", time_unit = "years")
expect_refusal(coxph(Surv(time / 2, time, event) ~ age, training), "start times", time_unit = "years")
expect_refusal(cph(Surv(time, event) ~ age, training), "x = TRUE, y = TRUE", time_unit = "years")
expect_refusal(glm(event ~ as.integer(age), binomial, training), "has no translation")
edited <- transform(training, blank = c("", "x")[meno + 1])
expect_refusal(glm(event ~ age + blank, binomial, edited), "blank or NA")
stale_fit <- coxph(Surv(time, event) ~ age + nodes, edited)
edited$age <- edited$age / 10
expect_refusal(stale_fit, "have changed", time_unit = "years")
writeLines(unname(tools::md5sum(helper_path)), file.path(directory, "helper.md5"))
