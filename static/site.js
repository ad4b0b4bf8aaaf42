// Every page works without this file. It adds keyboard shortcuts and keeps running work up to date.

const REFRESH_MS = 2000;

function moveAmongItems(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  const next = items.indexOf(document.activeElement) + step;
  items[Math.max(0, Math.min(items.length - 1, next))]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "j" || event.key === "k") moveAmongItems(event.key === "j" ? 1 : -1);
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  // A stray key must never decide anything, so a button only takes the focus unless what it does can be taken back.
  if (target.matches("[data-press]") && event.repeat) return;
  if (target.matches("a, [data-press]")) target.click();
  else target.focus();
});

function inUse(region) {
  const typedIn = [...region.querySelectorAll("input, textarea")].some((field) => field.value !== field.defaultValue);
  return typedIn || region.querySelector("details[open], :is(input, textarea, select, button, summary):focus");
}

function swap(region, fresh) {
  const focused = region.querySelector("a:focus")?.getAttribute("href");
  region.replaceWith(fresh);
  document.dispatchEvent(new Event("refreshed"));
  if (focused) fresh.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

// A region with data-live is replaced by its fresh copy. When that copy is no longer live, the work is over.
async function refresh() {
  const regions = document.querySelectorAll("[data-live]");
  if (!regions.length) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const region of regions) {
      const fresh = page.getElementById(region.id);
      if (fresh?.hasAttribute("data-live")) {
        if (!inUse(region) && !region.isEqualNode(fresh)) swap(region, fresh);
      } else if (!inUse(document.querySelector("main"))) {
        return location.reload();
      } else if (fresh && !inUse(region)) {
        swap(region, fresh);
      }
    }
  }
  setTimeout(refresh, REFRESH_MS);
}

setTimeout(refresh, REFRESH_MS);
