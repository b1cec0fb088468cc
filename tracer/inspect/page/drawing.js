// Draws the unfolded part of the tree as SVG. The graph's text goes only into text nodes.

const LINE_HEIGHT = 15;
const PADDING = 12;
const HEADER_HEIGHT = 24;
const MOST_LETTERS = 40;
const MOST_LISTED = 4;

// The colours of ops, by falling importance.
const FAMILIES = [
  ['control', /^(Stateless)?(If|While|Case)$|^(_Loop|_Branch|Switch|Merge|LoopCond|NextIteration)$/],
  ['product', /MatMul|Conv|Einsum|Attention|Contraction/],
  ['reduce', /Pool|Norm|Softmax|Segment|TopK|^(Sum|Mean|Max|Min|Prod|ArgM..|All|Any)$/],
  ['math', /Add|Sub$|Mul|Div|Pow|Relu|[Ee]lu$|Sigmoid|Tanh|[Ss]qrt|Squar|Exp$|Log$|Erf|Neg|imum|Elementwise/],
  ['other', /(?:)/],
];

function rankOf(node) {
  return node.importance ??= FAMILIES.findIndex(([, pattern]) => pattern.test(node.op));
}

function svg(parent, tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function shortened(text) {
  return text.length > MOST_LETTERS ? '…' + [...text].slice(1 - MOST_LETTERS).join('') : text;
}

function timeText(us) {
  return us >= 1000 ? `${(us / 1000).toFixed(2)} ms` : `${us.toPrecision(3)} µs`;
}

function listed(texts) {
  if (texts.length <= MOST_LISTED) return texts;
  return [...texts.slice(0, MOST_LISTED - 1), `${texts.length - MOST_LISTED + 1} more`];
}

// A small constant's value, and else its type.
function parameterText({node, output}) {
  const value = node.attributes.find(([name]) => name === 'value')?.[1].split(' = ')[1];
  return value?.length <= 24 ? value : node.variable ?? node.outputs[output] ?? '?';
}

// The title first.
function linesOf(item) {
  const {node, nodes} = item;
  if (node) {
    const fused = (node.computes ?? []).map(origin => origin.op);
    const parameters =
        node.inputs.filter(input => !input.node.item && input.output !== CONTROL).map(parameterText);
    const together = parameters.join(', ');
    const fitsALine = parameters.length > 1 && together.length <= 24;
    return [
      node.op, ...(item.label === node.op ? [] : [item.label]), ...(fused.length > 1 ? [listed(fused).join(' + ')] : []),
      ...listed(fitsALine ? [together] : parameters).map(text => `with ${text}`),
      ...listed(node.outputs.map(type => `→ ${type}`)),
    ];
  }
  const ops = new Set([...nodes].sort((a, b) => rankOf(a) - rankOf(b)).map(inner => inner.op));
  const shown = [...ops].slice(0, 2).join(', ') + (ops.size > 2 ? ', …' : '');
  const inside = new Set(nodes);
  const last = nodes.findLast(inner => inner.outputs.length > 0 && inner.readers.some(r => !inside.has(r)));
  return [`▸ ${shortened(item.label)}`, `${nodes.length} nodes: ${shown}`, ...(last ? [`→ ${last.outputs[0]}`] : [])];
}

const ruler = document.createElement('canvas').getContext('2d');

function textWidth(text, isTitle) {
  const font = `${isTitle ? '600 12px' : '11px'} system-ui, sans-serif`;
  if (ruler.chosen !== font) ruler.font = ruler.chosen = font;
  return ruler.measureText(text).width;
}

function measureBox(item) {
  if (!item.box) {
    const lines = linesOf(item).map((line, i) => i === 0 && item.children ? line : shortened(line));
    const time = item.us > 0 ? timeText(item.us) : '';
    const title = textWidth(lines[0], true) + (time ? textWidth(time) + PADDING : 0);
    const width = Math.max(title, ...lines.slice(1).map(line => textWidth(line)));
    item.box = {lines, time, width: Math.ceil(width) + 2 * PADDING, height: lines.length * LINE_HEIGHT + 10};
  }
  Object.assign(item, {width: item.box.width, height: item.box.height});
}

function measureScope(scope) {
  for (const item of scope.children) (item.open ? measureScope : measureBox)(item);
  for (const link of scope.links) {
    link.fromDx = link.from.open ? link.from.exits.get(link.source).x : 0;
    link.toDx = link.to.open ? link.to.entries.get(link.source).x : 0;
  }
  const size = layOut([...scope.entries.values(), ...scope.children, ...scope.exits.values()], scope.links);
  const title = textWidth(`▾ ${shortened(scope.label)}`, true);
  scope.width = Math.max(size.width, title) + 2 * PADDING;
  scope.height = size.height + HEADER_HEIGHT / 2;
}

// Links that end at one box arrive side by side, in the order in which they come.
function spreadArrivals(scope) {
  const comesFrom = link => link.bends.at(-1)?.x ?? link.from.x + link.fromDx;
  for (const item of scope.children) {
    if (item.open) continue;
    const step = Math.min(14, (item.width - 2 * PADDING) / item.ins.length);
    item.ins.sort((a, b) => comesFrom(a) - comesFrom(b))
        .forEach((link, i) => link.toDx = (i - (item.ins.length - 1) / 2) * step);
  }
}

// Upright within a row, and curved between rows.
function pathOf(link) {
  const {from, to} = link;
  const top = from.pin ? -HEADER_HEIGHT / 2 : from.y + from.height;
  let [x, y] = [from.x + link.fromDx, from.row.bottom];
  let path = `M${x} ${top}V${y}`;
  const curveTo = (nextX, nextY, leaving, arriving) => {
    path += `C${x} ${y + leaving * ROW_GAP / 2} ${nextX} ${nextY - arriving * ROW_GAP / 2} ${nextX} ${nextY}`;
    [x, y] = [nextX, nextY];
  };
  let heading = 1;
  for (const {x: bendX, row} of link.bends) {
    curveTo(bendX, link.back ? row.bottom : row.top, heading, link.back ? -1 : 1);
    heading = link.back ? -1 : 1;
    y = link.back ? row.top : row.bottom;
    path += `V${y}`;
  }
  curveTo(to.x + link.toDx, to.y, heading, 1);
  return to.pin || to.open ? path : `${path}m-3 -5l3 5l3 -5`;
}

// Gives each shown item its `element`, and its `left` and `top` in the world.
class Drawing {
  constructor(world, root) {
    this.items = [];
    this.links = [];
    connect(root);
    measureScope(root);
    const layers = document.createDocumentFragment();
    [this.frames, this.wires, this.boxes] = [0, 1, 2].map(() => svg(layers, 'g', {}));
    Object.assign(root, {left: -root.width / 2, top: 0});
    this.addScope(root);
    const most = this.items.reduce((us, item) => item.open ? us : Math.max(us, item.us), 0);
    for (const item of this.items) {
      if (item.open || item.us === 0) continue;
      item.element.style.setProperty('--heat', `${Math.round(85 * item.us / most)}%`);
      item.element.classList.add('timed');
    }
    world.replaceChildren(layers);
  }

  addScope(scope) {
    const [x, y] = [scope.left + scope.width / 2, scope.top + HEADER_HEIGHT / 2];
    const wires = svg(this.wires, 'g', {transform: `translate(${x} ${y})`});
    spreadArrivals(scope);
    for (const link of scope.links) {
      const classes = `link${link.control ? ' control' : ''}${link.pruned ? ' pruned' : ''}`;
      link.element = svg(wires, 'path', {class: classes, d: pathOf(link)});
      this.links.push(link);
    }
    for (const item of scope.children) {
      Object.assign(item, {left: x + item.x - item.width / 2, top: y + item.y});
      this.addItem(item);
      if (item.open) this.addScope(item);
    }
  }

  addItem(item) {
    const {node, nodes, left, top, width, height, open} = item;
    const element = svg(this.boxes, 'g', {
      class: `item ${node ? 'node' : 'scope'}`, transform: `translate(${left} ${top})`,
      tabindex: 0, role: 'button', 'aria-label': node?.name ?? item.label,
    });
    Object.assign(element, {item});
    item.element = element;
    this.items.push(item);
    if (!node) element.setAttribute('aria-expanded', open);
    element.classList.toggle('pruned', nodes.every(inner => inner.pruned));
    const addText = (text, line, attributes) =>
      svg(element, 'text', {x: PADDING, y: 1 + LINE_HEIGHT * (line + 1), ...attributes}).textContent = text;
    svg(element, 'rect', {class: 'box', width, height: open ? HEADER_HEIGHT : height, rx: 6});
    if (open) {
      element.classList.add('open');
      svg(this.frames, 'rect', {class: 'frame', x: left, y: top, width, height, rx: 8});
      addText(`▾ ${shortened(item.label)}`, 0, {class: 'title'});
      return;
    }
    element.classList.toggle('unsupported', nodes.some(inner => inner.unsupported && !inner.pruned));
    const isPort = node?.role === 'input' || node?.role === 'output';
    const rank = nodes.reduce((least, inner) => Math.min(least, rankOf(inner)), FAMILIES.length);
    element.style.setProperty('--family', `var(--${isPort ? 'port' : FAMILIES[rank][0]})`);
    svg(element, 'rect', {class: 'stripe', x: 3, y: 5, width: 3, height: height - 10, rx: 1.5});
    item.box.lines.forEach((line, i) => addText(line, i, i === 0 ? {class: 'title'} : {}));
    if (item.box.time) addText(item.box.time, 0, {x: width - PADDING / 2, 'text-anchor': 'end'});
  }

  // `selected` is a node or null, and `found` a set of nodes.
  mark(selected, found) {
    const host = selected && hostOf(selected);
    const chosen = host && shownAs(host);
    const hits = new Set([...found].map(hostOf).filter(Boolean).map(shownAs));
    for (const item of this.items) {
      item.element.classList.toggle('selected', item === chosen);
      item.element.classList.toggle('found', hits.has(item));
    }
    for (const link of this.links) {
      link.element.classList.toggle('selected', link.source === chosen || link.targets.has(chosen));
    }
  }
}
