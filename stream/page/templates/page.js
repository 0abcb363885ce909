// Keeps the page fresh, by fetching it again and swapping the parts marked data-live.
// The search box is never one of them. Without this script the page still works.
"use strict";

const REFRESH_MS = 5000;
const PATIENCE_MS = 10000;
const TYPING_MS = 250;
// A view that is slow to make is asked for less often, since the worker has other things to do.
const REST_FACTOR = 10;

const localTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const filters = document.getElementById("filters");
const stale = document.getElementById("stale");
const isProblem = Boolean(document.getElementById("problem"));
let timer;
let request;
let isTyping = false;
let isSignedOut = false;

// Only the zone is the browser's. Its clock is not used: the worker's may follow an old log.
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = localTime.format(new Date(time.dateTime));
  }
}

function hasSelection() {
  const selection = getSelection();
  const parts = [...document.querySelectorAll("[data-live]")];
  return !selection.isCollapsed && parts.some((part) => selection.containsNode(part, true));
}

// What the reader had focused, opened or scrolled stays so.
function swap(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const controls = (root) => [root, ...root.querySelectorAll("a, summary")];
  const alike = (root) => controls(root).filter((each) => each.href === focused.href);
  const next = focused && alike(fresh)[alike(part).indexOf(focused)];
  const opened = [...part.querySelectorAll("details")].map((each) => each.open);
  const scrolled = [...part.querySelectorAll(".scrolls")].map((each) => each.scrollLeft);
  fresh.querySelectorAll("details").forEach((each, at) => each.toggleAttribute("open", !!opened[at]));
  part.replaceWith(fresh);
  fresh.querySelectorAll(".scrolls").forEach((each, at) => each.scrollTo(scrolled[at] ?? 0, 0));
  next?.focus({ preventScroll: true });
}

function show(page) {
  showLocalTimes(page);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    const mayBeOpen = part.tagName === "SELECT" && part === document.activeElement;
    if (fresh && !mayBeOpen && !fresh.isEqualNode(part)) swap(part, fresh);
  }
}

function notify(message) {
  if (isSignedOut) return;
  stale.hidden = !message || isProblem;
  if (stale.textContent !== message) stale.textContent = message;
}

// It does not sign in again by itself, which would undo a sign-out in another tab.
function endSession() {
  notify("Your session has ended. Reload the page to sign in again.");
  isSignedOut = true;
  document.querySelector("main").replaceChildren(stale);
  document.getElementById("viewer")?.remove();
}

// Resolves to the answer's text, or else throws an error that says why there is none.
async function ask(address, control, method = "GET") {
  const limit = setTimeout(() => control.abort("late"), PATIENCE_MS);
  let response, text;
  try {
    response = await fetch(address, { method, redirect: "manual", signal: control.signal });
    text = await response.text();
  } catch {
    throw new Error("The worker does not answer.");
  } finally {
    clearTimeout(limit);
  }
  if (response.type === "opaqueredirect") throw new Error("Reload the page to sign in again.");
  if (response.ok) return text;
  if (response.status === 401 && !isProblem) endSession();
  const isSentence = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error((isSentence && text.trim().slice(0, 300)) || `The server answered ${response.status}.`);
}

async function refresh(wasAsked = false) {
  if (isSignedOut) return;
  clearTimeout(timer);
  request?.abort();
  const control = (request = new AbortController());
  const began = performance.now();
  try {
    if (!document.hidden) {
      const page = new DOMParser().parseFromString(await ask(location.href, control), "text/html");
      if (!("forecase" in page.body.dataset)) {
        throw new Error("Something other than the worker answered. Reload the page to sign in again.");
      }
      if (isProblem) return location.reload();
      const isHeld = hasSelection() && !wasAsked;
      if (!isHeld) show(page);
      notify(isHeld ? "Updates are paused while text is selected." : "");
    }
  } catch (error) {
    if (control.signal.aborted && control.signal.reason !== "late") return;
    notify(`${error.message} What you see may be out of date.`);
  }
  timer = setTimeout(refresh, Math.max(REFRESH_MS, REST_FACTOR * Math.min(performance.now() - began, 3000)));
}

// Each choice is a step in the browser's history, and so is each stretch of typing.
function applyFilter(field) {
  const address = new URL(location.href);
  address.hash = "";
  address.searchParams.delete("page");
  if (field.name === "sort") address.searchParams.delete("reverse");
  if (field.value) address.searchParams.set(field.name, field.value);
  else address.searchParams.delete(field.name);
  const isSearch = field.name === "q";
  history[isSearch && isTyping ? "replaceState" : "pushState"](null, "", address);
  isTyping = isSearch;
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, isSearch ? TYPING_MS : 0, true);
}

function followAddress() {
  const asked = new URLSearchParams(location.search);
  for (const field of filters?.elements ?? []) field.value = asked.get(field.name) ?? "";
  isTyping = false;
  refresh(true);
}

// By the address, which is never behind the search box. A refusal is told here, on this page.
async function download(event) {
  event.preventDefault();
  const address = new URL(`cases.csv${location.search}`, location.href);
  try {
    await ask(address, new AbortController(), "HEAD");
    location.assign(address);
  } catch (error) {
    notify(`The file cannot be made just now. ${error.message}`);
  }
}

filters?.addEventListener("input", (event) => applyFilter(event.target));
filters?.addEventListener("submit", (event) => {
  event.preventDefault();
  isTyping = false;
  refresh(true);
});
document.addEventListener("click", (event) => event.target.id === "download" && download(event));
addEventListener("popstate", followAddress);
addEventListener("pageshow", (event) => event.persisted && followAddress());

showLocalTimes(document);
document.getElementById("zone").textContent = localTime.resolvedOptions().timeZone;
// Asking again for a download that was refused would start it, and again every time.
if (!location.pathname.endsWith(".csv")) {
  document.addEventListener("visibilitychange", () => refresh());
  timer = setTimeout(refresh, REFRESH_MS);
}
