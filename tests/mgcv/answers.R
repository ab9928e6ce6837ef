# What mgcv makes of each table. write_answers.py runs this on a folder of the tables.
#
# select = TRUE lets mgcv shrink a curve's straight line too, as glasskern does. Each basis is large
# enough that the penalty, and not k, sets the smoothness. Standard errors are Bayesian and given
# the smoothing, as glasskern's are.

suppressPackageStartupMessages(library(mgcv))
folder <- commandArgs(trailingOnly = TRUE)[1]
asked <- jsonlite::read_json(file.path(folder, "asked.json"), simplifyVector = TRUE)

curves <- quote(s(wave, k = 20) + s(bend) + s(idle) + level)
reml <- function(formula, family, ...) {
  written <- substitute(
    gam(formula, family = family, data = rows, ..., method = "REML", select = TRUE)
  )
  do.call(substitute, list(written, list(curves = curves)))
}
calls <- list(
  gaussian = reml(y ~ curves, gaussian()),
  binomial = reml(y ~ curves, binomial()),
  poisson = reml(y ~ curves + offset(log(years)), poisson()),
  gamma = reml(y ~ curves, Gamma(link = "log")),
  negative_binomial = reml(y ~ curves + offset(log(years)), nb()),
  tweedie = reml(y ~ curves, Tweedie(p = 1.5, link = "log")),
  ordered = reml(I(y + 1) ~ curves, ocat(R = 4)),
  multinomial = reml(list(y ~ curves, ~curves), multinom(K = 2)),
  # By chance this table's bend looks jagged, and glasskern's prior has a rough part that follows
  # it. So mgcv is offered one too, a penalty on the first derivative, and its REML takes it.
  cox = reml(y ~ curves + s(I(bend), bs = "bs", m = c(1, 1), k = 64), cox.ph(), weights = event),
  location_scale = reml(list(y ~ curves, ~curves), gaulss(b = 0)),
  random_effect = reml(y ~ curves + s(group, bs = "re"), gaussian()),
  tensor_product = reml(y ~ curves + ti(wave, bend, k = 8), gaussian())
)

estimate <- function(value, se) list(value = unname(drop(value)), se = unname(drop(se)))

linear_predictor <- function(fit, new, k = 1) {
  found <- predict(fit, new, se.fit = TRUE)
  estimate(as.matrix(found$fit)[, k], as.matrix(found$se.fit)[, k])
}

term <- function(fit, new, label) {
  found <- predict(fit, new, type = "terms", se.fit = TRUE)
  estimate(found$fit[, label], found$se.fit[, label])
}

# By glasskern's names for the terms. A factor is not penalised, so it has its levels less one.
degrees_of_freedom <- function(fit) {
  own <- sapply(fit$smooth, function(s) sum(fit$edf[s$first.para:s$last.para]))
  terms <- sapply(fit$smooth, function(s) paste(all.vars(reformulate(s$term)), collapse = " & "))
  c(lapply(split(own, terms), sum), level = sum(fit$edf[startsWith(names(coef(fit)), "level")]))
}

one_predictor <- function(fit, new, dispersion = fit$sig2, ...) list(
  estimates = list(
    prediction = linear_predictor(fit, new), curve = term(fit, new, "s(wave)"), ...
  ),
  degrees_of_freedom = degrees_of_freedom(fit),
  dispersion = dispersion
)

# Each class's log-odds against the rest, as rows × classes, with errors by the delta method.
# A 90% interval of the class's probability is plogis(value ± 1.645 se).
class_logits <- function(probabilities, at, covariance) {
  logits <- function(at) qlogis(probabilities(at))
  slopes <- apply(diag(1e-5, length(at)), 1, function(h) (logits(at + h) - logits(at - h)) / 2e-5)
  value <- logits(at)
  estimate(value, matrix(sqrt(rowSums(slopes %*% covariance * slopes)), nrow(value)))
}

penalty <- function(fit, size = length(coef(fit))) {
  total <- matrix(0, size, size)
  for (s in fit$smooth) {
    own <- s$first.para:s$last.para
    total[own, own] <- Reduce(`+`, Map(`*`, s$S, fit$sp[s$first.sp:s$last.sp]))
  }
  total
}

