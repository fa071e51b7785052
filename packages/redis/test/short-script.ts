// Makes one call, and never closes the Spillway. node-redis can let go of the process, so only the store could hold it.
import { createClient } from 'redis';
import { Spillway } from 'spillway';
import { RedisStore } from 'spillway/redis';

const client = createClient({ url: process.argv[2] });
const spillway = new Spillway({ store: new RedisStore(client, { timeout: '1h' }) });
void client.connect().then(async () => {
  client.unref();
  process.send!((await spillway.resource('api', { rate: { limit: 1 } }).enter()).ok);
});
