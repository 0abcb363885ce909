// Keeps the page fresh, by fetching it again and swapping the parts marked data-live.
// The search box is never one of them. Without this script the page still works.
"use strict";

const REFRESH_MS = 5000;
const TYPING_MS = 250;
// A view that is slow to make is asked for less often, since the worker has other things to do.
const REST_FACTOR = 10;

const localTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const filters = document.getElementById("filters");
const stale = document.getElementById("stale");
let timer;
let request;

// Only the zone is the browser's. Its clock is not used: the worker's may follow an old log.
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = localTime.format(new Date(time.dateTime));
  }
}

function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  return isSelected || (part.tagName === "SELECT" && part === document.activeElement);
}

function swap(part, fresh) {
  const link = part.contains(document.activeElement) && document.activeElement.href;
  const scrolled = part.querySelector(".scrolls")?.scrollLeft;
  part.replaceWith(fresh);
  fresh.querySelector(".scrolls")?.scrollTo(scrolled, 0);
  [...fresh.querySelectorAll("a")].find((each) => each.href === link)?.focus({ preventScroll: true });
}

function show(page, wasAsked) {
  if (document.getElementById("problem")) {
    location.reload();
    return;
  }
  showLocalTimes(page);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    const mayChange = !isInUse(part) || (wasAsked && part.tagName !== "SELECT");
    if (fresh && mayChange && !fresh.isEqualNode(part)) swap(part, fresh);
  }
}

function warn(message) {
  stale.hidden = !message || Boolean(document.getElementById("problem"));
  stale.textContent = message && `${message} What you see may be out of date.`;
}

async function refresh(wasAsked = false) {
  clearTimeout(timer);
  request?.abort();
  const { signal } = (request = new AbortController());
  const began = performance.now();
  try {
    if (!document.hidden) {
      const response = await fetch(location.href, { signal });
      const text = await response.text();
      if (response.ok) show(new DOMParser().parseFromString(text, "text/html"), wasAsked);
      warn(response.ok ? "" : text.trim());
    }
  } catch {
    if (signal.aborted) return;
    warn("The worker does not answer.");
  }
  timer = setTimeout(refresh, Math.max(REFRESH_MS, REST_FACTOR * Math.min(performance.now() - began, 3000)));
}

function applyFilters(delay) {
  const address = new URL(location.href);
  address.searchParams.delete("page");
  for (const [name, value] of new FormData(filters)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, delay, true);
}

filters?.addEventListener("input", (event) => applyFilters(event.target.name === "q" ? TYPING_MS : 0));
filters?.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters(0);
});
document.addEventListener("visibilitychange", () => refresh());

showLocalTimes(document);
document.getElementById("zone").textContent = localTime.resolvedOptions().timeZone;
timer = setTimeout(refresh, REFRESH_MS);
