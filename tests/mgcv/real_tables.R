# What R makes of real tables in the families that test_real_tables.py lists. It runs this on a
# folder of those tables. Each answer has a fit's linear predictors at the rows, with their errors.

suppressPackageStartupMessages({
  library(mgcv)
  library(lme4)
})
folder <- commandArgs(trailingOnly = TRUE)[1]
shown <- function(rows) unique(round(seq(1, nrow(rows), length.out = 60)))

linear <- function(fit, rows, k = 1, times = 1) {
  found <- predict(fit, rows[shown(rows), ], se.fit = TRUE)
  list(value = times * unname(as.matrix(found$fit)[, k]), se = abs(times) * unname(as.matrix(found$se.fit)[, k]))
}
reml <- function(formula, family, rows) gam(formula, family = family, data = rows, method = "REML", select = TRUE)
articles <- quote(fem + mar + kid5 + s(phd) + s(ment))

answers <- list(
  cbpp = function(rows) {
    rows[c("herd", "period")] <- lapply(rows[c("herd", "period")], factor)
    fit <- glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), rows, binomial)
    twin <- reml(cbind(incidence, size - incidence) ~ period + s(herd, bs = "re"), binomial(), rows)
    # lme4 gives no errors of its predictions, so they are those of the same model in mgcv.
    mean <- list(value = unname(predict(fit))[shown(rows)], se = linear(twin, rows)$se)
    list(mean = mean)
  },
  menarche = function(rows) {
    list(mean = linear(reml(cbind(Menarche, Total - Menarche) ~ s(Age), binomial(), rows), rows))
  },
  FoodExpenditure = function(rows) {
    fit <- reml(share ~ s(income, k = 5) + s(persons, k = 5), betar(), rows)
    list(mean = linear(fit, rows), dispersion = 1 / (1 + fit$family$getTheta(TRUE)))
  },
  CreditCard = function(rows) {
    fit <- reml(expenditure ~ s(age) + s(income) + owner + selfemp + s(months), tw(), rows)
    list(mean = linear(fit, rows), power = fit$family$getTheta(TRUE))
  },
  mcycle = function(rows) {
    fit <- reml(list(accel ~ s(times, k = 20), ~ s(times)), gaulss(b = 0), rows)
    list(mean = linear(fit, rows), log_dispersion = linear(fit, rows, 2, times = 2))
  },
  CPS1985 = function(rows) {
    terms <- quote(s(education) + s(age) + gender + union)
    fit <- reml(eval(bquote(list(wage ~ .(terms), ~ .(terms)))), gammals(link = list("identity", "identity")), rows)
    list(mean = linear(fit, rows), log_dispersion = linear(fit, rows, 2))
  },
  bioChemists = function(rows) {
    fit <- reml(eval(bquote(list(art ~ .(articles), ~ .(articles)))), ziplss(), rows)
    # mgcv has the complementary log-log of a count above 0. These are the log-odds of a 0.
    any <- linear(fit, rows, 2)
    rate <- exp(any$value)
    list(mean = linear(fit, rows), zero = list(value = -log(expm1(rate)), se = any$se * rate / -expm1(-rate)))
  },
  NMES1988 = function(rows) {
    formula <- visits ~ health + factor(pmin(chronic, 6)) + gender + insurance
    fit <- pscl::hurdle(formula, rows, dist = "negbin")
    part <- function(name, sign) {
      X <- model.matrix(formula, rows)[shown(rows), ]
      list(value = unname(drop(sign * X %*% coef(fit, name))), se = unname(sqrt(rowSums(X %*% vcov(fit, name) * X))))
    }
    list(mean = part("count", 1), zero = part("zero", -1), dispersion = unname(1 / fit$theta))
  },
  Boston = function(rows) {
    list(mean = linear(reml(medv ~ s(lstat) + s(rm), scat(), rows), rows))
  },
  stackloss = function(rows) {
    list(mean = linear(MASS::rlm(stack.loss ~ Air.Flow + Water.Temp, rows), rows))
  }
)

found <- lapply(setNames(nm = names(answers)), function(name) {
  rows <- read.csv(file.path(folder, paste0(name, ".csv")), stringsAsFactors = TRUE)
  c(list(rows = shown(rows) - 1), answers[[name]](rows))
})
versions <- sapply(c("mgcv", "lme4", "pscl", "MASS"), function(p) packageDescription(p)$Version)
found <- list(versions = as.list(versions), models = found)
jsonlite::write_json(found, file.path(folder, "answers.json"), auto_unbox = TRUE, digits = I(4))
