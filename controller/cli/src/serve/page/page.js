// Fetches the page again and swaps its content, which keeps the scroll position and the search box.
const search = document.querySelector("input");
const stale = document.querySelector("#stale");
let latest = 0;

async function refresh() {
  const turn = ++latest;
  const address = search.value ? `?${new URLSearchParams({ q: search.value })}` : location.pathname;
  try {
    const reply = await fetch(address, { signal: AbortSignal.timeout(4000) });
    const main = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
    if (turn !== latest) return;
    stale.hidden = main !== null;
    if (main) swap(main);
    history.replaceState(null, "", address);
  } catch {
    stale.hidden = false;
  }
}

function swap(main) {
  const old = document.querySelector("main");
  const offsets = [...old.querySelectorAll(".scrolls")].map((table) => table.scrollLeft);
  old.replaceWith(main);
  main.querySelectorAll(".scrolls").forEach((table, index) => (table.scrollLeft = offsets[index] ?? 0));
}

search.addEventListener("input", refresh);
// Someone who is selecting a command to copy it keeps the selection.
setInterval(() => document.hidden || !getSelection().isCollapsed || refresh(), 5000);
