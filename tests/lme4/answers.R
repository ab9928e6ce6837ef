# What lme4 makes of each table. write_answers.py runs this on a folder of the tables.

suppressPackageStartupMessages(library(lme4))
folder <- commandArgs(trailingOnly = TRUE)[1]
asked <- jsonlite::read_json(file.path(folder, "asked.json"))

# By glasskern's names for the terms.
deviations <- function(fit) {
  found <- subset(as.data.frame(VarCorr(fit)), !is.na(var1) & is.na(var2))
  names <- ifelse(found$var1 == "(Intercept)", found$grp, paste(found$grp, "&", found$var1))
  as.list(setNames(found$sdcor, names))
}

# The mean of a row whose groups are all new: the fixed effects' error, and the groups' spread.
new_errors <- function(fit) {
  X <- getME(fit, "X")
  spread <- sigma(fit)^2 * colSums((getME(fit, "Lambdat") %*% getME(fit, "Zt"))^2)
  sqrt(rowSums(X %*% as.matrix(vcov(fit)) * X) + spread)
}

answer <- function(name) {
  rows <- read.csv(file.path(folder, paste0(name, ".csv")))
  formula <- as.formula(asked[[name]]$formula)
  fit <- if (asked[[name]]$binary) glmer(formula, rows, binomial) else lmer(formula, rows)
  some <- round(seq(1, nrow(rows), length.out = 40))
  list(
    formula = asked[[name]]$formula,
    deviations = deviations(fit),
    noise = sigma(fit),
    fixed = I(unname(fixef(fit))),
    fixed_errors = I(unname(sqrt(diag(vcov(fit))))),
    rows = some - 1,
    linear = unname(predict(fit)[some]),
    new_errors = unname(new_errors(fit)[some])
  )
}

answers <- list(
  R = as.character(getRversion()),
  lme4 = packageDescription("lme4")$Version,
  models = sapply(names(asked), answer, simplify = FALSE)
)
jsonlite::write_json(answers, file.path(folder, "answers.json"), auto_unbox = TRUE, digits = I(5))