# mgcv's covariance takes the thresholds as known, though a middle class's probability hangs on
# them. So the Hessian of mgcv's penalised likelihood is taken again, with the thresholds in it.
ordered_classes <- function(fit, rows, new) {
  own <- seq_along(coef(fit))
  cuts <- fit$family$getTheta(TRUE)
  at <- c(coef(fit), cuts[-1]) # mgcv fixes the first, and fits an intercept instead.
  probabilities <- function(at, X) {
    below <- plogis(outer(-drop(X %*% at[own]), c(cuts[1], at[-own]), `+`))
    cbind(below, 1) - cbind(0, below)
  }
  X <- predict(fit, rows, type = "lpmatrix")
  loss <- function(at) -sum(log(probabilities(at, X)[cbind(seq_len(nrow(X)), rows$y + 1)]))
  hessian <- optimHess(at, loss) + penalty(fit, length(at))
  covariance <- chol2inv(chol(hessian))
  X_new <- predict(fit, new, type = "lpmatrix")
  stopifnot(max(abs(probabilities(at, X_new) - predict(fit, new, type = "response"))) < 1e-8)
  # Against a sum of terms whose mean over the training rows is 0.
  to_thresholds <- cbind(-rbind(colMeans(X))[rep(1, length(cuts)), ], diag(length(cuts))[, -1])
  list(
    estimates = list(
      classes = class_logits(function(at) probabilities(at, X_new), at, covariance),
      curve = term(fit, new, "s(wave)"),
      thresholds = estimate(
        cuts - mean(predict(fit)), sqrt(rowSums(to_thresholds %*% covariance * to_thresholds))
      )
    ),
    degrees_of_freedom = degrees_of_freedom(fit)
  )
}

unordered_classes <- function(fit, new) {
  X <- predict(fit, new, type = "lpmatrix")
  probabilities <- function(at) {
    odds <- cbind(1, exp(sapply(attr(X, "lpi"), function(own) X[, own] %*% at[own])))
    odds / rowSums(odds)
  }
  stopifnot(max(abs(probabilities(coef(fit)) - predict(fit, new, type = "response"))) < 1e-8)
  list(estimates = list(classes = class_logits(probabilities, coef(fit), fit$Vp)))
}

# The log hazard against its mean over the training rows, and the log cumulative hazard.
hazards <- function(fit, rows, new) {
  centre <- colMeans(predict(fit, rows, type = "lpmatrix"))
  X <- sweep(predict(fit, cbind(new, y = 1), type = "lpmatrix"), 2, centre)
  at_times <- merge(new, data.frame(y = asked$times))
  found <- lapply(predict(fit, at_times, type = "response", se.fit = TRUE), matrix, nrow(new))
  list(
    estimates = list(
      prediction = estimate(X %*% coef(fit), sqrt(rowSums(X %*% fit$Vp * X))),
      curve = term(fit, cbind(new, y = 1), "s(wave)"),
      survival = estimate(log(-log(found$fit)), -found$se.fit / (found$fit * log(found$fit)))
    ),
    degrees_of_freedom = degrees_of_freedom(fit)
  )
}

# The mean of a group that training never saw. Its error is mostly the spread between groups.
new_group <- function(fit, new) {
  found <- predict(fit, new, exclude = "s(group)", se.fit = TRUE)
  variance <- fit$sig2 / tail(diag(penalty(fit)), 1)
  estimate(found$fit, sqrt(found$se.fit^2 + variance))
}

# glasskern estimates a Poisson dispersion too, and keeps it at 1 or more.
pearson <- function(fit) max(1, sum(residuals(fit, "pearson")^2) / fit$df.residual)

answer <- function(name) {
  read <- function(part) {
    read.csv(file.path(folder, paste0(name, "-", part, ".csv")), stringsAsFactors = TRUE)
  }
  rows <- read("rows")
  new <- read("new")
  fit <- eval(calls[[name]])
  stopifnot(fit$outer.info$conv == "full convergence")
  found <- switch(name,
    binomial = one_predictor(fit, new, dispersion = NULL),
    poisson = one_predictor(fit, new, dispersion = pearson(fit)),
    # Where sig2 is Pearson's estimate, this is the likelihood's, as glasskern's is.
    gamma = ,
    tweedie = one_predictor(fit, new, dispersion = fit$reml.scale),
    negative_binomial = one_predictor(fit, new, dispersion = 1 / fit$family$getTheta(TRUE)),
    ordered = ordered_classes(fit, rows, new),
    multinomial = unordered_classes(fit, new),
    cox = hazards(fit, rows, new),
    location_scale = list(estimates = list(
      prediction = linear_predictor(fit, new), log_deviation = linear_predictor(fit, new, 2)
    )),
    random_effect = one_predictor(fit, new, new_group = new_group(fit, new)),
    tensor_product = one_predictor(fit, new, pair = term(fit, new, "ti(wave,bend)")),
    one_predictor(fit, new)
  )
  call <- gsub(" +", " ", deparse1(calls[[name]]))
  c(list(call = call), Filter(length, found))
}

answers <- list(
  R = as.character(getRversion()),
  mgcv = packageDescription("mgcv")$Version,
  models = sapply(asked$models, answer, simplify = FALSE)
)
jsonlite::write_json(answers, file.path(folder, "answers.json"), auto_unbox = TRUE, digits = I(5))
