"""A gene signature from ridge Cox regression, judged by repeated random splits.

A lung cancer signature was judged by 100 splits that train on 200 of 256 patients. This
does the same, with the same share, for the 240 lymphomas and 7,399 genes of Rosenwald and others
(2002). The data are `DLBCLpatients` and `DLBCLgenes` in R's ROC632 package. Save them as one table
with the time `t`, death `f`, and genes `g1`, `g2` and so on.

    python examples/gene_signature.py dlbcl.csv.gz [SPLITS]
"""

import sys

import prognoval as pv


def main(path, splits=100):
    result = pv.develop(
        path,
        time="t",
        event="f",
        predictors_like="g*",
        penalty="ridge",
        design="random",
        train_size=200 / 256,
        replicates=splits,
        measures=["harrell_c", "cox_slope"],
    )
    result.show()
    print(result.table("test_sets"))


if __name__ == "__main__":
    main(*sys.argv[1:])
