# Writes a logistic (glm, lrm) or Cox (coxph, cph) fit as a prognoval model file.
#
# time_unit: for a Cox model, "hours", "days", "weeks", "months" or "years".
# times:     the horizons to save. By default, the baseline is saved at every event time.
# data:      the data frame that was fitted, if the fit's call does not lead to it.
#
# The formula is translated to terms that span the same functions. Their coefficients are solved
# from predict(), so any contrasts or spline basis will do, and a fit that differs is refused.
write_model_file <- function(fit, file, name = sub("[.]toml$", "", basename(file)),
                             time_unit = NULL, times = NULL, data = NULL) {
  refuse <- function(...) stop("The fit cannot be exported: ", ..., call. = FALSE)
  format_number <- function(x) {
    short <- sprintf("%.15g", as.numeric(x))
    ifelse(as.numeric(short) == x, short, sprintf("%.17g", as.numeric(x)))
  }
  quote_text <- function(x) paste0('"', gsub('(["\\\\])', "\\\\\\1", enc2utf8(x)), '"')
  format_list <- function(items) paste0("[", paste(items, collapse = ", "), "]")
  format_code <- function(x) paste(trimws(deparse(x, 500, TRUE, "digits17")), collapse = " ")
  get_function <- function(x) if (is.call(x)) tail(as.character(x[[1]]), 1) else ""
  enclose <- function(text) if (text == make.names(text)) text else paste0("(", text, ")")
  is_text <- function(x) is.factor(x) || is.character(x)
  format_value <- function(x) if (is_text(x)) quote_text(as.character(x)) else format_number(x)

  if (isTRUE(fit$fail)) refuse("it did not converge.")
  is_cox <- inherits(fit, c("coxph", "cph")) && !inherits(fit, c("coxphms", "clogit"))
  is_logistic <- if (inherits(fit, "lrm")) fit$non.slopes == 1 else inherits(fit, "glm") &&
    grepl("binomial", fit$family$family) && fit$family$link == "logit"
  if (!is_cox && !is_logistic) refuse("it is not a binary logistic or a single-event Cox model.")
  if (!length(coef(fit))) refuse("it has no coefficients.")
  if (anyNA(coef(fit))) refuse("some coefficients are NA. Remove the redundant terms.")
  design <- terms(fit)
  if (length(c(attr(design, "offset"), fit$call$offset)) || any(fit$offset != 0) ||
      "offset" %in% all.names(formula(fit))) refuse("it has an offset.")
  if (is_cox && !identical(attr(fit$y, "type"), "right"))
    refuse("it needs Surv(time, event) without start times, fitted with x = TRUE, y = TRUE.")
  if (is_cox && !isTRUE(time_unit %in% c("hours", "days", "weeks", "months", "years")))
    refuse('pass the unit of follow-up, as in time_unit = "years".')
  if (!is_cox && length(c(time_unit, times))) refuse("time_unit and times are for Cox models.")
  scope <- environment(design)
  if (is_cox && !inherits(fit, c("cph", "coxph.penal")) && !length(attr(design, "specials")$tt)) {
    # survfit() rebuilds the design matrix from the call's data, which may have been edited since.
    rebuilt <- suppressWarnings(model.matrix(fit)) %*% coef(fit)
    if (length(rebuilt) != fit$n || diff(range(rebuilt - fit$linear.predictors)) > 1e-6)
      refuse("its data have changed since it was fitted. Fit it again.")
  }
  if (is.null(data)) data <- eval(fit$call$data, scope)
  if (!is.data.frame(data)) refuse("pass the data frame that was fitted as data.")
  data <- as.data.frame(data)
  if (!is.null(fit$call$subset)) data <- data[eval(fit$call$subset, data, scope), , drop = FALSE]
  inputs <- intersect(all.vars(delete.response(design)), names(data))
  if (!length(inputs)) refuse("no predictor is a column of data.")
  data <- na.omit(data[intersect(all.vars(design), names(data))])[inputs]
  values <- lapply(data, function(x) sort(unique(x)))
  discrete <- inputs[vapply(values, function(x) is_text(x) || all(x %in% 0:1), NA)]

  # Synthetic patients, drawn without R's random seed, come first. No real row is written.
  probe <- values
  for (j in seq_along(inputs)) {
    uniform <- (sin(seq_len(10000) * sqrt(j + 0.5)) * 43758.5453) %% 1
    probe[[j]] <- values[[j]][1 + floor(uniform * length(values[[j]]))]
  }
  probe <- rbind(data.frame(probe, check.names = FALSE), data)

  translate <- function(x) {
    if (is.name(x) && as.character(x) %in% inputs)
      return(if (is.logical(eval(x, data))) bquote((.(x) == 1)) else x)
    if (is.name(x) && is.numeric(value <- eval(x, scope)) && length(value) == 1)
      return(call("(", as.numeric(value)))
    if (is.atomic(x)) return(x)
    operator <- sub("^(I|as.numeric)$", "(", get_function(x))
    if (operator == "as.integer" && is.logical(eval(x[[2]], data, scope))) operator <- "("
    if (operator %in% c("==", "!=", "%in%") && is_text(eval(x[[2]], data, scope)) &&
        !length(all.vars(x[[3]]))) x[[3]] <- str2lang(format_code(as.character(eval(x[[3]]))))
    is_known <- operator %in% c("+", "-", "*", "/", "^", "<", "<=", ">", ">=", "==", "!=", "&", "|",
      "!", "%in%", "c", "pmin", "pmax", "ifelse") || length(x) == 2 &&
      operator %in% c("(", "log", "log2", "log10", "exp", "sqrt", "abs", "floor")
    has_text <- is.call(x) && any(vapply(as.list(x)[-1], is.character, NA))
    if (!is_known || has_text && !operator %in% c("==", "!=", "%in%", "c"))
      refuse(format_code(x), " has no translation. Compute it as a column of data, and refit.")
    x <- as.call(c(as.name(operator), lapply(unname(as.list(x)[-1]), translate)))
    if (operator == "%in%") call("(", x) else x
  }
  format_condition <- function(input, level) {
    mark <- if (grepl("'", level)) '"' else "'"
    paste(format_code(as.name(input)), "==",
          if (is_text(level)) paste0(mark, level, mark) else format_number(level))
  }
  # Each function below returns a list of design matrices on the probe, named by their terms.
  multiply <- function(left, right) {
    products <- c(left, right)
    for (a in names(left)) for (b in names(right))
      products[[paste(enclose(a), "*", enclose(b))]] <-
        do.call(cbind, lapply(asplit(right[[b]], 2), function(x) left[[a]] * as.vector(x)))
    products
  }
  strata <- character()
  expand <- function(x) {
    operator <- get_function(x)
    if (operator == "%ia%") return(multiply(expand(x[[2]]), expand(x[[3]])))
    if (operator %in% c("I", "asis", "scale")) return(expand(x[[2]]))
    if (operator %in% c("strata", "strat")) {
      columns <- vapply(as.list(x)[-1], function(y) if (is.name(y)) as.character(y) else "", "")
      if (!all(columns %in% inputs)) refuse(format_code(x), " must name only columns of data.")
      strata <<- union(strata, columns)
      discrete <<- union(discrete, columns)
      return(Reduce(multiply, lapply(as.list(x)[-1], expand)))
    }
    if (operator %in% c("factor", "as.factor", "ordered", "relevel", "C", "catg", "scored")) {
      if (is.name(x[[2]])) discrete <<- union(discrete, as.character(x[[2]]))
      return(expand(x[[2]]))
    }
    if (is.name(x) && (input <- as.character(x)) %in% discrete) {
      levels <- values[[input]][-1]
      labels <- vapply(seq_along(levels), function(i) format_condition(input, levels[i]), "")
      indicators <- lapply(seq_along(levels), function(i) cbind(probe[[input]] == levels[i]) + 0)
      return(setNames(indicators, labels))
    }
    is_basis <- operator %in% c("rcs", "ns", "lsp", "pol", "poly")
    operand <- translate(if (is_basis) x[[2]] else x)
    text <- format_code(operand)
    z <- eval(operand, probe, baseenv())
    if (!is.numeric(z) && !is.logical(z)) refuse(text, " is not a number. Convert it, and refit.")
    z <- as.numeric(z)
    if (!is_basis) return(setNames(list(cbind(z)), text))
    basis <- eval(x, data, scope)
    if (operator %in% c("pol", "poly")) {
      centre <- signif(median(z, na.rm = TRUE), 4)
      powers <- seq_len(ncol(basis))
      return(setNames(lapply(powers, function(power) cbind((z - centre)^power)),
                      paste0("(", enclose(text), " - ", format_number(centre), ")^", powers)))
    }
    knots <- fit$Design$parms[[intersect(all.vars(x), inputs)[1]]]
    if (is.null(knots))
      knots <- sort(unlist(attributes(basis)[c("parms", "knots", "Boundary.knots")]))
    k <- length(knots)
    if (operator == "ns" && k == 2) return(setNames(list(cbind(z)), text))
    columns <- pmax(outer(z, knots, "-"), 0)
    if (operator != "lsp") {
      weights <- (knots[k] - knots[1:(k - 2)]) / (knots[k] - knots[k - 1])
      columns <- (columns[, 1:(k - 2)]^3 - outer(columns[, k - 1]^3, weights) +
                    outer(columns[, k]^3, weights - 1)) / (knots[k] - knots[1])^2
    }
    setNames(list(cbind(z, columns)), paste0(sub("ns", "rcs", operator), "(", text, ", knots=",
                                             format_list(format_number(knots)), ")"))
  }
  variables <- attr(design, if (is.null(attr(design, "predvars"))) "variables" else "predvars")
  is_used <- attr(design, "factors") > 0
  blocks <- list()
  for (j in seq_len(ncol(is_used))) {
    block <- Reduce(multiply, lapply(as.list(variables)[-1][is_used[, j]], expand))
    blocks[names(block)] <- block
  }

  # A column that the formula removes, as in y ~ . - id, is needed only by predict().
  inputs <- intersect(inputs, all.vars(variables[c(TRUE, rowSums(is_used) > 0)]))
  discrete <- intersect(discrete, inputs)
  for (input in discrete) {
    levels <- tolower(trimws(values[[input]]))
    if (anyNA(levels) || any(levels %in% c("", "na", "n/a")))
      refuse(input, " has a level that is blank or NA. Name it, or make it missing, and refit.")
  }

  columns <- cbind(1, do.call(cbind, blocks))
  if (ncol(columns) > 500) refuse("it has more than 500 coefficients.")
  label_strata <- function(rows) do.call(paste, c(list(rep("", nrow(rows))), unname(rows[strata])))
  is_defined <- is.finite(rowSums(columns)) & label_strata(probe) %in% label_strata(data)
  probe <- probe[is_defined, , drop = FALSE]
  columns <- columns[is_defined, , drop = FALSE]
  stratum <- label_strata(probe)
  index <- as.vector(if (inherits(fit, "rms")) predict(fit, probe, type = "lp") else
    if (is_cox) predict(fit, probe, type = "lp", reference = "zero") else predict(fit, probe))
  beta <- if (all(is.finite(index))) lm.fit(columns, index, tol = 1e-11)$coefficients else NA
  beta[is.na(beta) | abs(beta) * apply(abs(columns), 2, max) < 1e-11] <- 0
  beta <- signif(beta, 14)
  if (!isTRUE(max(abs(columns %*% beta - index)) < 1e-9))
    refuse("its translated terms do not reproduce predict().")
  slopes <- split(beta[-1], rep(seq_along(blocks), vapply(blocks, ncol, 0)))
  slopes <- Filter(function(x) any(x != 0), setNames(slopes, names(blocks)))
  slopes <- lapply(lapply(slopes, format_number), function(x) if (length(x) > 1) format_list(x) else x)

  # Worked patients cover each stratum and each level, with risks from R.
  first_rows <- lapply(c(list(stratum), probe[discrete]), function(x) which(!duplicated(x)))
  worked_rows <- head(unique(c(1:3, unlist(first_rows))), 50)
  lines <- c("format = 2", paste("name =", quote_text(name)),
             paste("kind =", if (is_cox) '"cox"' else '"logistic"'))
  if (is_cox) {
    get_curve <- function(row) {
      # coxph labels strata by the rows present, and cph returns the curve of every stratum.
      is_cph <- inherits(fit, "cph")
      rows <- c(row, if (length(strata) && !is_cph) which(!duplicated(stratum)))
      curves <- suppressWarnings(survival::survfit(fit, probe[rows, , drop = FALSE], se.fit = FALSE))
      curve <- with(curves, data.frame(time, n.event, surv = as.vector(surv)))
      if (is.null(curves$strata)) return(curve)
      requested <- if (is_cph) as.integer(curves$requested.strata) else 1
      curve[rep(seq_along(curves$strata), curves$strata) == requested, ]
    }
    get_survival <- function(curve, time) c(1, curve$surv)[findInterval(time, curve$time) + 1]
    centre <- signif(median(index) - beta[1], 4)
    offsets <- index - beta[1] - centre
    references <- vapply(split(seq_along(index), stratum), function(i) i[which.min(abs(offsets[i]))], 0)
    curves <- lapply(references, get_curve)
    end <- min(vapply(curves, function(curve) max(curve$time), 0))
    if (!all(times > 0 & times <= end)) refuse("times must be positive, and at most ", end, ".")
    horizon <- if (length(times)) max(times) else signif(end / 2, 2)
    baselines <- Map(function(row, curve) {
      is_saved <- curve$time > 0 & (curve$n.event > 0 | curve$time == max(curve$time))
      if (!length(times) && any(curve$n.event[curve$time <= 0] > 0))
        refuse("it has events at time 0. Pass the horizons to save as times.")
      time <- if (length(times)) sort(unique(times)) else curve$time[is_saved]
      hazard <- -log(get_survival(curve, time)) * exp(-offsets[row])
      if (!any(hazard > 0)) refuse("a stratum has no event in the times to save.")
      conditions <- vapply(strata, function(input) format_condition(input, probe[row, input]), "")
      when <- quote_text(paste(conditions, collapse = " and "))
      c(if (length(strata)) c("", "[[strata]]", paste("when =", when)),
        "baseline_cumulative_hazard = [",
        paste0("  [", format_number(time), ", ", format_number(hazard + 0), "],"), "]")
    }, references, curves)
    lines <- c(lines, paste("time_unit =", quote_text(time_unit)),
               paste("centring =", format_number(centre)), if (!length(times)) "step_function = true",
               unlist(baselines))
    risks <- vapply(worked_rows, function(row) 1 - get_survival(get_curve(row), horizon), 0)
  } else {
    lines <- c(lines, paste("intercept =", format_number(beta[1])))
    risks <- plogis(index[worked_rows])
  }
  lines <- c(lines, "", "[terms]", paste(quote_text(names(slopes)), "=", slopes))
  for (input in inputs) {
    x <- values[[input]]
    lines <- c(lines, "", paste0("[inputs.", quote_text(input), "]"),
               if (input %in% discrete) paste("levels =", format_list(format_value(x))) else
                 paste("range =", format_list(format_number(range(pretty(x, 10))))))
  }
  for (i in seq_along(worked_rows)) {
    cells <- vapply(probe[worked_rows[i], inputs, drop = FALSE], format_value, "")
    lines <- c(lines, "", "[[patients]]",
               paste("inputs = {", paste(quote_text(inputs), "=", cells, collapse = ", "), "}"),
               if (is_cox) paste("horizon =", format_number(horizon)),
               sprintf("risk = %.12f", risks[i]), "tolerance = 1e-8")
  }
  writeLines(enc2utf8(lines), file, useBytes = TRUE)
  invisible(file)
}
