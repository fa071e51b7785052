// One instance in a process of its own. It answers each message with how many of that many calls were admitted.
import { Redis } from 'ioredis';
import { ManualClock, Spillway } from 'spillway';
import { RedisStore } from 'spillway/redis';

const [url, clockMs] = process.argv.slice(2);
const clock = new ManualClock();
const store = new RedisStore(new Redis(url), { timeout: '10s' });
const api = new Spillway({ store, clock }).resource('api', { rate: { limit: 5, window: '1h' } });

process.on('message', async (count: number) => {
  const answers = await Promise.all(Array.from({ length: count }, () => api.enter()));
  process.send!(answers.filter(({ ok }) => ok).length);
});
process.on('disconnect', () => process.exit());
void clock.advance(Number(clockMs)).then(() => process.send!('ready'));
