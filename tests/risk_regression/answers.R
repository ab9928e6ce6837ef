# What survival, cmprsk and riskRegression make of each cohort, for cause 1. See write_answers.py.

suppressPackageStartupMessages({
  library(survival)
  library(riskRegression)
})
folder <- commandArgs(trailingOnly = TRUE)[1]
asked <- jsonlite::read_json(file.path(folder, "asked.json"), simplifyVector = TRUE)
estimate <- function(value, se) list(value = unname(value), se = unname(se))

# The errors are the infinitesimal jackknife's.
incidence <- function(rows, times) {
  rows$id <- seq_len(nrow(rows))
  fit <- survfit(Surv(entry, time, factor(cause, 0:2)) ~ 1, rows, weights = weight, id = id)
  found <- summary(fit, times = times, extend = TRUE)
  estimate(found$pstate[, 2], found$std.err[, 2])
}

# Vickers and others (2008): the incidence among the rows at or above the threshold.
net_benefit <- function(threshold, rows, time) {
  high <- rows$risk >= threshold
  if (!any(high)) return(0)
  if (max(rows$time[high]) < time) return(NA)
  found <- cmprsk::cuminc(rows$time[high], rows$cause[high])
  risk <- cmprsk::timepoints(found, time)$est["1 1", ]
  mean(high) * (risk - (1 - risk) * threshold / (1 - threshold))
}

answer <- function(name) {
  rows <- read.csv(file.path(folder, paste0(name, ".csv")))
  times <- asked$times[[name]]
  harrell <- concordance(Surv(entry, time, cause > 0) ~ risk, rows, weights = weight, reverse = TRUE)
  found <- list(
    incidence = incidence(rows, times),
    concordance = estimate(harrell$concordance, sqrt(harrell$var))
  )
  if (any(rows$entry > 0)) return(found)
  risks <- lapply(rows[c("risk", "other")], function(risk) cbind(risk, risk))
  scores <- Score(risks, Hist(time, cause) ~ 1, rows, times = times, cause = 1, cens.model = "km")
  auc <- scores$AUC$score[model == "risk"]
  brier <- scores$Brier$score[model == "risk"]
  auc_gain <- scores$AUC$contrasts[reference == "risk"]
  brier_gain <- scores$Brier$contrasts[reference == "risk"]
  c(found, list(
    auc = estimate(auc$AUC, auc$se),
    brier = estimate(brier$Brier, brier$se),
    auc_difference = estimate(-auc_gain$delta.AUC, auc_gain$se),
    brier_difference = estimate(-brier_gain$delta.Brier, brier_gain$se),
    net_benefit = sapply(asked$thresholds, net_benefit, rows, times[2])
  ))
}

packages <- c("survival", "cmprsk", "riskRegression")
answers <- list(
  versions = sapply(packages, function(p) format(packageVersion(p)), simplify = FALSE),
  cohorts = sapply(names(asked$times), answer, simplify = FALSE)
)
jsonlite::write_json(answers, asked$answers, auto_unbox = TRUE, digits = I(10), pretty = TRUE, na = "null")
