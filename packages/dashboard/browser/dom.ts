export type Child = Node | string | false | undefined | readonly Child[];

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

function nodesOf(child: Child): Node[] {
  if (child instanceof Node) return [child];
  if (typeof child === 'string') return [new Text(child)];
  return child ? child.flatMap(nodesOf) : [];
}

/** Makes an element from a selector such as `td.number.bad`. Strings become text, never markup. */
export function h(selector: string, ...children: Child[]): HTMLElement {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodesOf(children));
  return element;
}

export function withAttributes(element: HTMLElement, attributes: Record<string, string>): HTMLElement {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Changes only what differs, so that focus, selected text and a click under way survive each refresh. */
export function show(parent: Node, content: Child): void {
  const nodes = nodesOf(content);
  for (const [index, node] of nodes.entries()) {
    const old = parent.childNodes.item(index);
    if (old === null) parent.appendChild(node);
    else if (!old.isEqualNode(node)) update(old, node);
  }
  while (parent.childNodes.length > nodes.length) parent.lastChild!.remove();
}

function update(old: ChildNode, node: Node): void {
  if (!(old instanceof Element && node instanceof Element && old.tagName === node.tagName)) {
    return old.replaceWith(node);
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) old.setAttribute(name, value);
  show(old, [...node.childNodes]);
}
