// What dump_test.cc appends to a page. Events go to whatever the browser finds under the pointer.

const all = selector => [...document.querySelectorAll(selector)];
const labelsOf = selector => all(selector).map(element => element.getAttribute('aria-label')).sort().join(' ');
const item = label => all('.item').find(element => element.getAttribute('aria-label') === label);
const panelText = () => document.querySelector('#details').innerText.replace(/\s+/g, ' ');
const boxOf = label => item(label).querySelector('.box').getBoundingClientRect();
const said = [];

function say(what, value) {
  said.push(`${what}: ${value}`);
}

function fire(type, clientX, clientY, more = {}) {
  const Kind = type === 'wheel' ? WheelEvent : PointerEvent;
  document.elementFromPoint(clientX, clientY).dispatchEvent(new Kind(type, {bubbles: true, clientX, clientY, ...more}));
}

// With a distance it drags.
function click(element, dx = 0) {
  const {left, top, width, height} = element.getBoundingClientRect();
  const [x, y] = [left + width / 2, top + height / 2];
  fire('pointerdown', x, y);
  for (const type of ['pointermove', 'pointerup', 'click']) fire(type, x + dx, y);
}

function press(key) {
  document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
}

function type(text) {
  document.activeElement.value = text;
  document.activeElement.dispatchEvent(new Event('input'));
}

// Pairs of boxes that overlap.
function overlaps() {
  const boxes = all('.box').map(box => box.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.flatMap((a, i) => boxes.slice(0, i).filter(b => meet(a, b))).length;
}

function drive(steps) {
  try {
    steps();
  } catch (error) {
    say('error', error.stack);
  }
  // As bytes in hexadecimal, which the dump of the page leaves alone.
  const bytes = new TextEncoder().encode(said.join('\n') + '\n');
  document.documentElement.textContent = `said=${[...bytes].map(byte => byte.toString(16).padStart(2, '0')).join('')}=`;
}
