// Lays one scope out in rows, from top to bottom.
//
// A vertex has a width and a height, and a port is pinned to the 'top' or the 'bottom'. A link has
// `from`, `to`, a `source` that it shares with the links that may run along with it, and the offsets
// `fromDx` and `toDx` of its ends from their vertices' middles. It is `back` if it is known to close a
// cycle. Each vertex gets its middle `x`, its top `y` and its `row`, and each link its `bends`: a
// vertex in each row that it passes.

const ROW_GAP = 24;
const BOX_GAP = 20;
const LINE_GAP = 12;
const SWEEPS = 4;

function layOut(vertices, links) {
  for (const vertex of vertices) Object.assign(vertex, {ins: [], outs: [], above: [], below: []});
  for (const link of links) if (!link.back) link.from.outs.push(link);
  const sorted = sortAndBreakCycles(vertices);
  const rows = assignRows(sorted);
  const chains = addBends(links, rows);
  orderRows(rows);
  placeColumns(rows, chains);

  let [left, right, y] = [Infinity, -Infinity, 0];
  for (const row of rows) {
    row.top = y;
    row.bottom = y + row.reduce((most, vertex) => Math.max(most, vertex.height), 0);
    y = row.bottom + ROW_GAP;
    for (const vertex of row) {
      Object.assign(vertex, {row, y: row.top});
      left = Math.min(left, vertex.x - vertex.width / 2);
      right = Math.max(right, vertex.x + vertex.width / 2);
    }
  }
  for (const vertex of rows.flat()) vertex.x -= (left + right) / 2;
  return {width: Math.max(right - left, 0), height: y - ROW_GAP};
}

// A depth-first walk. A link that closes a cycle is marked `back`, and left out of `ins` and `outs`.
function sortAndBreakCycles(vertices) {
  const finished = [];
  const isOpen = new Map();
  const read = new Set(vertices.flatMap(vertex => vertex.outs.map(link => link.to)));
  for (const start of [...vertices.filter(vertex => !read.has(vertex)), ...vertices]) {
    if (isOpen.has(start)) continue;
    isOpen.set(start, true);
    for (const stack = [[start, 0]]; stack.length > 0;) {
      const [vertex] = stack.at(-1);
      const link = vertex.outs[stack.at(-1)[1]++];
      if (!link) {
        isOpen.set(vertex, false);
        vertex.outs = vertex.outs.filter(out => !out.back);
        finished.push(stack.pop()[0]);
        continue;
      }
      link.back = isOpen.get(link.to) === true;
      if (!link.back) link.to.ins.push(link);
      if (!isOpen.has(link.to)) {
        isOpen.set(link.to, true);
        stack.push([link.to, 0]);
      }
    }
  }
  return finished.reverse();
}

// The first and the last row hold only ports.
function assignRows(sorted) {
  let last = 1;
  for (const vertex of sorted) {
    vertex.rank = vertex.ins.reduce((rank, link) => Math.max(rank, link.from.rank + 1), vertex.pin ? 0 : 1);
    if (!vertex.pin) last = Math.max(last, vertex.rank + 1);
  }
  const rows = Array.from({length: last + 1}, () => []);
  for (const vertex of [...sorted].reverse()) {
    if (vertex.pin === 'bottom') vertex.rank = last;
    // Close to its readers, unless that makes more links long than short.
    const inner = vertex.outs.filter(link => !link.to.pin);
    if (!vertex.pin && inner.length > 0 && inner.length >= vertex.ins.length) {
      vertex.rank = inner.reduce((rank, link) => Math.min(rank, link.to.rank - 1), last);
    }
    rows[vertex.rank].push(vertex);
  }
  return rows;
}

