# Writes the R fixtures of test_r_data.py. Needs the packages haven, tibble, data.table and bit64.
cohort <- data.frame(
  y = c(TRUE, FALSE, NA, TRUE),
  nodes = c(3L, NA, 0L, 12L),
  p = c(0.2, NaN, NA, 0.029),
  ward = c("Süd", NA, iconv("Crèche", "UTF-8", "latin1"), "A"),
  arm = factor(c("b", "a", NA, "b"), levels = c("b", "unused", "a")),
  grade = ordered(c("high", "low", "mid", NA), levels = c("low", "mid", "high")),
  entry = as.Date(c("2020-01-01", "1959-12-31", NA, "2024-02-29")),
  seen = as.POSIXct(c("2020-01-01 00:30:00", NA, NA, "2020-07-01 12:00:00"), tz = "Europe/Berlin"),
  stay = as.difftime(c(1.5, NA, 0, 10), units = "weeks"),
  row.names = c("P1", "P2", "P3", "P4")
)
cohort$countdown <- 4:1
cohort$code <- as.character(c(7L, NA, 100000L, 2L))
cohort$scaled <- scale(c(1, 2, 3, 4), center = 1, scale = 2)
cohort$outcome <- cbind(time = 1:4, status = c(1, 0, 1, 0))
cohort$visits <- list(1, 1:2, NULL, "a")
saveRDS(cohort, "types.rds")

labelled <- tibble::tibble(
  drug = haven::labelled(c(1, 2, 3, haven::tagged_na("a")), c(None = 1, Aspirin = 2, Warfarin = 3)),
  pain = haven::labelled_spss(c(1, 9, 98, 2), c(Refused = 9), na_values = 9, na_range = c(97, 99))
)
registry <- data.table::data.table(
  mrn = bit64::as.integer64(c("9007199254740993", NA, "2", "3")),
  day = data.table::as.IDate(c("2020-01-01", NA, "2020-01-03", "2020-01-04")),
  y = c(1, 0, 1, 0)
)
trial <- data.frame(y = c(0, 1))
threshold <- 0.2
helper <- function(x) x + 1
save(labelled, registry, trial, threshold, helper, file = "workspace.RData", compress = "xz")
saveRDS(list(train = trial, test = data.frame(y = 1)), "list.rds", compress = "bzip2", version = 2)
saveRDS(matrix(1:4, 2), "matrix.rds")
