import { serveOnPort } from '../serve';
import { createNestApp } from './app';

async function main(): Promise<void> {
  const { listener, dashboardPath } = await createNestApp();
  const { url } = await serveOnPort(listener);

  const curl = `curl -w ' %{http_code}\\n'`;
  console.log(`
The Nest app is at ${url}
Dashboard:         ${url}${dashboardPath}

The guard turns three wrong keys away, and the fourth attempt gets a 429:
  ${curl} -X POST -H 'X-Api-Key: wrong' '${url}/login?try=[1-4]'
Each signed-in customer has two statements in 10 seconds. Try key-2 next:
  ${curl} -H 'X-Api-Key: key-1' '${url}/statement?try=[1-3]'
A rate, then one that times out and falls back:
  ${curl} ${url}/rates/eur ${url}/rates/slow
Three failures open the breaker, and for 5 seconds the last known rate is served:
  ${curl} '${url}/rates/broken?try=[1-3]' ${url}/rates/eur
`);
}

void main();
