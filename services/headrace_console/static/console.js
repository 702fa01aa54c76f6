// Every page works without this. It adds live updates, a count of what is ticked, copying, and the / key.

const main = document.querySelector("main");
const stale = document.getElementById("stale");
const live = document.getElementById("live");

// Changes only what differs, so that focus, typing, scrolling and open details survive an update.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("#selection:has(:checked)")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // Nothing is moved, since that would take its focus away. Only the search for an id passes over one.
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let kept = next;
    while (child.tagName && kept && !isSame(kept, child) && (child.id || !kept.id)) kept = kept.nextSibling;
    if (!kept || !isSame(kept, child)) {
      old.insertBefore(child, next);
      continue;
    }
    while (next !== kept) next = removed(next);
    next = kept.nextSibling;
    morph(kept, child);
  }
  while (next) next = removed(next);
}

function isSame(old, fresh) {
  return old.nodeName === fresh.nodeName && old.id === fresh.id;
}

function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

async function update() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
  if (response.status >= 500) throw new Error(response.statusText);
  if (!response.ok) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  enhance(page);
  morph(document.getElementById("content"), page.getElementById("content"));
  document.title = page.title;
  main.dataset.every = page.querySelector("main").dataset.every;
}

async function keepUpdating() {
  let shownAt = new Date();
  while (main.dataset.every) {
    live.hidden = false;
    await new Promise((wake) => setTimeout(wake, main.dataset.every * 1000));
    if (document.hidden || !live.control.checked) continue;
    try {
      await update();
      shownAt = new Date();
      stale.hidden = true;
    } catch {
      stale.textContent = `Headrace is not answering. This is how things stood at ${shownAt.toISOString().slice(11, 19)} UTC. Still trying.`;
      stale.hidden = document.getElementById("problem") !== null;
    }
  }
  live.hidden = true;
}

function enhance(page) {
  for (const button of page.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
  const scope = page.getElementById("scope");
  if (!scope) return;
  const ticked = page.querySelectorAll("[name=ids][type=checkbox]:checked").length;
  scope.textContent = ticked ? `${ticked} selected:` : scope.dataset.none || "Tick some, or filter, to act on them.";
  for (const button of page.querySelectorAll("[name=action]")) button.hidden = !ticked && !scope.dataset.none;
  page.querySelector("[data-all]").hidden = false;
}

addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    for (const box of target.form.querySelectorAll("[name=ids][type=checkbox]")) box.checked = target.checked;
  }
  enhance(document);
});

addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById("find")?.focus();
});

// Empty fields would only clutter a URL that is meant to be shared.
addEventListener("formdata", ({ target, formData }) => {
  if (target.method === "get") for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// A notice is for this sight of the page, and not for a reload or a shared link.
const address = new URL(location);
address.searchParams.delete("done");
history.replaceState(null, "", address);

addEventListener("pageshow", () => enhance(document));
keepUpdating();
