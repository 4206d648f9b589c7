// Makes and updates elements. Names come from the cluster, so they only ever reach the document as
// text nodes and attribute values.

export const $ = (selector) => document.querySelector(selector);

// el("p.note", {title: "…"}, "text", child, [children]). What is false or "" is left out.
export function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) setAttribute(element, name, value);
  }
  element.append(...children.flat().filter((child) => child !== false && child !== ""));
  return element;
}

function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, but not the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

export const width = (part) =>
  `width: ${(100 * Math.min(1, Math.max(0, part))).toFixed(1)}%`;

// Gives `parent` these children by changing only what differs. Elements that stay keep their focus,
// scroll position, tooltip and selected text. Children pair up by data-key, and else in order.
export function patch(parent, children) {
  const keyed = (nodes) => {
    const seen = new Map();
    return new Map(Array.from(nodes, (node) => {
      const kind = `${node.nodeName} ${node.dataset?.key ?? ""}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${kind} ${seen.get(kind)}`, node];
    }));
  };
  const present = keyed(parent.childNodes);
  const wanted = keyed(children);
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();

  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = present.get(key) ?? fresh;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (!node.isEqualNode(fresh)) update(node, fresh);
  }
}

function update(node, fresh) {
  if (node instanceof Text) {
    node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  patch(node, fresh.childNodes);
}

// Unchanged text is left alone, or a screen reader would repeat it at each refresh.
export const setText = (element, text) => patch(element, text ? [new Text(text)] : []);

export const columnHead = (name) => el("th", { scope: "col" }, name);
export const emptyNote = (text) => el("p.empty", {}, text);
