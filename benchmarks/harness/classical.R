# Usage: Rscript classical.R KIND TABLE.csv DENSITIES.csv COEFFICIENTS.csv
# TABLE has the columns y, event, weight and fold, and then numeric inputs. Writes each peer's
# cross-validated log densities, and the coefficients of the peer with gpwidget's link on all rows.
arguments <- commandArgs(trailingOnly = TRUE)
kind <- arguments[1]
rows <- read.csv(arguments[2])
inputs <- names(rows)[-(1:4)]
build_formula <- function(left, extra = "") {
  as.formula(paste(left, "~", paste(inputs, collapse = "+"), extra))
}
fit_times <- function(train, dist) {
  survival::survreg(build_formula("survival::Surv(y, event)"), train, dist = dist)
}
fit_ranks <- function(train, method) {
  MASS::polr(build_formula("factor(y)"), train, method = method, Hess = TRUE)
}

score_times <- function(train, test, dist) {
  model <- fit_times(train, dist)
  location <- predict(model, test, type = "lp")
  density <- survival::dsurvreg(test$y, location, model$scale, dist)
  log(ifelse(test$event == 1, density, 1 - survival::psurvreg(test$y, location, model$scale, dist)))
}
score_ranks <- function(train, test, method) {
  probabilities <- predict(fit_ranks(train, method), test, type = "probs")
  log(probabilities[cbind(seq_len(nrow(test)), match(test$y, colnames(probabilities)))])
}
score_counts <- function(train, test, zero_part) {
  model <- pscl::zeroinfl(build_formula("y", zero_part), train, dist = "negbin")
  zero <- predict(model, test, type = "zero")
  counts <- dnbinom(test$y, model$theta, mu = predict(model, test, type = "count"))
  log(zero * (test$y == 0) + (1 - zero) * counts)
}
cross_validate <- function(score_rows, option) {
  folds <- split(rows, rows$fold)
  scores <- lapply(folds, function(test) score_rows(rows[rows$fold != test$fold[1], ], test, option))
  unsplit(scores, rows$fold)
}

densities <- switch(kind,
  times = sapply(c(weibull = "weibull", lognormal = "lognormal"), cross_validate, score_rows = score_times),
  ranks = sapply(c(logistic = "logistic", probit = "probit"), cross_validate, score_rows = score_ranks),
  counts = sapply(c(constant_zeros = "| 1", regressed_zeros = ""), cross_validate, score_rows = score_counts)
)
if (!is.null(densities)) write.csv(densities, arguments[3], row.names = FALSE)
model <- switch(kind,
  times = fit_times(rows, "lognormal"),
  ranks = fit_ranks(rows, "probit"),
  weighted = lm(build_formula("y"), rows, weights = weight)
)
if (!is.null(model)) {
  estimates <- data.frame(fit = coef(model)[inputs], se = sqrt(diag(vcov(model)))[inputs])
  write.csv(estimates, arguments[4], row.names = FALSE)
}
