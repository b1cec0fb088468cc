// The side panel: the graph as a whole, a node, and what a search has found.

const MOST_ROWS = 100;

function html(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);  // strings become text nodes
  return element;
}

function problem(text) {
  return Object.assign(html('p', text), {className: 'problem'});
}

// The last scope and the name itself: a link's tooltip has the rest.
function briefly(name) {
  return name.split('/').slice(-2).join('/');
}

// The page listens for clicks on anything that has a `node`.
function linkTo(node, text = briefly(node.name)) {
  return Object.assign(html('button', text), {node, title: node.name});
}

function table(title, items, cellsOf) {
  if (items.length === 0) return [];
  const rows = items.slice(0, MOST_ROWS).map(cellsOf);
  if (items.length > MOST_ROWS) rows.push([`and ${items.length - MOST_ROWS} more`, '']);
  return [html('h3', title), html('dl', ...rows.flatMap(([key, value]) => [html('dt', key), html('dd', value)]))];
}

function shareText(us, total) {
  return `${timeText(us)}, ${(100 * us / total).toFixed(1)}%`;
}

function overview(graph, total) {
  const nodes = graph.nodes.filter(node => node.role !== 'output' && node.role !== 'argument');
  const pruned = nodes.filter(node => node.pruned).length;
  const portCells = ({name, tensor: [index, output]}) =>
    index < 0 ? [name, '?'] : [linkTo(graph.nodes[index], name), graph.nodes[index].outputs[output] ?? '?'];
  const slowest = nodes.filter(node => node.us > 0).sort((a, b) => b.us - a.us).slice(0, 12);
  return [
    html('h2', graph.plan ? 'What runs' : 'The graph'),
    html('p', graph.plan ?? `${nodes.length} nodes` + (pruned > 0 ? `; the ${pruned} grey ones are pruned` : '')),
    ...(total > 0 ? [html('p', `A call takes ${timeText(total)} with a clock around each step.`)] : []),
    ...(graph.problem ? [problem(`It cannot run: ${graph.problem}`)] : []),
    ...table('Inputs', graph.inputs, portCells),
    ...table('Outputs', graph.outputs, portCells),
    ...table('Slowest steps', slowest, node => [linkTo(node), shareText(node.us, total)]),
    ...table('Unsupported', nodes.filter(node => node.unsupported && !node.pruned), node => [linkTo(node), node.op]),
  ];
}

function details(node, total) {
  const inputCells = ({node: from, output}) => [
    linkTo(from, briefly(from.name) + (output > 0 ? `:${output}` : '')),
    output === CONTROL ? 'runs first' : parameterText({node: from, output}),
  ];
  const facts = [
    ['source', node.source], ['variable', node.variable], ['step', node.step],
    ['time', node.us > 0 && shareText(node.us, total)],
  ].filter(([, value]) => value);
  return [
    html('h2', node.op),
    html('p', node.name),
    ...(node.pruned ? [html('p', 'Pruned: no output or effect needs it, so it does not run.')] : []),
    ...(node.unsupported ? [problem('This op is not supported.')] : []),
    ...table('About', facts, fact => fact),
    ...table('Computes', node.computes ?? [], origin => [briefly(origin.name), origin.op]),
    ...table('Inputs', node.inputs, inputCells),
    ...table('Outputs', node.outputs, (type, i) => [`${i}`, type]),
    ...table('Attributes', node.attributes, attribute => attribute),
    ...table('Read by', [...new Set(node.readers)], reader => [linkTo(reader), reader.op]),
  ];
}

function results(found) {
  if (found.length === 0) return [html('h3', 'No matches')];
  return table(found.length === 1 ? '1 match' : `${found.length} matches`, found, node => [linkTo(node), node.op]);
}
