// Computes the predictions for one patient.

function lookUpRisk({ rows, interpolate }, total) {
  const rowIndex = rows.findLastIndex(([lowest]) => (lowest ?? -Infinity) <= total);
  if (rowIndex >= 0) {
    const [, highest, risk] = rows[rowIndex];
    if (total <= (highest ?? Infinity)) return risk;
    if (interpolate && rowIndex + 1 < rows.length) {
      const [nextTotal, , nextRisk] = rows[rowIndex + 1];
      return risk + ((total - highest) / (nextTotal - highest)) * (nextRisk - risk);
    }
  }
  throw new InputError(`The model lists no risk for a total of ${total} points.`);
}

function computeLogistic(x) {
  return 1 / (1 + Math.exp(-x));
}

// Sums the series 1/2 + density * (z + z^3 / 3 + z^5 / 15 + ...), whose terms share one sign.
function computeNormalProbability(z) {
  if (Math.abs(z) > 8) return Number(z > 0);
  let sum = 0;
  for (let [term, k] = [z, 3]; sum + term !== sum; k += 2) {
    [sum, term] = [sum + term, (term * z * z) / k];
  }
  return Math.max(0, Math.min(0.5 + (sum * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI), 1));
}

function computeFailureProbability({ distribution, scale, horizon }, { indices, patient }) {
  const [sigma] = evaluateNode(scale, patient);
  const z = (Math.log(horizon) - indices[0]) / requireDefined(sigma, sigma > 0 && sigma < Infinity);
  if (distribution === "log_logistic") return computeLogistic(z);
  return distribution === "log_normal" ? computeNormalProbability(z) : -Math.expm1(-Math.exp(z));
}

function computeMultinomialRisks(link, { indices }) {
  const largest = Math.max(0, ...indices);
  const weights = [0, ...indices].map((index) => Math.exp(index - largest));
  const total = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / total);
}

function computeOrdinalRisks({ intercepts }, { indices }) {
  const atLeast = [1, ...intercepts.map((a) => computeLogistic(a + indices[0])), 0];
  return atLeast.slice(1).map((higher, i) => atLeast[i] - higher);
}

// Each gives a risk, or a list of the risks of classes.
const LINKS = {
  points: (link, { indices }) => lookUpRisk(link, indices[0]),
  logistic: (link, { indices }) => computeLogistic(indices[0]),
  steps: sumSteps,
  integral: integrateHazards,
  accelerated_failure_time: computeFailureProbability,
  multinomial: computeMultinomialRisks,
  ordinal: computeOrdinalRisks,
  linear: () => [],
};

function findStratum(model, patient) {
  const strata = model.strata.filter(({ condition }) => evaluateNode(condition, patient)[0] === 1);
  if (strata.length === 1) return strata[0];
  const problem = strata.length ? "more than one equation" : "no equation";
  throw new InputError(`The model has ${problem} for this patient. Check each value.`);
}

function computeIndices(model, { equations, links: [link] }, patient) {
  const atStart =
    link?.name === "integral" ? withValue(patient, "t", getStartTime(link, model, patient)) : patient;
  const indices = equations.map((equation) => computeIndex(equation, atStart));
  // Points of 0.1 and 0.2 must tie with 0.3, and find its row in the table.
  const scale = 10 ** model.pointsDecimals;
  return model.kind === "points" ? indices.map((x) => Math.round(x * scale) / scale) : indices;
}

function predictOutcome(model, patient) {
  const stratum = findStratum(model, patient);
  const indices = computeIndices(model, stratum, patient);
  const computeRisks = (link) => {
    const risk = LINKS[link.name](link, { model, equations: stratum.equations, indices, patient });
    if (!stratum.recalibration) return risk;
    const [value] = evaluateNode(stratum.recalibration, withValue(patient, "risk", risk));
    return requireDefined(value, value >= 0 && value <= 1);
  };
  const findRiskGroup = ({ on, cuts, labels }) => {
    // Rounding in the sum must not drop a patient who is at a cut into the group below.
    const value = on === "risk" ? computeRisks(stratum.groupLink) : indices[0] + 1e-12;
    return labels[cuts.filter((cut) => cut <= value).length];
  };
  return {
    stratum: stratum.label,
    total: indices[0],
    risks: stratum.links.flatMap(computeRisks),
    group: model.groups && findRiskGroup(model.groups),
  };
}
