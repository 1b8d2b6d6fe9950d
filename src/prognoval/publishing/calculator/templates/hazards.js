// Integrates the risk of the first cause from the hazards of all causes.

function toHazardRatio(model, index) {
  return Math.exp(Math.max(-model.largestIndex, Math.min(index, model.largestIndex)));
}

// Sums the event-free survival times the probability of the first cause. Each interval is the
// increment of the first cause's cumulative hazard, and the total increment of all causes.
function accumulateIncidence(intervals, productLimit) {
  let [survival, risk] = [1, 0];
  for (const [increment, total] of intervals) {
    // The total is a jump at an event time, or accrues at a constant hazard since the last time.
    const exitProbability = productLimit ? Math.min(total, 1) : -Math.expm1(-total);
    if (total > 0) risk += survival * exitProbability * (increment / total);
    survival *= 1 - exitProbability;
  }
  return Math.min(risk, 1);
}

function sumSteps({ baselines, product_limit }, { model, indices }) {
  const jumps = new Map();
  baselines.forEach((steps, cause) => {
    const ratio = toHazardRatio(model, indices[cause]);
    steps.forEach(([time, hazard], i) => {
      const jump = ratio * (hazard - (i ? steps[i - 1][1] : 0));
      const [increment, total] = jumps.get(time) ?? [0, 0];
      jumps.set(time, [cause ? increment : jump, total + jump]);
    });
  });
  const intervals = [...jumps].sort(([a], [b]) => a - b).map(([, interval]) => interval);
  return accumulateIncidence(intervals, product_limit);
}

// Returns the cumulative hazard of a baseline of rows at each of the ascending `mesh` times.
function evaluateRows({ times, cumulative_hazards, is_step_function }, mesh, model) {
  const tolerance = is_step_function ? model.timeTolerance : 0;
  let count = 0;
  return mesh.map((time) => {
    while (times[count] <= time * (1 + tolerance)) count++;
    const [start, hazard] = [times[count - 1] ?? 0, cumulative_hazards[count - 1] ?? 0];
    if (is_step_function || count === times.length) return hazard;
    return hazard + ((cumulative_hazards[count] - hazard) * (time - start)) / (times[count] - start);
  });
}

function evaluateBaselineTerm({ key, term, constant_hazard_until }, mesh, model, patient) {
  const hazards = mesh.map((time) => {
    let [value] = evaluateNode(term, withValue(patient, "t", Math.max(time, constant_hazard_until)));
    if (key === "baseline_survival") value = -Math.log(value);
    if (key === "baseline_risk") value = -Math.log1p(-value);
    if (constant_hazard_until) value *= Math.min(time / constant_hazard_until, 1);
    return time === 0 && !Number.isFinite(value) ? 0 : value;
  });
  const isValid = (hazard, i) =>
    Number.isFinite(hazard) &&
    hazard - (i ? hazards[i - 1] : 0) >= -model.hazardTolerance * (1 + Math.abs(hazard));
  return requireDefined(hazards, hazards.every(isValid));
}

// A smooth baseline's intervals are halved, so that they can be extrapolated in pairs.
function buildMesh({ horizon, fractions, breakpoints }, start) {
  const mesh = [
    ...(fractions ?? [0, 1]).map((fraction) => start + horizon * fraction),
    ...breakpoints.filter((time) => time > start && time < start + horizon),
  ].sort((a, b) => a - b);
  if (!fractions) return mesh;
  return mesh.flatMap((time, i) => (i ? [(mesh[i - 1] + time) / 2, time] : [time]));
}

function getStartTime({ time_scale, time_range: [first, last], horizon }, model, patient) {
  if (!time_scale) return 0;
  const start = patient.get(time_scale);
  if (start >= first && start + horizon <= (last ?? Infinity) * (1 + model.timeTolerance)) {
    return start;
  }
  const end = last === null ? "onwards" : `to ${last}`;
  throw new InputError(`The model gives risks only from ${time_scale} ${first} ${end}.`);
}

function integrateHazards(link, { model, equations, patient }) {
  const mesh = buildMesh(link, getStartTime(link, model, patient));
  const increments = link.baselines.map((baseline, cause) => {
    const evaluate = baseline.term ? evaluateBaselineTerm : evaluateRows;
    const hazards = evaluate(baseline, mesh, model, patient);
    requireDefined(hazards, link.time_scale || hazards[0] <= model.hazardTolerance || !baseline.term);
    return mesh.slice(1).map((end, i) => {
      const index = computeIndex(equations[cause], withValue(patient, "t", (mesh[i] + end) / 2));
      return toHazardRatio(model, index) * Math.max(hazards[i + 1] - hazards[i], 0);
    });
  });
  const intervals = increments[0].map((increment, i) => [
    increment,
    increments.reduce((total, cause) => total + cause[i], 0),
  ]);
  const fine = accumulateIncidence(intervals, link.product_limit);
  if (!link.fractions) return fine;
  const pairs = intervals.flatMap(([increment, total], i) =>
    i % 2 ? [[increment + intervals[i - 1][0], total + intervals[i - 1][1]]] : [],
  );
  return Math.max(0, Math.min((4 * fine - accumulateIncidence(pairs, false)) / 3, 1));
}
