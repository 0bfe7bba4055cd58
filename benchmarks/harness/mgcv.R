# An additive model: Rscript mgcv.R ROWS.csv TRAINING_ROWS FAMILY PREDICTION.csv
# The training rows come first, and the response is y.
library(mgcv, quietly = TRUE)

arguments <- setNames(commandArgs(trailingOnly = TRUE), c("rows", "n", "family", "prediction"))
rows <- read.csv(arguments[["rows"]], stringsAsFactors = TRUE)
in_training <- seq_len(nrow(rows)) <= as.integer(arguments[["n"]])
training <- rows[in_training, ]

distinct <- lengths(lapply(training[names(training) != "y"], unique))
inputs <- names(which(distinct > 1))
# Two rows or more for each coefficient, where the table allows.
basis_size <- min(max(nrow(training) %/% (2 * length(inputs)), 3), 10)

terms <- inputs
smooth <- distinct[inputs] > basis_size + 2
terms[smooth] <- sprintf("s(%s, bs = 'cs', k = %d)", inputs[smooth], basis_size)
grouping <- vapply(rows[inputs], nlevels, integer(1)) > 2
terms[grouping] <- sprintf("s(%s, bs = 're')", inputs[grouping])

family <- list(regression = gaussian(), labels = binomial(), counts = nb())[[arguments[["family"]]]]
timing <- system.time({
  model <- bam(reformulate(terms, "y"), family, training, drop.unused.levels = FALSE)
  predicted <- predict(model, rows[!in_training, ], type = "response", se.fit = TRUE)
})

prediction <- data.frame(
  mean = predicted$fit,
  sd = sqrt(model$sig2 + predicted$se.fit^2),
  size = if (arguments[["family"]] == "counts") model$family$getTheta(trans = TRUE) else NA,
  seconds = timing[["user.self"]] + timing[["sys.self"]]
)
write.csv(prediction, arguments[["prediction"]], row.names = FALSE)
