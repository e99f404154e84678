// Fetches the page again for as long as it asks for that, and keeps what the reader has opened or selected.
async function refresh() {
  const main = document.querySelector("main");
  if (!main.dataset.refresh) return;
  const started = performance.now();
  try {
    const response = document.hidden ? null : await fetch(location.href);
    const next = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    if (next && getSelection().isCollapsed) {
      for (const details of main.querySelectorAll("details")) next.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
      if (next.outerHTML !== main.outerHTML) main.replaceWith(next);
    }
  } catch {
    // A master that has finished is gone, and its proxy leads elsewhere.
    main.classList.add("stale");
  }
  setTimeout(refresh, Math.max(main.dataset.refresh, 5 * (performance.now() - started)));
}
setTimeout(refresh, 500);