// Returns the chains of bends. The links of one tensor share a chain.
function addBends(links, rows) {
  const chains = new Map();
  const tie = (upper, lower, dx, control) => {
    upper.below.push({vertex: lower, dx: -dx, control});
    lower.above.push({vertex: upper, dx, control});
  };
  for (const link of links) {
    const {from, to} = link;
    const key = link.back ? link : link.source;
    if (!chains.has(key)) chains.set(key, []);
    const chain = chains.get(key);
    // A link back runs up beside both of its ends.
    const [first, end] = link.back ? [to.rank, from.rank + 1] : [from.rank + 1, to.rank];
    while (first + chain.length < end) {
      const bend = {isBend: true, width: 0, height: 0, above: [], below: [], rank: first + chain.length};
      if (chain.length > 0) tie(chain.at(-1), bend, 0);
      else if (!link.back) tie(from, bend, link.fromDx, link.control);
      else bend.above.push({vertex: to, dx: 0});
      rows[bend.rank].push(bend);
      chain.push(bend);
    }
    link.bends = chain.slice(0, end - first);
    if (link.back) link.bends.reverse();
    else if (end > first) tie(link.bends.at(-1), to, -link.toDx, link.control);
    else tie(from, to, link.fromDx - link.toDx, link.control);
  }
  return [...chains.values()].filter(chain => chain.length > 1);
}

// Down and up in turn, ending downwards.
function sweep(rows, visit) {
  for (let i = 0; i <= 2 * SWEEPS; ++i) {
    for (const row of i % 2 ? [...rows].reverse() : rows) visit(row, i % 2 ? 'below' : 'above');
  }
}

function mean(items, value) {
  return items.reduce((sum, item) => sum + value(item), 0) / items.length;
}

// Few crossings: each vertex goes to the mean place of its neighbours.
function orderRows(rows) {
  const number = row => row.forEach((vertex, i) => vertex.place = i - (row.length - 1) / 2);
  rows.forEach(number);
  sweep(rows, (row, side) => {
    for (const vertex of row) {
      const neighbours = vertex[side];
      vertex.wish = neighbours.length > 0 ? mean(neighbours, n => n.vertex.place + n.dx / 1e5) : vertex.place;
    }
    number(row.sort((a, b) => a.wish - b.wish));
  });
}

function separation(a, b) {
  return (a.width + b.width) / 2 + (a.width > 0 && b.width > 0 ? BOX_GAP : LINE_GAP);
}

function placeColumns(rows, chains) {
  for (const row of rows) settle(row, () => 0);
  // Boxes follow boxes, and bends give way, so that the main path stays straight.
  sweep(rows, (row, side) => settle(row, vertex => {
    const data = vertex[side].filter(n => !n.control);
    const guides = [data.filter(n => n.vertex.width > 0), data].find(some => some.length > 0) ?? vertex[side];
    return guides.length > 0 ? mean(guides, n => n.vertex.x + n.dx) : vertex.x;
  }));
  const fits = (bend, x) => {
    const row = rows[bend.rank];
    const i = bend.place + (row.length - 1) / 2;
    const leaves = (other, room) => !other || room(other) + 0.01 >= separation(other, bend);
    return leaves(row[i - 1], left => x - left.x) && leaves(row[i + 1], right => right.x - x);
  };
  for (const chain of [...chains, ...chains]) {
    const xs = chain.map(bend => bend.x).sort((a, b) => a - b);
    const x = [xs[xs.length >> 1], xs[0], xs.at(-1)].find(x => chain.every(bend => fits(bend, x)));
    if (x !== undefined) for (const bend of chain) bend.x = x;
  }
}

// Puts the vertices, in their order and apart, as near to their wishes as least squares allows:
// neighbours that would overlap pool into a block.
function settle(row, wishOf) {
  const blocks = [];
  let offset = 0;
  row.forEach((vertex, i) => {
    if (i > 0) offset += separation(row[i - 1], vertex);
    vertex.offset = offset;
    const weight = vertex.width > 0 ? 1000 : 1;
    let block = {first: i, weight, x: wishOf(vertex) - offset};
    while (blocks.length > 0 && blocks.at(-1).x >= block.x) {
      const left = blocks.pop();
      const both = left.weight + block.weight;
      block = {first: left.first, weight: both, x: (left.x * left.weight + block.x * block.weight) / both};
    }
    blocks.push(block);
  });
  blocks.forEach((block, i) => {
    for (const vertex of row.slice(block.first, blocks[i + 1]?.first)) vertex.x = block.x + vertex.offset;
  });
}
