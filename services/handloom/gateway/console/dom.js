// Builds the page. A string always becomes a text node: nothing here can parse markup.

export const h = (tag, ...rest) => build("http://www.w3.org/1999/xhtml", tag, rest);
export const svg = (tag, ...rest) => build("http://www.w3.org/2000/svg", tag, rest);

/** `tag` may carry classes, as in "div.card". Attributes, if any, come before the children. */
function build(namespace, tag, rest) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElementNS(namespace, name);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style")
      for (const each of Object.entries(value)) element.style.setProperty(...each);
    else if (value !== false && value != null)
      element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, rest);
}

/** Replaces the children. Those that are null, false or empty are left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** Like `fill`, but a child that looks the same stays, with its focus and selection. */
export function refill(parent, ...children) {
  const fresh = [...fill(h("div"), children).childNodes];
  keepingFocus(parent, () => {
    for (const extra of [...parent.childNodes].slice(fresh.length)) extra.remove();
    fresh.forEach((child, index) => {
      const old = parent.childNodes[index];
      if (!old) parent.append(child);
      else if (!old.isEqualNode(child)) old.replaceWith(child);
    });
  });
}

/** If `change` moves or replaces the focused element, it or its one successor gets the focus. */
function keepingFocus(parent, change) {
  const focused = document.activeElement;
  if (!parent.contains(focused)) return change();
  const holder = focused.closest("[data-id]")?.dataset.id;
  change();
  if (document.activeElement === focused) return;
  const twins = [...parent.querySelectorAll(focused.localName)].filter(
    (each) =>
      each.closest("[data-id]")?.dataset.id === holder &&
      (each.localName === "summary" || each.textContent === focused.textContent),
  );
  (focused.isConnected ? focused : twins[0])?.focus({ preventScroll: true });
}

/** Keeps `parent` in step with a list. An item's element is drawn once, and then told to `update`. */
export function keyed(parent, keyOf, draw) {
  let drawn = new Map();
  return (items) =>
    keepingFocus(parent, () => {
      const next = new Map(items.map((item) => [keyOf(item), item]));
      for (const [key, element] of drawn) if (!next.has(key)) element.remove();
      let place = parent.firstChild;
      for (const [key, item] of next) {
        const element = drawn.get(key) ?? draw(item);
        next.set(key, element);
        if (element === place) place = place.nextSibling;
        else parent.insertBefore(element, place);
        element.update?.(item);
      }
      drawn = next;
    });
}

/** Draws a value's children into `parent`, again only when the value has changed. */
export function slot(parent, draw) {
  let last;
  return (value) => {
    const key = JSON.stringify([value]);
    if (key !== last) keepingFocus(parent, () => fill(parent, draw(value)));
    last = key;
  };
}

/** The next items of a list in which nothing may move: new ones come last, and none is taken out. */
export function steady(shown, items, keyOf) {
  const all = new Map(shown.map((item) => [keyOf(item), { ...item, gone: true }]));
  for (const item of items) all.set(keyOf(item), item);
  return [...all.values()];
}

const ICONS = {
  threads: "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12h5",
  inbox: "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  agents: "M9 4h6v5H9zM3 15h6v5H3zM15 15h6v5h-6zM12 9v3M6 15v-3h12v3",
  releases: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  schedules: "M4 6h16v14H4zM4 10h16M8 3v4M16 3v4",
  memory: "M6 4h12v17l-6-4-6 4z",
  costs: "M4 20h16M7 16v-4M12 16V5M17 16V9",
  plus: "M12 5v14M5 12h14",
  theme: "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  fork: "M7 4v16M7 15c0-5 10-2 10-9M14 8l3-3 3 3",
  trace: "M4 6h10M8 12h12M11 18h6",
  tool: "M9 7l-5 5 5 5M15 7l5 5-5 5",
  next: "M5 12h14M14 7l5 5-5 5",
  fold: "M9 6l6 6-6 6",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2",
  check: "M5 12.5l4.5 4.5L19 7.5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
