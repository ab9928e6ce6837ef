# What R makes of two risk scores on a real table. write_answers.py runs this on a folder with it.

suppressPackageStartupMessages(library(pROC))
folder <- commandArgs(trailingOnly = TRUE)[1]
rows <- read.csv(file.path(folder, "rows.csv"))
ours <- roc(rows$y, rows$ours, direction = "<", quiet = TRUE)
theirs <- roc(rows$y, rows$theirs, direction = "<", quiet = TRUE)

# A coefficient, and its standard error by the sandwich.
robust <- function(fit, k) {
  unname(c(coef(fit)[k], sqrt(sandwich::sandwich(fit)[k, k] * nrow(rows) / (nrow(rows) - 1))))
}
linear <- qlogis(rows$ours)
knots <- quantile(linear, c(0.05, 0.35, 0.65, 0.95), type = 1)
smooth <- glm(y ~ splines::ns(linear, knots = knots[2:3], Boundary.knots = knots[c(1, 4)]), binomial, rows)
points <- quantile(linear, c(0.01, 0.21, 0.51, 0.99), type = 1, names = FALSE)

jsonlite::write_json(list(
  auc = as.numeric(ci.auc(ours, method = "delong")),
  difference = as.numeric(roc.test(ours, theirs, method = "delong", paired = TRUE)$conf.int),
  slope = robust(glm(y ~ linear, binomial, rows), 2),
  intercept = robust(glm(y ~ offset(linear), binomial, rows), 1),
  curve = unname(predict(smooth, data.frame(linear = points), type = "response"))
), file.path(folder, "answers.json"), digits = 10)
