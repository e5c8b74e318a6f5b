// Every page works without this. It keeps the parts marked data-refresh="SECONDS" current, by loading the page
// again and swapping each for the element with its id. A part that someone is using is left alone.
"use strict";

const parts = () => [...document.querySelectorAll("[data-refresh][id]:not([data-paused])")];

function inUse(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) || part.querySelector("details[open]") ||
    [...part.querySelectorAll("input:not([type=hidden]), textarea")].some((field) => field.value !== field.defaultValue) ||
    (!selection.isCollapsed && selection.containsNode(part, true));
}

// XMLHttpRequest parses a document without running it, and needs no string to be trusted as HTML.
function load() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.setRequestHeader("Patchbay-Refresh", "1");
    request.responseType = "document";
    request.timeout = 30000;
    request.onloadend = () => resolve(request);
    request.send();
  });
}

async function refresh() {
  if (!document.hidden && parts().length > 0) {
    const { status, response } = await load();
    const stale = document.getElementById("stale");
    const final = { 401: "You are signed out. Load the page again.", 403: "You may no longer see this page." }[status];
    const trouble = status === 200 && response ? "" : final ??
      `This page is out of date, since the proxy ${status ? `answers with status ${status}` : "does not answer"}. Trying again.`;
    if (stale.textContent !== trouble) stale.textContent = trouble;
    stale.hidden = !trouble;
    if (final) return;
    let held = false;
    for (const part of trouble ? [] : parts()) {
      const next = response.getElementById(part.id);
      if (!next || next.isEqualNode(part)) continue;
      if (inUse(part)) held = true;
      else part.replaceWith(next);
    }
    document.getElementById("held").hidden = !held;
  }
  schedule();
}

function schedule() {
  setTimeout(refresh, 1000 * Math.min(5, ...parts().map((part) => Number(part.dataset.refresh))));
}

schedule();
