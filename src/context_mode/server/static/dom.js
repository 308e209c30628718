/* Makes elements. A string child becomes a text node, so it is never read as markup. */

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

/* A child that is null or false is left out. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

export function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/* A double click acts once: by its second click, another button may be in its place. */
export function button(label, action, properties = {}) {
  const onclick = (event) => {
    if (event.detail < 2) action();
  };
  return element("button", { type: "button", onclick, ...properties }, label);
}

/* Unlike replaceChildren, this takes a list that is too long to be arguments. */
export function fill(box, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) fragment.append(child);
  box.replaceChildren(fragment);
}
