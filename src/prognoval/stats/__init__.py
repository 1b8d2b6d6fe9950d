"""Statistical methods: count-weighted regression, imputation, meta-analysis and intervals."""
