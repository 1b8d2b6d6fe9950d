// Interprets a term's tree. NaN means undefined, and passes through every operation.

// It explains why a patient's risks cannot be computed.
class InputError extends Error {}

function requireDefined(value, isValid) {
  if (isValid) return value;
  throw new InputError("The model's equation is not defined for these values. Check each of them.");
}

const OPERATORS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "/": (a, b) => a / b,
  "^": (a, b) => (Math.abs(a) === 1 && !Number.isFinite(b) ? 1 : a ** b),
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

const FUNCTIONS = {
  coalesce: (...values) => values.find((value) => !Number.isNaN(value)) ?? NaN,
  if_else: (condition, a, b) => propagateNaN([condition], condition === 1 ? a : b),
  is_missing: (value) => Number(Number.isNaN(value)),
  round: roundHalfToEven,
};

function roundHalfToEven(x) {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

function propagateNaN(operands, value) {
  return operands.some(Number.isNaN) ? NaN : Number(value);
}

function evaluateSpline({ kind, knots }, x) {
  if (kind === "lsp") return [x, ...knots.map((knot) => Math.max(x - knot, 0))];
  const truncatedCube = (knot) => Math.max(x - knot, 0) ** 3;
  const [penultimateKnot, lastKnot] = knots.slice(-2);
  const lastKnotDifference = truncatedCube(lastKnot) - truncatedCube(penultimateKnot);
  const evaluateBasis = (knot) =>
    ((lastKnotDifference * (penultimateKnot - knot)) / (lastKnot - penultimateKnot) +
      truncatedCube(knot) -
      truncatedCube(penultimateKnot)) /
    (lastKnot - knots[0]) ** 2;
  return [x, ...knots.slice(0, -2).map(evaluateBasis)];
}

// `patient` maps each input's name to its number or level, or to NaN if it is missing.
function evaluateNode(tree, patient) {
  const evaluateScalar = (child) => evaluateNode(child, patient)[0];
  switch (tree.node) {
    case "Number":
      return [tree.value];
    case "Input":
      return [patient.get(tree.name)];
    case "InLevels": {
      const level = patient.get(tree.name);
      return [propagateNaN([level], tree.levels.includes(level))];
    }
    case "InNumbers": {
      const x = evaluateScalar(tree.operand);
      return [propagateNaN([x], tree.numbers.includes(x))];
    }
    case "Negative":
      return [-evaluateScalar(tree.operand)];
    case "Not":
      return [1 - evaluateScalar(tree.operand)];
    case "Logic": {
      const operands = tree.operands.map(evaluateScalar);
      const decisive = Number(tree.operator === "or");
      return [operands.includes(decisive) ? decisive : propagateNaN(operands, 1 - decisive)];
    }
    case "Call": {
      const apply = FUNCTIONS[tree.function] ?? Math[tree.function];
      return [apply(...tree.arguments.map(evaluateScalar))];
    }
    case "Comparison": {
      const operands = tree.operands.map(evaluateScalar);
      const isTrue = tree.relations.every((sign, i) =>
        OPERATORS[sign](operands[i], operands[i + 1]),
      );
      return [propagateNaN(operands, isTrue)];
    }
    case "Spline":
      return evaluateSpline(tree, evaluateScalar(tree.operand));
    case "Arithmetic": {
      if (tree.operator === "*") {
        const leftColumns = evaluateNode(tree.left, patient);
        const rightColumns = evaluateNode(tree.right, patient);
        return rightColumns.flatMap((right) => leftColumns.map((left) => left * right));
      }
      const operands = [evaluateScalar(tree.left), evaluateScalar(tree.right)];
      return [propagateNaN(operands, OPERATORS[tree.operator](...operands))];
    }
  }
  throw new Error(`Unknown node ${tree.node}`);
}

function withValue(patient, name, value) {
  return new Map(patient).set(name, value);
}

function computeIndex(equation, patient) {
  let index = equation.constant;
  for (const { tree, coefficients } of equation.terms) {
    evaluateNode(tree, patient).forEach((column, i) => (index += coefficients[i] * column));
  }
  return requireDefined(index, Number.isFinite(index));
}
