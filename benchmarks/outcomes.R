# mgcv's fit of one table, for outcomes.py: a spline for each number that has over ten values.
suppressPackageStartupMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
family <- arguments[2]
rows <- read.csv(file.path(folder, "rows.csv"), stringsAsFactors = TRUE)
columns <- setdiff(names(rows), c("y", "fold"))

for (fold in unique(rows$fold)) {
  train <- rows[rows$fold != fold, ]
  test <- rows[rows$fold == fold, ]
  is_curve <- sapply(train[columns], function(x) is.numeric(x) && length(unique(x)) > 10)
  formula <- reformulate(ifelse(is_curve, sprintf("s(%s)", columns), columns), "y")
  law <- switch(family, poisson = poisson(), negative_binomial = nb(), gamma = Gamma("log"), tweedie = tw())
  time <- system.time(fit <- gam(formula, law, train, method = "REML"))
  theta <- if (is.null(fit$family$getTheta)) 0 else fit$family$getTheta(TRUE)
  mean <- predict(fit, test, type = "response")
  found <- data.frame(mean, scale = fit$sig2, theta, seconds = time[[1]] + time[[2]])
  write.csv(found, file.path(folder, paste0(fold, ".csv")), row.names = FALSE)
}
