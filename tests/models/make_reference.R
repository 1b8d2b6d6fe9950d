# Writes the competing-risks model files and riskRegression's predictions from them.
# Run from the project's root: Rscript tests/models/make_reference.R
suppressMessages({ library(survival); library(prodlim); library(riskRegression) })

mgus <- read.csv("src/prognoval/datasets/mgus_late.csv")
mgus$male <- as.numeric(mgus$sex == "M")
horizons <- c(0.5, 24, 60.5, 120)
exact <- function(x) sprintf("%.17g", x)
steps <- function(key, times, values) c(
  paste0(key, " = ["), paste0("    [", times, ", ", exact(values), "],"), "]")
terms <- function(coefficients) {
  names(coefficients)[names(coefficients) == "male"] <- "sex == 'M'"
  paste0('"', names(coefficients), '" = ', exact(coefficients))
}
opening <- function(name, kind) c(
  "format = 1", sprintf('name = "%s"', name), sprintf('kind = "%s"', kind), 'time_unit = "months"')
sex <- c("", "[inputs.sex]", 'levels = ["F", "M"]')

csc <- CSC(list(Hist(time, event) ~ age + mspike, Hist(time, event) ~ age + male + hgb), mgus)
cause <- function(name, fit) {
  baseline <- predictCox(fit, centered = FALSE, type = "cumhazard")
  kept <- diff(c(0, baseline$cumhazard)) > 0 | baseline$times == max(baseline$times)
  c("", sprintf("[causes.%s]", name), "centring = 0", "step_function = true",
    steps("baseline_cumulative_hazard", baseline$times[kept], baseline$cumhazard[kept]),
    "", sprintf("[causes.%s.terms]", name), terms(coef(fit)))
}
writeLines(c(opening("MGUS cause-specific", "cause_specific"), 'cause = "progression"',
             cause("death", csc$models[[2]]), cause("progression", csc$models[[1]]), sex),
           "tests/models/files/cause_specific.toml")

fgr <- FGR(Hist(time, event) ~ age + male + mspike, mgus, cause = 1)
writeLines(c(opening("MGUS Fine-Gray", "fine_gray"), "centring = 0", "step_function = true",
             steps("baseline_cumulative_hazard", c(fgr$crrFit$uftime, max(mgus$time)),
                   cumsum(c(fgr$crrFit$bfitj, 0))),
             "", "[terms]", terms(fgr$crrFit$coef), sex),
           "tests/models/files/fine_gray.toml")

patients <- mgus[seq(1, nrow(mgus), by = 24), ]
risks <- cbind(predictRisk(csc, patients, horizons, cause = 1),
               predictRisk(fgr, patients, horizons, cause = 1))
colnames(risks) <- paste0(rep(c("cause_specific_", "fine_gray_"), each = 4), horizons)
write.csv(cbind(patients[c("age", "sex", "hgb", "mspike")], risks),
          "tests/models/files/competing_risks.csv", row.names = FALSE)
