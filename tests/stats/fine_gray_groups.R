# Prints the expected values of test_fine_gray_groups.py.
i <- 1:200
x <- cbind(sin(i), (i %% 3 == 0) * 1)
# crr sets G to 0 after the last time of a group, so all the groups share their last time.
time <- pmin((i * 37) %% 41 + 1 + 5 * (x[, 1] < 0), 38)
status <- (i * 7 + i %/% 5) %% 3
fit <- cmprsk::crr(time, status, x, cengroup = i %% 4, gtol = 1e-12)
print(c(fit$coef, sqrt(diag(fit$var))), digits = 10)
