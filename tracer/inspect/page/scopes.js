// The tree of name scopes, and the links that its unfolded part shows.
//
// An item is a node's, with `node`, or a scope, with `children` and `open`. A parameter has no item:
// the nodes that read it list it.

const CONTROL = -1;
const MOST_LEVELS = 24;
// A scope with more children gets groups, so that no single click draws very many.
const MOST_CHILDREN = 400;
const GROUP_SIZE = 100;

// Turns the numbers in the inputs into nodes, and adds a node for each output.
function linkNodes(graph) {
  const nodes = graph.nodes;
  for (const {name, tensor} of graph.outputs) {
    if (tensor[0] < 0) continue;
    const outputs = [nodes[tensor[0]].outputs[tensor[1]] ?? '?'];
    nodes.push({name, path: '', op: 'Output', role: 'output', inputs: [tensor], outputs, attributes: []});
  }
  for (const {name, tensor} of graph.inputs) if (tensor[0] >= 0) nodes[tensor[0]].key = name;
  for (const node of nodes) node.readers = [];
  for (const node of nodes) {
    node.inputs = node.inputs.map(([from, output]) => ({node: nodes[from], output}));
    for (const input of node.inputs) input.node.readers.push(node);
  }
}

function newScope(label, children = []) {
  return {label, children, open: false, scopes: new Map()};
}

function buildScopes(nodes) {
  const root = newScope('');
  for (const node of nodes) {
    if (node.role === 'parameter') continue;
    const parts = (node.path ?? node.name).split('/');
    const label = parts.splice(Math.min(parts.length - 1, MOST_LEVELS)).join('/');
    let scope = root;
    for (const part of parts) {
      if (!scope.scopes.has(part)) {
        scope.scopes.set(part, newScope(part));
        scope.children.push(scope.scopes.get(part));
      }
      scope = scope.scopes.get(part);
    }
    node.item = {label: node.key ?? (label || node.name), node};
    scope.children.push(node.item);
  }
  tidy(root);
  root.open = true;
  summarize(root);
  return root;
}

// Moves a node into the scope of its own name, and dissolves the scopes that hold one item.
function tidy(scope) {
  scope.children = scope.children.filter(item => {
    const namesake = item.node && item.node.role !== 'output' && scope.scopes.get(item.label);
    if (namesake) namesake.children.push(item);
    return !namesake;
  }).map(item => {
    if (item.node) return item;
    tidy(item);
    if (item.children.length > 1) return item;
    const [only] = item.children;
    only.label = only.node?.key ?? `${item.label}/${only.label}`;
    return only;
  });
  while (scope.children.length > MOST_CHILDREN) {
    const groups = [];
    for (let i = 0; i < scope.children.length; i += GROUP_SIZE) {
      const members = scope.children.slice(i, i + GROUP_SIZE);
      const first = members[0].first ?? members[0].label;
      const last = members.at(-1).last ?? members.at(-1).label;
      groups.push({...newScope(`${first} … ${last}`, members), first, last});
    }
    scope.children = groups;
  }
}

// Gives each item its parent, and the list of all the nodes in it.
function summarize(item) {
  for (const child of item.children ?? []) {
    child.parent = item;
    summarize(child);
  }
  item.nodes = item.node ? [item.node] : item.children.flatMap(child => child.nodes);
  item.us = item.nodes.reduce((sum, node) => sum + (node.us ?? 0), 0);
}

function allScopes(scope) {
  return scope.children.flatMap(item => item.node ? [] : [item, ...allScopes(item)]);
}

// Unfolds the scopes that hold most of the graph, and others while about a screen or two is shown.
function unfoldSome(root) {
  const FEW = 48;
  let shown = root.children.length;
  for (let level = [root]; level.length > 0;) {
    const scopes = level.flatMap(scope => scope.children.filter(item => item.children));
    const added = scopes.reduce((sum, scope) => sum + scope.children.length - 1, 0);
    level = scopes.filter(scope => shown + added <= FEW || scope.nodes.length > root.nodes.length / 2);
    for (const scope of level) {
      scope.open = true;
      shown += scope.children.length - 1;
    }
  }
}

// From the root down to the item itself.
function ancestry(item) {
  const items = [];
  for (; item; item = item.parent) items.unshift(item);
  return items;
}

// The item itself, or the folded scope that hides it.
function shownAs(item) {
  return ancestry(item).find(outer => !outer.open) ?? item;
}

// The item that shows the node: for a parameter, that of a node that reads it.
function hostOf(node) {
  const reached = new Set([node]);
  for (const next of reached) {
    if (next.item) return next.item;
    for (const reader of next.readers) reached.add(reader);
  }
  return null;
}

// Gives each unfolded scope its links. A tensor crosses the border of a scope at a port, so each
// link joins two of the scope's own children or ports.
function connect(root) {
  for (const scope of [root, ...allScopes(root)]) {
    Object.assign(scope, {links: [], entries: new Map(), exits: new Map(), linksFrom: new Map()});
  }
  const ensure = (map, key, make) => map.get(key) ?? map.set(key, make()).get(key);
  for (const node of root.nodes) {
    const target = shownAs(node.item);
    const down = ancestry(target);
    for (const input of node.inputs) {
      const source = input.node.item ? shownAs(input.node.item) : target;
      if (source === target) continue;
      const port = (ports, pin) => ensure(ports, source, () => ({pin, width: 0, height: 0}));
      const join = (scope, from, to) => {
        const link = ensure(ensure(scope.linksFrom, source, () => new Map()), to, () => {
          scope.links.push({source, from, to, targets: new Set(), control: true, pruned: true});
          return scope.links.at(-1);
        });
        link.targets.add(target);
        link.control &&= input.output === CONTROL;
        link.pruned &&= Boolean(node.pruned);
        link.back = from.node?.op === 'NextIteration' && !to.pin;
      };
      const up = ancestry(source);
      const fork = up.findIndex((item, i) => item !== down[i]);
      for (let i = fork; i + 1 < up.length; ++i) join(up[i], up[i + 1], port(up[i].exits, 'bottom'));
      join(up[fork - 1], up[fork], down[fork]);
      for (let i = fork; i + 1 < down.length; ++i) {
        join(down[i], port(down[i].entries, 'top'), down[i + 1]);
      }
    }
  }
}
