// The server writes every page. This adds keys and small comforts, and follows a running benchmark.

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select, textarea");
  if (typing || event.metaKey || event.ctrlKey || event.altKey) return;
  const target = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});

document.querySelector(".goto")?.addEventListener("submit", ({ target: form }) => {
  form.action = `session#m${form.elements.at.valueAsNumber}`;
});

document.querySelector("[data-back]")?.addEventListener("click", () => history.back());

// An error is at the end of its result.
const toEnd = (within) => {
  for (const text of within.querySelectorAll("[data-end]")) text.scrollTop = text.scrollHeight;
};
toEnd(document);
addEventListener("toggle", (event) => toEnd(event.target), true);

// A second click would decide or start the same thing again.
let sent = false;
addEventListener("pageshow", () => (sent = false));
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (sent) event.preventDefault();
  sent = true;
});

async function follow(step, bar) {
  const root = document.querySelector(".brand").pathname;
  for (;;) {
    const job = await (await fetch(`${root}bench/progress`)).json();
    if (!job.running) return location.replace(`${root}bench?follow=1`);
    step.textContent = job.step;
    if (job.share) bar.value = job.share;
    await new Promise((resolve) => setTimeout(resolve, 400));
  }
}

const step = document.querySelector("#step");
if (step) {
  follow(step, document.querySelector("progress")).catch(() => {
    step.textContent = "evolve ui no longer answers. If it was stopped, so was the run.";
  });
}
