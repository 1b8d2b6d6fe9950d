"""The clinical and statistical verdicts: a report's estimates judged against criteria."""
