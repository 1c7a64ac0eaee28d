// Elements are built from nodes and strings, never from markup, so users' text stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), value);
    } else if (value !== false && value !== undefined && value !== null) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// html("button.primary", {onclick: save}, "Save"). The attributes may be left out.
export function html(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return fill(element, attributes, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function replace(parent, ...children) {
  parent.replaceChildren(...present(children));
}

// Writing the same text again would undo the reader's selection.
export function setText(element, text) {
  if (element.textContent !== text) {
    element.textContent = text;
  }
}

// Moves only the children that are out of place, so that focus and playing video survive.
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) {
      child.remove();
    }
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) {
      next = next.nextElementSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

// Gives a function that builds the parent's content again whenever its arguments have changed.
export function rendered(parent, build) {
  let last;
  return (...values) => {
    const key = JSON.stringify(values);
    if (key !== last) {
      last = key;
      replace(parent, build(...values));
    }
  };
}
