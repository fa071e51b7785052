import { serveOnPort } from '../serve';
import { createKoaApp } from './app';

async function main(): Promise<void> {
  const { app, dashboardPath } = createKoaApp();
  const { url } = await serveOnPort(app.callback());

  const curl = `curl -w ' %{http_code}\\n'`;
  console.log(`
The Koa app is at ${url}
Dashboard:        ${url}${dashboardPath}

The sixth view of one article gets a 429:
  ${curl} '${url}/articles/1?try=[1-6]'
A forecast, then one that times out and falls back:
  ${curl} ${url}/weather/oslo ${url}/weather/north-pole
Three failures open the breaker, and for 5 seconds every city falls back:
  ${curl} '${url}/weather/atlantis?try=[1-3]' ${url}/weather/oslo
`);
}

void main();
