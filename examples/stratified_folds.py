"""Stratified 4-fold cross-validation, with the whole selection repeated in each fold.

This is how the risk calculator of the Prostate Cancer Prevention Trial was validated in 5,519 men.
The men here are simulated.

    python examples/stratified_folds.py
"""

import numpy as np

import prognoval as pv


def men(count, rng):
    log_psa = rng.normal(0.3, 0.75, count)
    family, abnormal_exam, earlier_biopsy = rng.random((3, count)) < [[0.17], [0.1], [0.14]]
    index = -1.7 + 0.85 * log_psa + 0.3 * family + 0.9 * abnormal_exam - 0.45 * earlier_biopsy
    return {
        "cancer": index + rng.logistic(size=count) > 0,
        "psa": np.exp(log_psa),
        "family_history": family,
        "abnormal_exam": abnormal_exam,
        "earlier_biopsy": earlier_biopsy,
        "age": rng.normal(69, 5, count),
        "psa_velocity": 0.05 * log_psa + rng.normal(0, 0.1, count),
    }


def main():
    result = pv.develop(
        men(5519, np.random.default_rng(1)),
        outcome="cancer",
        predictors=[
            "log(psa) + family_history + abnormal_exam + earlier_biopsy",
            "age + psa_velocity",
        ],
        select="subsets",
        criterion="bic",
        design="kfold",
        folds=4,
        replicates=1,
    )
    result.show()
    print(result.table("selection"), result.table("test_sets"), sep="\n")


if __name__ == "__main__":
    main()
