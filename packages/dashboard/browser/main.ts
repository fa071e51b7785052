import type { Snapshot } from '../src/snapshot';
import { chart } from './chart';
import { byId, show } from './dom';
import { Feed } from './feed';
import type { Answer } from './feed';
import { duration, number, timeOfDay } from './format';
import { healthPanel } from './health';
import { headline, refusalsPanel } from './refusals';
import { resourceList } from './resources';
import { changesPanel, hotKeyList, selectionHeading } from './side';
import { forgetToken, savedToken, saveToken, takeTokenFromAddress } from './token';

const STATUS = { live: 'Live', lost: 'Not live', locked: 'Locked' };

takeTokenFromAddress();
const filter = byId<HTMLInputElement>('filter');
const token = byId<HTMLInputElement>('token');
const calls = chart(
  byId('calls'),
  [
    ['admitted', '--accent'],
    ['refused', '--bad'],
  ],
  number,
);
const latency = chart(
  byId('latency'),
  [
    ['mean', '--accent'],
    ['p95', '--warn'],
  ],
  duration,
);
const feed = new Feed(hear);
let shownAt: number | undefined;

function enter(state: keyof typeof STATUS, title: string, problem = ''): void {
  document.body.dataset.state = state;
  document.title = `${title} · Spillway`;
  show(byId('status'), STATUS[state]);
  show(byId('problem'), problem !== '' && problem);
}

function draw(snapshot: Snapshot): void {
  const { times, admitted, refused, meanMs, p95Ms } = snapshot.series;
  enter('live', headline(snapshot));
  show(byId('instance'), snapshot.instance);
  show(byId('refusals'), refusalsPanel(snapshot));
  show(byId('health'), healthPanel(snapshot));
  show(byId('resource-list'), resourceList(snapshot, filter.value));
  show(byId('selection'), selectionHeading(snapshot));
  show(byId('hot-keys'), hotKeyList(snapshot));
  show(byId('changes'), changesPanel(snapshot));
  calls.setData([times, admitted, refused]);
  latency.setData([times, meanMs, p95Ms]);
  shownAt = snapshot.at;
}

function causeOf(status: number | undefined): string {
  if (status === undefined) return 'The service does not answer.';
  if (status === 403) return 'You may no longer see this dashboard.';
  const advice =
    status === 429 || status === 503 ? ' If a rule refused it, mount the dashboard before protect.' : '';
  return `The service answered ${status}.${advice}`;
}

function hear(answer: Answer): void {
  if (typeof answer === 'object') return draw(answer);
  if (answer === 401) {
    enter('locked', STATUS.locked, savedToken() === null ? '' : 'That token was not accepted.');
    forgetToken();
    return token.focus();
  }
  const age = shownAt === undefined ? '' : ` What you see is from ${timeOfDay(shownAt)}.`;
  enter('lost', 'Connection lost', `Connection lost. ${causeOf(answer)}${age} Trying again.`);
}

filter.addEventListener('input', () => {
  feed.query.set('filter', filter.value);
  feed.refresh();
});

document.addEventListener('click', ({ target }) => {
  const resource = (target as HTMLElement).dataset?.resource;
  if (resource === undefined) return;
  feed.query.set('resource', resource);
  feed.refresh();
  byId('detail').scrollIntoView({ block: 'nearest' });
});

byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  saveToken(token.value);
  token.value = '';
  feed.refresh();
});

addEventListener('hashchange', () => {
  takeTokenFromAddress();
  feed.refresh();
});

feed.refresh();
