// Builds elements from data. Text only ever becomes text nodes and attribute values.

// Control characters and direction marks would hide or reorder what stands around them.
const invisible = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;
const visible = (text) => String(text).replace(invisible, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

const handlers = ["onclick", "oninput", "onsubmit"];

function fill(element, classes, attributes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(visible(child));
  }
  return element;
}

const maker = (create) => (selector, attributes = {}, ...children) => {
  const [tag, ...classes] = selector.split(".");
  return fill(create(tag), classes, attributes, children);
};

// html("p.note", {title: "…"}, "text", child) makes an element. Children that are false or empty are left out.
export const html = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

// morph makes shown look like wanted in place, so that focus, selection and scrolling survive a refresh.
export function morph(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName) return shown.replaceWith(wanted);
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  for (const name of handlers) shown[name] = wanted[name];
  const old = [...shown.childNodes], fresh = [...wanted.childNodes];
  fresh.forEach((child, i) => (old[i] ? morph(old[i], child) : shown.append(child)));
  old.slice(fresh.length).forEach((child) => child.remove());
}
