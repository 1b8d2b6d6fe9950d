for (const slider of document.querySelectorAll(".slider")) {
  const control = slider.querySelector("input");
  if (!control) continue;
  const stops = slider.querySelector("tbody").rows;
  const showStop = () => {
    const stop = stops[control.valueAsNumber];
    for (const cell of stop.cells) {
      for (const element of slider.querySelectorAll(`[data-field="${cell.dataset.key}"]`)) {
        element.textContent = cell.textContent;
      }
      const barSegment = slider.querySelector(`.bar .${cell.dataset.key}`);
      barSegment?.style.setProperty("--proportion", cell.dataset.proportion);
    }
    control.setAttribute("aria-valuetext", stop.cells[0].textContent);
  };
  control.addEventListener("input", showStop);
  control.hidden = false;
  showStop();
}
