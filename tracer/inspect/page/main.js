// The page's state, and what the mouse and the keyboard do to it.

const byId = id => document.getElementById(id);
const graph = JSON.parse(byId('graph').textContent);
linkNodes(graph);
const root = buildScopes(graph.nodes);
const camera = new Camera(byId('canvas'), byId('world'));
let drawing = null;
let selected = null;
let found = [];

function redraw() {
  drawing = new Drawing(byId('world'), root);
  drawing.mark(selected, found);
}

function select(node) {
  selected = node;
  byId('details').replaceChildren(...(node ? details(node, root.us) : overview(graph, root.us)));
  drawing.mark(selected, found);
}

// Unfolds the scopes around the node, and brings it into view.
function goTo(node) {
  const host = hostOf(node);
  if (host && shownAs(host) !== host) {
    for (const scope of ancestry(host.parent)) scope.open = true;
    redraw();
  }
  if (host) camera.show(host);
  select(node);
}

// The top of the scope stays where it is.
function toggle(scope) {
  const [middle, top] = [scope.left + scope.width / 2, scope.top];
  scope.open = !scope.open;
  redraw();
  camera.pan(camera.scale * (middle - scope.left - scope.width / 2), camera.scale * (top - scope.top));
}

function activate(item) {
  if (item?.children) toggle(item);
  else select(item?.node ?? null);
}

function showStart() {
  camera.fit(root, READABLE_SCALE);
  const first = drawing.items.filter(item => !item.open).sort((a, b) => a.top - b.top)[0];
  if (first && root.width * camera.scale > camera.view.width) {
    camera.pan(camera.view.width / 2 - camera.x - camera.scale * (first.left + first.width / 2), 0);
  }
}

function setAllOpen(open) {
  for (const scope of allScopes(root)) scope.open = open;
  redraw();
  showStart();
}

function search(text) {
  const words = text.toLowerCase().split(' ').filter(Boolean);
  const matches = node => {
    node.words ??= [node, ...node.computes ?? []].map(n => `${n.name} ${n.op}`).join(' ').toLowerCase();
    return words.every(word => node.words.includes(word));
  };
  found = words.length > 0 ? graph.nodes.filter(matches) : [];
  found.sort((a, b) => !a.item - !b.item);
  byId('results').hidden = words.length === 0;
  byId('results').replaceChildren(...results(found));
  drawing.mark(selected, found);
}

function goToMatch(step) {
  if (found.length === 0) return;
  const place = found.indexOf(selected);
  goTo(found.at(place < 0 ? Math.min(step, 0) : (place + step) % found.length));
}

const ZOOM_STEP = 1.25;
const PAN_STEP = 80;
const KEYS = new Map(Object.entries({
  '/': () => byId('search').select(),
  '+': () => camera.zoom(ZOOM_STEP),
  '=': () => camera.zoom(ZOOM_STEP),
  '-': () => camera.zoom(1 / ZOOM_STEP),
  '0': () => camera.fit(root),
  ArrowLeft: () => camera.pan(PAN_STEP, 0),
  ArrowRight: () => camera.pan(-PAN_STEP, 0),
  ArrowUp: () => camera.pan(0, PAN_STEP),
  ArrowDown: () => camera.pan(0, -PAN_STEP),
  PageUp: () => camera.pan(0, camera.view.height - PAN_STEP),
  PageDown: () => camera.pan(0, PAN_STEP - camera.view.height),
  Escape: () => select(null),
}));

addEventListener('keydown', event => {
  const {key, target} = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target === byId('search')) {
    if (key === 'Enter') goToMatch(event.shiftKey ? -1 : 1);
    if (key === 'Escape') target.blur();
  } else if (target.item && (key === 'Enter' || key === ' ')) {
    event.preventDefault();
    activate(target.item);
    target.item.element.focus();
  } else if (KEYS.has(key)) {
    event.preventDefault();
    KEYS.get(key)();
  }
});
addEventListener('keyup', ({key, target}) => key === 'Tab' && target.item && camera.show(target.item));
byId('canvas').addEventListener('click', ({target}) => camera.dragged || activate(target.closest('.item')?.item));
document.querySelector('aside').addEventListener('click', ({target}) => target.node && goTo(target.node));
byId('search').addEventListener('input', ({target}) => search(target.value));
byId('unfold').addEventListener('click', () => setAllOpen(true));
byId('fold').addEventListener('click', () => setAllOpen(false));
for (const [id, key] of [['zoom-in', '+'], ['zoom-out', '-'], ['fit', '0']]) {
  byId(id).addEventListener('click', KEYS.get(key));
}

document.title = byId('title').textContent = graph.name;
unfoldSome(root);
redraw();
select(null);
showStart();
// A link such as graph.html#dense/MatMul opens at that node.
const linked = graph.nodes.find(node => location.hash !== '' && `#${encodeURI(node.name)}` === location.hash);
if (linked) goTo(linked);
