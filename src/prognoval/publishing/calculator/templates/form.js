// Reads the form and shows the answer. Text is only ever set as text.

const RARE_RISK = 0.02;
const MILLISECONDS_PER_DAY = 86_400_000;
const getElement = (id) => document.getElementById(id);
const model = JSON.parse(getElement("model").textContent);
const fields = model.inputs.map((input, i) => ({
  ...input,
  control: getElement(`input-${i}`),
  problem: getElement(`problem-${i}`),
  visited: false,
}));

function readNumber(rawValue, { range: [lowest, highest], integer }) {
  const text = rawValue.normalize("NFKC").trim().replace("\u2212", "-");
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(text) || text.length > 40) {
    const example = integer ? "a whole number, such as 12" : "a number, such as 12.5 or 12,5";
    throw new InputError(`Enter ${example}, without its unit.`);
  }
  const isInRange = (x) => x >= (lowest ?? -Infinity) && x <= (highest ?? Infinity);
  const [decimal, thousands] = [text.replace(",", "."), text.replace(/[.,]/, "")];
  if (/^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text) && isInRange(Number(thousands))) {
    if (integer) throw new InputError(`If this means ${thousands}, enter it with no separator.`);
    // The suggested decimal must not have three places, or it would be ambiguous again.
    const unambiguous = decimal.endsWith("0") ? Number(decimal) : `${decimal}0`;
    throw new InputError(`This could mean ${thousands} or ${unambiguous}. Enter one of those.`);
  }
  if (!isInRange(Number(decimal))) {
    const limit = decimal < (lowest ?? -Infinity) ? `below ${lowest}` : `above ${highest}`;
    throw new InputError(`The model is not for values ${limit}. Check the value and its unit.`);
  }
  if (integer && !Number.isInteger(Number(decimal))) throw new InputError("Enter a whole number.");
  return Number(decimal);
}

// Converts an ISO date to calendar years, in which 2020.5 is the middle of 2020.
function readDate(text, { range: [lowest, highest] }) {
  const year = text.slice(0, -6);
  const start = Date.parse(`${year}-01-01`);
  const duration = Date.parse(`${year}-12-31`) + MILLISECONDS_PER_DAY - start;
  const years = Number(year) + (Date.parse(text) - start) / duration;
  if (!(years >= (lowest ?? -Infinity) && years <= (highest ?? Infinity))) {
    throw new InputError("The model is not for this date. Check the year.");
  }
  return years;
}

// Returns the field's value, or undefined. An error is shown only after the field has been visited.
function readField(field) {
  const rawValue = field.control.value;
  let [value, problem] = [undefined, ""];
  try {
    const parse = field.date ? readDate : readNumber;
    if (rawValue.trim()) {
      value = field.levels.length ? field.levels[Number(rawValue)] : parse(rawValue, field);
    } else if (field.optional && !field.control.validity.badInput) {
      value = NaN;
    } else {
      throw new InputError("This is needed.");
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    problem = field.visited ? error.message : "";
  }
  field.problem.textContent = problem;
  field.control.setAttribute("aria-invalid", String(Boolean(problem)));
  return value;
}

function formatFrequency(risk, denominator) {
  const count = Math.round(risk * denominator);
  const denominatorText = denominator.toLocaleString("en");
  if (count === 0) return `Fewer than 1 of ${denominatorText}`;
  if (count === denominator) return `More than ${denominator - 1} of ${denominatorText}`;
  return `${count} of ${denominatorText}`;
}

function formatPercent(risk) {
  if (risk < 0.0001) return "below 0.01%";
  return risk > 0.999 ? "above 99.9%" : `${(100 * risk).toFixed(risk < 0.01 ? 2 : 1)}%`;
}

function drawIcons(svg, risk, denominator) {
  const [columnCount, count] = [denominator === 100 ? 20 : 50, Math.round(risk * denominator)];
  const getDotPath = (i) =>
    `M${(i % columnCount) + 0.14} ${Math.floor(i / columnCount) + 0.5}` +
    "a.36 .36 0 1 0 .72 0a.36 .36 0 1 0-.72 0";
  const dots = Array.from({ length: denominator }, (_, i) => getDotPath(i));
  svg.setAttribute("viewBox", `0 0 ${columnCount} ${denominator / columnCount}`);
  svg.setAttribute("aria-label", `${count} of ${denominator} dots are filled`);
  svg.querySelector(".with").setAttribute("d", dots.slice(0, count).join(""));
  svg.querySelector(".without").setAttribute("d", dots.slice(count).join(""));
}

function showResult({ stratum, total, risks, group }) {
  // Frequencies can be compared only if they are out of the same number.
  const denominator = risks.some((risk) => risk < RARE_RISK) ? 1000 : 100;
  const announcements = [];
  if (stratum) getElement("stratum").textContent = stratum;
  if (model.outcomeType === "continuous") {
    const textContent = Number(total.toPrecision(4));
    Object.assign(getElement("prediction"), { value: total, textContent });
    announcements.push(getElement("prediction").parentElement.textContent);
  }
  if (model.kind === "points") {
    getElement("total").textContent = getElement("total").value = total;
    announcements.push(`Total points: ${total}.`);
  }
  risks.forEach((risk, i) => {
    const riskElement = getElement(`risk-${i}`);
    riskElement.querySelector(".frequency").textContent = formatFrequency(risk, denominator);
    const dataElement = riskElement.querySelector("data");
    Object.assign(dataElement, { value: risk, textContent: formatPercent(risk) });
    drawIcons(riskElement.querySelector("svg"), risk, denominator);
    announcements.push(riskElement.querySelector("p").textContent);
  });
  if (group) {
    getElement("group").textContent = group;
    announcements.push(`Risk group: ${group}.`);
  }
  getElement("status").textContent = announcements.join(" ");
  getElement("status").className = "screen-reader-only";
  getElement("answer").hidden = false;
}

// Returns the fields that have no usable value.
function updateResult() {
  // Hide the previous result first, so that an exception cannot leave it on display.
  getElement("answer").hidden = true;
  getElement("status").className = "";
  const patient = new Map(fields.map((field) => [field.name, readField(field)]));
  const incompleteFields = fields.filter((field) => patient.get(field.name) === undefined);
  try {
    if (incompleteFields.length) {
      const names = incompleteFields
        .slice(0, 6)
        .map((field) => field.control.labels[0].textContent);
      const suffix = incompleteFields.length > names.length ? " and more" : "";
      throw new InputError(`No result yet. Enter or correct: ${names.join(", ")}${suffix}.`);
    }
    showResult(predictOutcome(model, patient));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    getElement("status").textContent = error.message;
  }
  return incompleteFields;
}

for (const field of fields) {
  field.control.addEventListener("input", updateResult);
  field.control.addEventListener("change", () => {
    field.visited = true;
    updateResult();
  });
}
// Pressing a button would blur the field, whose error message then moves the button from under the
// pointer before the click completes. So the focus stays until the click has been handled.
for (const button of document.querySelectorAll("#patient button")) {
  button.addEventListener("mousedown", (event) => event.preventDefault());
}
getElement("patient").addEventListener("submit", (event) => {
  event.preventDefault();
  fields.forEach((field) => (field.visited = true));
  (updateResult()[0]?.control ?? getElement("result")).focus();
});
getElement("clear").addEventListener("click", () => {
  getElement("patient").reset();
  fields[0].control.focus();
  fields.forEach((field) => (field.visited = false));
  updateResult();
});
// A browser may restore the form's values after the script has run.
addEventListener("pageshow", updateResult);
updateResult();
