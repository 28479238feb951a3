/* eslint-env browser */
// Every page works without this. It keeps regions up to date, and shows a refusal in its form.

const UPDATE_MS = 2000;
const LONGEST_UPDATE_MS = 10000;
const WAITING_MS = 500;
const UNREACHABLE = 'The console does not answer. Check that jmsq console is still running.';

// How long the console will give the same numbers, since they were costly to count.
let restMs = 0;

async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), 'text/html');
}

function failureOf(page) {
  return page.getElementById('failure')?.textContent ?? UNREACHABLE;
}

// Nothing moves from under the pointer, the keyboard or a selection.
function isInUse(region) {
  const selection = getSelection();
  return region.querySelector(':focus-visible, a:hover, button:hover') !== null
    || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

async function update() {
  restMs = 0;
  const regions = [...document.querySelectorAll('[data-live]')];
  if (document.hidden || regions.length === 0) return '';
  const headers = { 'Jmsq-Live': regions.map((region) => region.id).join(' ') };
  const response = await fetch(location.href, { headers, redirect: 'manual' });
  if (response.type === 'opaqueredirect') {
    location.reload(); // the login has ended
    return '';
  }
  restMs = 1000 * Number(response.headers.get('Jmsq-Rest'));
  const page = await pageOf(response);
  if (!response.ok) return failureOf(page);
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh && !fresh.isEqualNode(region) && !isInUse(region)) region.replaceWith(fresh);
  }
  return '';
}

function keepUpToDate() {
  const isWaiting = document.querySelector('[data-live=waiting]') !== null;
  setTimeout(async () => {
    const notice = document.getElementById('offline');
    notice.textContent = await update().catch(() => UNREACHABLE);
    notice.hidden = notice.textContent === '';
    keepUpToDate();
  }, isWaiting ? WAITING_MS : Math.min(Math.max(restMs, UPDATE_MS), LONGEST_UPDATE_MS));
}

// Gives the refusal, or nothing once the next page is on its way.
async function submit(form) {
  const body = new URLSearchParams(new FormData(form));
  const response = await fetch(form.action, { method: 'POST', body, redirect: 'manual' });
  if (response.type !== 'opaqueredirect') return failureOf(await pageOf(response));
  history.replaceState(null, '', form.dataset.back.split('#')[0]);
  scrollTo(0, 0); // to the note that says what was done
  location.reload();
  return '';
}

document.addEventListener('submit', async (event) => {
  const form = event.target;
  if (form.method !== 'post') return;
  if (form.ariaBusy) { // a double click sends once
    event.preventDefault();
    return;
  }
  form.ariaBusy = 'true';
  if (!form.dataset.back) return;
  event.preventDefault();
  const refusal = await submit(form).catch(() => UNREACHABLE);
  if (refusal) {
    form.querySelector('[role=alert]')?.remove();
    const note = document.createElement('p');
    Object.assign(note, { className: 'note error', role: 'alert', textContent: refusal });
    form.append(note);
    form.ariaBusy = null;
  }
});

addEventListener('pageshow', () => {
  for (const form of document.forms) form.ariaBusy = null;
});

document.addEventListener('keydown', (event) => {
  const search = document.querySelector('input[type=search]');
  const isTyping = event.target.matches('input, textarea');
  if (event.key === '/' && search && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.select();
  }
});

for (const button of document.querySelectorAll('[data-go-back]')) {
  button.hidden = history.length < 2;
  button.addEventListener('click', () => history.back());
}
keepUpToDate();
