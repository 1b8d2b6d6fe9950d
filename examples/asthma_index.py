"""The asthma index's procedure, on simulated patients whose true risks are known.

Fischl and others chose from 14 candidates by stepwise selection in 160 patients with 40 relapses,
and then split each variable at its best cutpoint (Altman and Royston 2000, section 5.2).

    python examples/asthma_index.py [COHORTS]
"""

import sys

import numpy as np

import prognoval as pv

EFFECTS = np.array([0.4, 0.3, 0.3, 0.2] + [0] * 10)


def patients(count, rng):
    """A quarter relapse. Four of the 14 signs matter a little, and the rest not at all."""
    signs = rng.standard_normal((count, EFFECTS.size))
    liability = signs @ EFFECTS + rng.logistic(size=count)
    columns = {f"sign{number}": values for number, values in enumerate(signs.T, 1)}
    return columns | {"relapse": liability > np.quantile(liability, 0.75)}


def separations(cohort, new_patients):
    result = pv.develop(
        cohort,
        outcome="relapse",
        predictors_like="sign*",
        select="backward",
        cutpoints="all",
        cut_last=True,
        measures="psep",
    )
    true = pv.validate(new_patients, outcome="relapse", model=result.model, measures="psep")
    return result.get("psep", stage="apparent"), result["psep"], true["psep"]


def main(cohorts=10):
    rng = np.random.default_rng(1)
    new_patients, rows = patients(50_000, rng), []
    print("PSEP      Apparent  Corrected (95% interval)  True")
    for number in range(1, cohorts + 1):
        apparent, corrected, true = separations(patients(160, rng), new_patients)
        rows.append([apparent.estimate, corrected.estimate, true.estimate])
        shown = f"{corrected.estimate:5.2f} ({corrected.lower:5.2f} to {corrected.upper:.2f})"
        print(f"Cohort {number:<3}{apparent.estimate:8.2f}  {shown:24}{true.estimate:6.2f}")
    apparent, corrected, true = np.mean(rows, axis=0)
    print(f"Mean      {apparent:8.2f}  {corrected:5.2f}{true:25.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
