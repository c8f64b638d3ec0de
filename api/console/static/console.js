// Conveniences only: every page and action works without this file.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);

// A link that has the focus gets it back. A part with a button in focus, or under a click, is left alone.
function renew(part, next) {
  if (!next || next.isEqualNode(part) || one("button:focus, :active", part)) return;
  const address = one("a:focus", part)?.getAttribute("href");
  part.replaceChildren(...next.childNodes);
  if (address) one(`a[href="${CSS.escape(address)}"]`, part)?.focus({ preventScroll: true });
}

// While a run goes, take its moving parts from a fresh copy of the page. Slow pages are asked for less often.
async function follow() {
  const began = performance.now();
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response && response.status < 500) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!one("[data-going]", fresh)) return location.reload();
    for (const part of document.querySelectorAll("[data-live]")) renew(part, fresh.getElementById(part.id));
  }
  setTimeout(follow, Math.max(1000, 5 * (performance.now() - began)));
}
if (one("[data-going]")) setTimeout(follow, 300);

const grid = one("#grid");
const inspected = one("#grid tr[aria-current]");
if (inspected) {
  grid.scrollTop = inspected.offsetTop - grid.clientHeight / 3;
  if (!location.hash) one("a", inspected).focus({ preventScroll: true });
}
if (one("#inspector")?.getBoundingClientRect().top > innerHeight / 2) one("#inspector").scrollIntoView();

grid?.addEventListener("click", ({ target }) => {
  const row = target.closest("tbody tr");
  if (row && !target.closest("a") && getSelection().isCollapsed) one("a", row).click();
});

grid?.addEventListener("keydown", (event) => {
  const row = event.target.closest("tbody tr");
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (next) {
    event.preventDefault();
    one("a", next).focus();
  } else if (row && event.key === "Tab") {
    // Tab leaves the grid from its end, rather than stop at each of 500 rows.
    one(`tbody tr:${event.shiftKey ? "first" : "last"}-child a`, grid).focus({ preventScroll: true });
  }
});

document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, textarea, select") || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") one("details.menu[open] summary, [data-close]")?.click();
  if (event.key === "/" && one(".search input")) {
    event.preventDefault();
    one(".search input").focus();
  }
});

const slider = one("#as-of");
slider?.addEventListener("input", () => (slider.nextElementSibling.value = slider.valueAsNumber.toLocaleString("en")));
// With the keyboard it takes Enter, or each arrow key would load a page.
slider?.addEventListener("pointerup", () => setTimeout(() => slider.form.requestSubmit()));

for (const button of document.querySelectorAll("[data-copies]")) {
  const source = document.getElementById(button.dataset.copies);
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages served over plain HTTP to another machine.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected: now copy it";
    }
  });
}
