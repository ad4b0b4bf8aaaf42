// What the change in M would have been under other weights. Nothing here is sent anywhere.

const form = document.getElementById("weights");
const sliders = [...form.querySelectorAll("input[type=range]")];
const short = (value) => Number(value.toPrecision(3)).toString().replace("-", "−");
// Over all cases, so less than the metric's own change where some cases skip it.
const change = (slider) => slider.dataset.added / slider.dataset.weight;

function show() {
  const weights = sliders.map((slider) => (slider.dataset.moved ? slider.valueAsNumber : +slider.dataset.weight));
  const terms = sliders.map((slider, index) => weights[index] * change(slider));
  const total = terms.reduce((sum, term) => sum + term, 0);
  sliders.forEach((slider, index) => {
    const row = slider.closest(".slider");
    const flip = (terms[index] - total) / change(slider);
    // A weight on the other side of zero would reward what the metric is there to punish.
    const flips = Number.isFinite(flip) && flip * slider.dataset.weight > 0;
    const place = (flip - slider.min) / (slider.max - slider.min);
    row.querySelector("output").value = short(weights[index]);
    row.querySelector(".flip").textContent = flips ? `Sign flips at ${short(flip)}` : "Can’t flip the sign";
    row.querySelector(".notch").hidden = !flips || place > 1 || place < 0;
    row.style.setProperty("--place", place);
  });
  const rounded = Number(total.toFixed(3));
  const result = form.elements.total;
  result.value = `${rounded > 0 ? "+" : rounded < 0 ? "−" : ""}${Math.abs(rounded).toFixed(3)}`;
  result.className = rounded > 0 ? "good" : rounded < 0 ? "bad" : "";
}

function reset() {
  const total = sliders.reduce((sum, slider) => sum + slider.dataset.weight * change(slider), 0);
  for (const slider of sliders) {
    const weight = +slider.dataset.weight;
    const flip = 1 - total / (weight * change(slider)); // As a multiple of the weight.
    const end = weight * (flip > 2.5 && flip < 20 ? Math.ceil(flip * 1.2) : 3);
    [slider.min, slider.max] = [Math.min(0, end), Math.max(0, end)];
    slider.step = Math.abs(weight) / 100;
    slider.value = weight;
    delete slider.dataset.moved;
  }
  show();
}

form.addEventListener("input", (event) => {
  event.target.dataset.moved = "yes";
  show();
});
form.elements.again.addEventListener("click", reset);
reset();
form.hidden = false;
