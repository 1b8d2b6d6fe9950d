"""The literature that the Methods section cites, and its numbering in order of first citation."""

from dataclasses import dataclass, field

REFERENCES = frozendict(
    aalen1978="Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous Markov "
    "chains based on censored observations. Scand J Stat 1978;5:141-50.",
    altman2000="Altman DG, Royston P. What do we mean by validating a prognostic model? Stat Med "
    "2000;19:453-73.",
    austin2019="Austin PC, Steyerberg EW. The Integrated Calibration Index (ICI) and related "
    "metrics for quantifying the calibration of logistic regression models. Stat Med "
    "2019;38:4051-65.",
    austin2020="Austin PC, Harrell FE, van Klaveren D. Graphical calibration curves and the "
    "integrated calibration index (ICI) for survival models. Stat Med 2020;39:2714-42.",
    blanche2013="Blanche P, Dartigues JF, Jacqmin-Gadda H. Estimating and comparing time-dependent "
    "areas under receiver operating characteristic curves for censored event times with competing "
    "risks. Stat Med 2013;32:5381-97.",
    bland1986="Bland JM, Altman DG. Statistical methods for assessing agreement between two "
    "methods of clinical measurement. Lancet 1986;327:307-10.",
    cleveland1979="Cleveland WS. Robust locally weighted regression and smoothing scatterplots. "
    "J Am Stat Assoc 1979;74:829-36.",
    cox1958="Cox DR. Two further applications of a model for binary regression. Biometrika "
    "1958;45:562-5.",
    cox1972="Cox DR. Regression models and life-tables. J R Stat Soc Series B 1972;34:187-220.",
    debray2015="Debray TPA, Vergouwe Y, Koffijberg H, Nieboer D, Steyerberg EW, Moons KGM. A new "
    "framework to enhance the interpretation of external validation studies of clinical prediction "
    "models. J Clin Epidemiol 2015;68:279-89.",
    delong1988="DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
    "correlated receiver operating characteristic curves: a nonparametric approach. Biometrics "
    "1988;44:837-45.",
    efron1993="Efron B, Tibshirani R. An introduction to the bootstrap. New York: Chapman and "
    "Hall; 1993.",
    efron1997="Efron B, Tibshirani R. Improvements on cross-validation: the .632+ bootstrap "
    "method. J Am Stat Assoc 1997;92:548-60.",
    egger1997="Egger M, Davey Smith G, Schneider M, Minder C. Bias in meta-analysis detected by a "
    "simple, graphical test. BMJ 1997;315:629-34.",
    fine1999="Fine JP, Gray RJ. A proportional hazards model for the subdistribution of a "
    "competing risk. J Am Stat Assoc 1999;94:496-509.",
    firth1993="Firth D. Bias reduction of maximum likelihood estimates. Biometrika 1993;80:27-38.",
    friedman2010="Friedman J, Hastie T, Tibshirani R. Regularization paths for generalized linear "
    "models via coordinate descent. J Stat Softw 2010;33(1):1-22.",
    geskus2011="Geskus RB. Cause-specific cumulative incidence estimation and the Fine and Gray "
    "model under both left truncation and right censoring. Biometrics 2011;67:39-49.",
    graf1999="Graf E, et al. Assessment and comparison of prognostic classification schemes for "
    "survival data. Stat Med 1999;18:2529-45.",
    gray1988="Gray RJ. A class of K-sample tests for comparing the cumulative incidence of a "
    "competing risk. Ann Stat 1988;16:1141-54.",
    hanley1982="Hanley JA, McNeil BJ. The meaning and use of the area under a receiver operating "
    "characteristic (ROC) curve. Radiology 1982;143:29-36.",
    harrell1996="Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in "
    "developing models, evaluating assumptions and adequacy, and measuring and reducing errors. "
    "Stat Med 1996;15:361-87.",
    harrell2015="Harrell FE. Regression modeling strategies. 2nd ed. Springer; 2015.",
    higgins2002="Higgins JPT, Thompson SG. Quantifying heterogeneity in a meta-analysis. Stat Med "
    "2002;21:1539-58.",
    houwelingen1990="van Houwelingen JC, le Cessie S. Predictive value of statistical models. Stat "
    "Med 1990;9:1303-25.",
    kaplan1958="Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am "
    "Stat Assoc 1958;53:457-81.",
    kattan2018="Kattan MW, Gerds TA. The index of prediction accuracy: an intuitive measure useful "
    "for evaluating risk prediction models. Diagn Progn Res 2018;2:7.",
    knapp2003="Knapp G, Hartung J. Improved tests for a random effects meta-regression with a "
    "single covariate. Stat Med 2003;22:2693-710.",
    liang1986="Liang KY, Zeger SL. Longitudinal data analysis using generalized linear models. "
    "Biometrika 1986;73:13-22.",
    lin1989="Lin LI. A concordance correlation coefficient to evaluate reproducibility. Biometrics "
    "1989;45:255-68.",
    linnet1993="Linnet K. Evaluation of regression procedures for methods comparison studies. Clin "
    "Chem 1993;39:424-32.",
    mcclish1989="McClish DK. Analyzing a portion of the ROC curve. Med Decis Making 1989;9:190-5.",
    mccullagh1980="McCullagh P. Regression models for ordinal data. J R Stat Soc Series B "
    "1980;42:109-42.",
    nagelkerke1991="Nagelkerke NJD. A note on a general definition of the coefficient of "
    "determination. Biometrika 1991;78:691-2.",
    ozenne2017="Ozenne B, Sørensen AL, Scheike T, Torp-Pedersen C, Gerds TA. riskRegression: "
    "predicting the risk of an event using Cox regression models. R Journal 2017;9(2):440-60.",
    passing1983="Passing H, Bablok W. A new biometrical procedure for testing the equality of "
    "measurements from two different analytical methods. J Clin Chem Clin Biochem 1983;21:709-20.",
    pencina2008="Pencina MJ, D'Agostino RB Sr, D'Agostino RB Jr, Vasan RS. Evaluating the added "
    "predictive ability of a new marker: from area under the ROC curve to reclassification and "
    "beyond. Stat Med 2008;27:157-72.",
    peters2006="Peters JL, Sutton AJ, Jones DR, Abrams KR, Rushton L. Comparison of two methods to "
    "detect publication bias in meta-analysis. JAMA 2006;295:676-80.",
    riley2011="Riley RD, Higgins JPT, Deeks JJ. Interpretation of random effects meta-analyses. "
    "BMJ 2011;342:d549.",
    riley2020="Riley RD, Ensor J, Snell KIE, Harrell FE, Martin GP, Reitsma JB, et al. Calculating "
    "the sample size required for developing a clinical prediction model. BMJ 2020;368:m441.",
    riley2021="Riley RD, Debray TPA, Collins GS, Archer L, Ensor J, van Smeden M, et al. Minimum "
    "sample size for external validation of a clinical prediction model with a binary outcome. "
    "Stat Med 2021;40:4230-51.",
    riley2023="Riley RD, Collins GS. Stability of clinical prediction models developed using "
    "statistical or machine learning methods. Biom J 2023;65:e2200302.",
    royston1994="Royston P, Altman DG. Regression using fractional polynomials of continuous "
    "covariates: parsimonious parametric modelling. Appl Stat 1994;43:429-67.",
    royston2004="Royston P, Sauerbrei W. A new measure of prognostic separation in survival data. "
    "Stat Med 2004;23:723-48.",
    royston2013="Royston P, Altman DG. External validation of a Cox prognostic model: principles "
    "and methods. BMC Med Res Methodol 2013;13:33.",
    rubin1987="Rubin DB. Multiple imputation for nonresponse in surveys. New York: Wiley; 1987.",
    sadatsafavi2023="Sadatsafavi M, Lee TY, Wynants L, Vickers AJ, Gustafson P. "
    "Value-of-information analysis for external validation of risk prediction models. Med Decis "
    "Making 2023;43:564-75.",
    stijnen2010="Stijnen T, Hamza TH, Ozdemir P. Random effects meta-analysis of event outcome in "
    "the framework of the generalized linear mixed model with applications in sparse data. Stat "
    "Med 2010;29:3046-67.",
    thompson2002="Thompson SG, Higgins JPT. How should meta-regression analyses be undertaken and "
    "interpreted? Stat Med 2002;21:1559-73.",
    uno2011="Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for evaluating "
    "overall adequacy of risk prediction procedures with censored survival data. Stat Med "
    "2011;30:1105-17.",
    vancalster2012="Van Calster B, Van Belle V, Vergouwe Y, Timmerman D, Van Huffel S, Steyerberg "
    "EW. Extending the c-statistic to nominal polytomous outcomes: the Polytomous Discrimination "
    "Index. Stat Med 2012;31:2610-26.",
    vancalster2012b="Van Calster B, Vergouwe Y, Looman CWN, Van Belle V, Timmerman D, Steyerberg "
    "EW. Assessing the discriminative ability of risk models for more than two outcome categories. "
    "Eur J Epidemiol 2012;27:761-70.",
    vancalster2016="Van Calster B, Nieboer D, Vergouwe Y, De Cock B, Pencina MJ, Steyerberg EW. A "
    "calibration hierarchy for risk models was defined: from utopia to empirical data. J Clin "
    "Epidemiol 2016;74:167-76.",
    vangeloven2022="van Geloven N, Giardiello D, Bonneville EF, Teece L, Ramspek CL, van Smeden M, "
    "et al. Validation of prediction models in the presence of competing risks: a guide through "
    "modern methods. BMJ 2022;377:e069249.",
    vanhoorde2014="Van Hoorde K, Vergouwe Y, Timmerman D, Van Huffel S, Steyerberg EW, Van Calster "
    "B. Assessing calibration of multinomial risk prediction models. Stat Med 2014;33:2585-96.",
    vergouwe2017="Vergouwe Y, Nieboer D, Oostenbrink R, Debray TPA, Murray GD, Kattan MW, et al. A "
    "closed testing procedure to select an appropriate method for updating prediction models. Stat "
    "Med 2017;36:4529-39.",
    vickers2006="Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating "
    "prediction models. Med Decis Making 2006;26:565-74.",
    viechtbauer2005="Viechtbauer W. Bias and efficiency of meta-analytic variance estimators in "
    "the random-effects model. J Educ Behav Stat 2005;30:261-93.",
    viechtbauer2007="Viechtbauer W. Confidence intervals for the amount of heterogeneity in "
    "meta-analysis. Stat Med 2007;26:37-52.",
    white2011="White IR, Royston P, Wood AM. Multiple imputation using chained equations: issues "
    "and guidance for practice. Stat Med 2011;30:377-99.",
    wilson1927="Wilson EB. Probable inference, the law of succession, and statistical inference. "
    "J Am Stat Assoc 1927;22:209-12.",
    wolbers2014="Wolbers M, Blanche P, Koller MT, Witteman JC, Gerds TA. Concordance for "
    "prognostic models with competing risks. Biostatistics 2014;15:526-39.",
)


@dataclass
class Bibliography:
    """The references that one document has cited so far."""

    numbers_by_entry: dict[str, int] = field(default_factory=dict)

    def cite(self, *keys: str) -> str:
        """Return a citation of the `REFERENCES` at `keys`, such as ` [2, 5]`, or no text."""
        numbers = self.numbers_by_entry
        cited = sorted({numbers.setdefault(REFERENCES[key], len(numbers) + 1) for key in keys})
        return f"\N{NO-BREAK SPACE}[{', '.join(map(str, cited))}]" if cited else ""
