# Fits each series of trials.csv as TMB's documentation does, and writes fits.csv.
library(TMB)
if (!file.exists(dynlib("learning"))) compile("learning.cpp", "-O2")
dyn.load(dynlib("learning"))

fit <- function(trials) {
  data <- list(log_rt = log(trials$rt), correct = trials$correct)
  start <- list(
    log_drift = log(0.03), log_rt_variance = log(var(data$log_rt)),
    b0 = mean(data$log_rt), b1 = 0, c0 = 0, x = numeric(nrow(trials))
  )
  objective <- MakeADFun(data, start, random = "x", DLL = "learning", silent = TRUE)
  optimum <- nlminb(objective$par, objective$fn, objective$gr)
  sdreport(objective)
  optimum$par
}

all <- read.csv("trials.csv")
invisible(fit(all[1:50, ]))
rows <- lapply(split(all, all$series), function(trials) {
  runs <- if (nrow(trials) < 1000) 5 else 1
  times <- numeric(runs)
  for (run in seq_len(runs)) times[run] <- system.time(par <- fit(trials))[["elapsed"]]
  data.frame(
    seconds = median(times), drift = exp(par[[1]]), rt_variance = exp(par[[2]]),
    b0 = par[[3]], b1 = par[[4]], c0 = par[[5]]
  )
})
write.csv(do.call(rbind, rows), "fits.csv", row.names = FALSE)
