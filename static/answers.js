// Keys for the table of answers. They act on the case that has the focus.

function goTo(key, row) {
  const target = key === "g" ? row.querySelector(".side:last-child .grades button") : row.querySelector(`[data-case-key="${CSS.escape(key)}"]`);
  if (target?.matches("summary")) {
    target.parentElement.open = true;
    const field = target.parentElement.querySelector("textarea");
    field.focus();
    field.select();
  } else if (target?.matches("[data-case-key]")) target.click();
  else target?.focus();
  return target;
}

document.addEventListener("keydown", (event) => {
  const row = event.target.closest(".case");
  if (row && event.target.matches("textarea") && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  if (row && event.key === "Escape") row.querySelector("[data-item]").focus();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, textarea, select")) return;
  if (row && goTo(event.key, row)) event.preventDefault();
  const turn = { n: "next", p: "prev" }[event.key];
  if (turn) document.querySelector(`#answers a[rel=${turn}]`)?.click();
});

// After a correction, reading goes on from the same case. Until the page has loaded, the browser would undo this.
addEventListener("load", () => {
  if (document.activeElement === document.body) document.querySelector(".case:target [data-item]")?.focus();
});
